"""Folders that release 0.1.0 (commit 73c0611) wrote, less their pictures and pages. They must always open."""

import shutil
import sys
from pathlib import Path

import gymnasium
import pytest

import rewardlab as rl
from rewardlab.store.files import read_arrays, write_arrays
from tests.store.stored import command_of, has_files_of, holds, rows

STORED = Path(__file__).parent / "format_1"
FOLDERS = sorted(path.parent.name for path in STORED.glob("*/results.csv"))
INTERRUPTED = [name for name in FOLDERS if name.startswith("interrupted")]


def command(name):
    return command_of(STORED / name).replace("***", "swordfish")


@pytest.fixture
def copy(tmp_path, cli):
    shutil.copy(STORED / "stored_envs.py", tmp_path)
    yield lambda name: shutil.copytree(STORED / name, tmp_path / name)
    sys.modules.pop("stored_envs", None)
    gymnasium.registry.pop("StoredDoors-v0", None)


@pytest.mark.parametrize("name", FOLDERS)
def test_it_reports_what_it_held(cli, copy, pictures, name):
    folder = copy(name)
    cli("task=report", name)
    for table in ("results.csv", "curves.csv"):
        assert holds(rows(folder / table), rows(STORED / name / table))
    assert "swordfish" not in (folder / "report.html").read_text()


@pytest.mark.parametrize("name", sorted({*FOLDERS} - {*INTERRUPTED}))
def test_a_finished_one_resumes_with_nothing_to_do(cli, copy, name):
    folder = copy(name)
    for _ in range(2):  # the second time, its plan is in today's format
        assert "earlier release" not in cli(command(name), name).out
    assert holds(rows(folder / "results.csv"), rows(STORED / name / "results.csv"))
    assert has_files_of(folder, STORED / name)


def test_an_audit_runs_again(cli, copy):
    copy("audit")
    assert holds(cli(command("audit"), "audit").rows("audit.csv"), rows(STORED / "audit/audit.csv"))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * ("rllib" in name)) for name in INTERRUPTED]
)
def test_an_interrupted_one_finishes_and_says_what_has_changed(cli, copy, name):
    copy(name)
    ran = cli(command(name), name)
    assert {row["status"] for row in ran.rows()} == {"finished"}
    for old in (row for row in rows(STORED / name / "results.csv") if row["status"] == "finished"):
        assert any(row.items() >= old.items() for row in ran.rows())
    said = {"search": "no further trial is pruned", "table": None}
    if words := said.get(name.partition("_")[2], "normalised by the data alone"):
        assert words in ran.err and words in " ".join(cli("task=report", name).out.split())
    else:
        assert "earlier release" not in ran.err + ran.out
        assert holds(ran.rows(), rows(STORED / f"{name}.unbroken.csv"))
    if "masks" in name:
        assert [row["return_mean"] for row in ran.rows()] == ["50", "50"]  # it goes on without masks


@pytest.mark.parametrize(
    "policy",
    [str(path.relative_to(STORED)) for path in sorted(STORED.glob("*/jobs/[0-3]/seed-0.safetensors"))],
)
def test_each_policy_plays_as_it_was_scored(cli, copy, policy):
    name, _, job, _ = Path(policy).parts
    copy(name)
    (played,) = cli(f"task=play checkpoint={policy} show=0", "play").rows()
    trained = next(row for row in rows(STORED / name / "results.csv") if row["job"] == job)
    assert float(played["return_mean"]) == pytest.approx(float(trained["return_mean"]), rel=1e-3)


def test_another_experiment_is_still_told_from_it(cli, copy, tmp_path):
    copy("interrupted_masks")
    line = command("interrupted_masks")
    assert "its env.masks is False, not True" in cli(f"{line} env.masks=true", code=2).err
    with (tmp_path / "stored_envs.py").open("a") as module:
        module.write("Doors.prize = 2\n")
    assert "data or code has changed" in cli(line, code=2).err


def test_a_policy_whose_whole_keys_became_text_asks_for_them_again(cli, tmp_path):
    arrays, header = read_arrays(STORED / "gym/jobs/0/seed-0.safetensors")
    header["job"]["env"]["kwargs"]["prices"] = {"1": 7}
    write_arrays(tmp_path / "old", arrays, header | {"format": 1})
    with pytest.raises(rl.InputError, match=r"env\.kwargs\.prices .* Give it again"):
        rl.load_policy(tmp_path / "old").policy()


def test_a_grid_gains_a_cell_by_a_command_that_leaves_others_out(cli, copy):
    folder = copy("grid")
    ran = cli(
        command("grid").replace("q_learning,q_published,q_tiles,random", "q_tiles agent.gamma=0.98,0.5")
    )
    assert has_files_of(folder, STORED / "grid")
    assert holds(rows(folder / "results.csv")[:4], rows(STORED / "grid/results.csv"))
    assert [row["agent.gamma"] for row in rows(folder / "results.csv")] == [
        "0.99",
        "0.8901",
        "0.98",
        "",
        "0.5",
    ]
    assert "not trained again" in ran.err and "not trained again" in cli(command("grid")).err


def test_a_table_gains_seeds_and_episodes_as_if_it_had_had_them(cli, copy):
    copy("own_items")
    line = command("own_items").replace("seeds=1", "seeds=3").replace("episodes=3", "episodes=5")
    assert cli(line, "own_items").rows() == cli(line.replace("out=own_items", ""), "fresh").rows()


def test_more_episodes_keep_the_best_packing_of_training(cli, copy):
    copy("run")
    new = cli(command("run").replace("episodes=20", "episodes=21"), "run").rows()
    for before, now in zip(rows(STORED / "run/results.csv"), new, strict=True):
        assert now["value_best"] == before["value_best"] and now["return_mean"] != before["return_mean"]


@pytest.mark.parametrize(
    "more", ["seeds=2", "seeds=1 agent.clip=0.2,0.1 -m", "seeds=auto agent.clip=0.2,0.1 -m"]
)
def test_what_would_train_differently_is_not_added(cli, copy, more):
    folder = copy("ppo")
    ran = cli(command("ppo").replace("seeds=1", more), "ppo", code=2)
    assert "normalised by the data alone" in ran.err and "a new out=" in ran.err
    assert (folder / "run.json").read_bytes() == (STORED / "ppo/run.json").read_bytes()


def test_its_policies_can_still_be_scored_on_more_episodes(cli, copy):
    copy("ppo")
    assert "earlier release" not in cli(command("ppo").replace("episodes=3", "episodes=4"), "ppo").err


def test_a_search_gains_trials_and_keeps_its_checks(cli, copy):
    copy("search")
    ran = cli(command("search").replace("trials=4", "trials=6"), "search")
    old = rows(STORED / "search/results.csv")
    assert [row["role"] for row in ran.rows()] == ["trial"] * 6 + ["check"] * 2
    assert holds(ran.rows()[:4], old[:4]) and holds(ran.rows()[6:7], [old[4] | {"job": "6"}])
    untuned = "jobs/{}/record.json".format
    assert (ran.folder / untuned(6)).read_bytes() == (STORED / "search" / untuned(4)).read_bytes()


def test_a_folder_keeps_the_defaults_that_it_was_begun_with(cli, copy):
    folder, line = copy("interrupted_torques"), command("interrupted_torques")
    for typed in ("agent.action_levels=null", "agent.lr=0.003"):
        assert f"its {typed.partition('=')[0]} is" in cli(f"{line} {typed}", code=2).err
    cli(line, "interrupted_torques")
    agent = rl.load_policy(folder, seed=1).job().agent
    assert (agent.action_levels, agent.lr, agent.state_dependent_std) == (7, 0.007, True)
    agent = rl.load_policy(cli(line.replace("out=interrupted_torques", "")).folder).job().agent
    assert (agent.action_levels, agent.lr, agent.state_dependent_std) == (None, 0.003, False)
