import shlex
from collections import Counter

import pytest
import yaml
from PIL import Image

from rewardlab import configure, load_results
from rewardlab.store.files import read_arrays, write_arrays

pytestmark = pytest.mark.usefixtures("no_reports")
TINY = "seeds=2 steps=2000 episodes=20"


def test_the_main_job(start):
    ran = start("env=knapsack bonus=2 -m steps=4000 wandb.mode=offline").finish()
    rows = ran.rows()
    assert Counter((row["state_range"], row["bonus"]) for row in rows) == {(r, "2"): 10 for r in "abc"}
    assert {"env", "agent", "seed", "steps", "return_mean", "return_with_bonus", "action_mode"} <= rows[
        0
    ].keys()
    for row in rows:
        assert float(row["value_mode"]) <= float(row["value_best"]) <= float(row["optimum"]) == 770
        assert 0 < int(row["value_mode_count"]) <= 1000
        assert float(row["regret"]) == pytest.approx(9760 - float(row["return_with_bonus"]))
    assert ran.err.splitlines() == ["No axes given, so sweeping the environment's own: state_range=a,b,c"]
    assert "experiment=knapsack_single" in ran.out
    assert (ran.folder / "command.txt").read_text().startswith("python -m src.main env=knapsack bonus=2 -m")
    assert yaml.safe_load((ran.folder / "jobs/2/config.yaml").read_text())["env"]["state_range"]["high"] == 3
    assert "torch" in load_results(ran.folder).versions
    assert {row["steps"] for row in ran.rows("curves.csv")} == {"2000", "4000"}
    assert len(list(ran.folder.glob("wandb/offline-run-*"))) == 3 + 1
    assert all(
        (ran.folder / name).exists() for name in ("report.html", "curves.png", "table.tex", "study.db")
    )


def test_a_job_is_the_same_alone_in_a_sweep_and_in_any_launcher(cli):
    line = "agent=ppo_explore seeds=4 steps=4000 episodes=50 state_range=b"
    alone = cli(f"{line} bonus=3", "alone").rows()
    third = cli(f"{line} bonus=1,2,3 hydra/launcher=joblib -m", "sweep").rows()[8:]
    assert [row | {"job": "2"} for row in alone] == third


def test_a_tabular_run_loads_no_big_library(start):
    err = start("env=pendulum seeds=1 steps=1000 episodes=2", PYTHONPROFILEIMPORTTIME="1").finish().err
    imported = {row.rpartition("|")[2].strip() for row in err.splitlines() if row.startswith("import time")}
    assert "numba" in imported and not imported & {"torch", "ray", "wandb", "rewardlab.running.showing"}


def test_help_loads_nothing_heavy_and_lists_the_options(start):
    ran = start("--help", PYTHONPROFILEIMPORTTIME="1").finish()
    assert "ppo_2020" in ran.out and "Examples" in ran.out
    assert not any(
        row.endswith(("| numba", "| torch", "| optuna", "| gymnasium")) for row in ran.err.splitlines()
    )


@pytest.mark.parametrize(
    "agent", ["ppo", "ppo_2020", "ppo_explore", "q_learning", "q_tiles", "rllib_ppo", "random"]
)
def test_every_preset_suits_every_environment(agent):
    for env in ("knapsack", "knapsack_small", "pendulum", "cartpole", "gym env.id=Taxi-v3"):
        job = configure(*f"env={env} agent={agent}".split())
        job.check(problem := job.env.problem())
        assert job.agent.name == agent and problem.observations


def test_own_rules_and_bounds_get_their_own_label(cli):
    (row,) = cli(
        "agent=random seeds=1 steps=100 bonus=2 bonus.rules=[{above:0,add:1}] state_range.high=1"
    ).rows()
    assert (row["bonus"], row["state_range"]) == ("custom", "custom")
    assert float(row["value_best"]) <= 745


def test_a_users_file_at_an_awkward_path(cli, tmp_path, with_reports):
    file = tmp_path / "品物, list.csv"
    file.write_text(
        "Name;Weight;Profit\r\n=cmd();0,5;3\r\nりんご;0,6;3,5\r\n[red]pear;0,5;2,5\r\n", encoding="utf-8-sig"
    )
    ran = cli(f"{shlex.quote(f'env.file={file}')} env.capacity=1 {TINY} -m", "結果 a,b")
    assert [(row["value_best"], row["optimum"], row["best_ratio_first"]) for row in ran.rows()] == [
        ("5.5",) * 3
    ] * 2
    assert "[red]pear" in ran.out and "decimal" in ran.err and "Nothing to sweep" in ran.err
    file.write_text(file.read_text(encoding="utf-8").replace("3,5", "9"), encoding="utf-8")
    again = cli(f"{shlex.quote(f'env.file={file}')} env.capacity=1 {TINY} -m", "結果 a,b", code=2)
    assert "data or code has changed" in again.err


def test_a_label_cannot_become_a_formula(cli):
    assert cli("env=pendulum seeds=1 steps=10 \"agent.name='=1+1'\"").rows()[0]["agent"] == "'=1+1"


def test_the_audit(cli):
    ran = cli("task=audit bonus=0,2 env.action_mode=single,all -m")
    found = [(row["best_return"], row["best_path_value"], row["optimum"]) for row in ran.rows("audit.csv")]
    assert found == [
        ("6790", "765", "770"),
        ("7650", "770", "770"),
        ("9760", "770", "770"),
        ("13350", "770", "770"),
    ]
    assert "a perfect learner stops at 765, not 770" in ran.out


def test_the_report_is_rebuilt_from_the_files(cli, with_reports):
    folder = cli(f"env=pendulum agent.alpha=0.1,0.2 {TINY} -m").folder
    before = {name: (folder / name).read_bytes() for name in ("report.html", "results.csv")}
    for name in before:
        (folder / name).unlink()
    cli("task=report")
    assert before == {name: (folder / name).read_bytes() for name in before}


@pytest.mark.parametrize("line", ["env=cartpole", "env=gym env.id=FrozenLake-v1 agent=q_learning"])
def test_play_in_a_new_process_gives_the_same_score_and_a_gif(cli, start, line):
    trained = cli(f"{line} {TINY}")
    played = start(
        f"task=play checkpoint={trained.folder} seed=1 show=1 window=true", "play", SDL_VIDEODRIVER="dummy"
    )
    assert played.finish().rows() == trained.rows()[1:]
    with Image.open(played.folder / "episodes.gif") as gif:
        assert gif.n_frames > 1


def test_play_shows_a_knapsack_step_by_step(cli):
    trained = cli(f"bonus=2 {TINY}")
    played = cli(f"task=play checkpoint={trained.folder}/jobs/0/seed-0.safetensors show=1", "play")
    assert played.out.count("counts ") == played.out.count(" of 65 ") == 10
    assert played.rows()[0]["return_mean"] == trained.rows()[0]["return_mean"]
    assert "does not fit" in cli(f"task=play checkpoint={trained.folder} env=pendulum", "other", code=2).err


def test_a_picking_policy_plays_other_sizes_and_files(cli, tmp_path):
    folder = cli("env=knapsack_random env.size=10 seeds=1 steps=10000 episodes=5").folder
    (tmp_path / "items.txt").write_text("3 10\n12 4\n10 5\n6 6\n")
    assert (
        cli(f"task=play checkpoint={folder} env.file=items.txt greedy=true", "file").rows()[0]["value_mode"]
        == "22"
    )
    (row,) = cli(f"task=play checkpoint={folder} env.size=40 env.multistart=true", "larger").rows()
    assert row["size"] == "40" and 0 <= float(row["multistart_gap_percent"]) < 2


def test_damaged_and_foreign_checkpoints_are_refused(cli, tmp_path):
    policy = cli("env=pendulum seeds=1 steps=100 episodes=1").folder / "jobs/0/seed-0.safetensors"
    arrays, header = read_arrays(policy)
    (tmp_path / "cut").write_bytes(policy.read_bytes()[:-9])
    (tmp_path / "pickled").write_bytes(b"cos\nmkdir\n(S'owned'\ntR.")
    write_arrays(tmp_path / "newer", arrays, header | {"format": 99})
    write_arrays(
        tmp_path / "calling",
        arrays,
        header | {"job": header["job"] | {"agent": {"_target_": "os.mkdir", "path": "owned"}}},
    )
    write_arrays(tmp_path / "hollow", arrays, header | {"job": {}})
    for name, words in {
        "cut": "cut off",
        "pickled": "not a rewardlab checkpoint",
        "newer": "format 99",
        "calling": "not a subclass",
        "hollow": "not a policy",
    }.items():
        assert words in cli(f"task=play checkpoint={name}", "play", code=2).err
    assert not (tmp_path / "owned").exists()
