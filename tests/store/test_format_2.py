"""Folders that release 0.2.0 (commit d2be8e4) wrote, less their pictures and pages. They must always open."""

import json
import shutil
from pathlib import Path

import pytest

from rewardlab import Job, load_results
from rewardlab.mdp.tables import finite_if_cheap
from rewardlab.running.training import can_resume
from rewardlab.store.checkpoints import read_checkpoint
from tests.store.stored import command_of, has_files_of, holds, rows

STORED = Path(__file__).parent / "format_2"
FOLDERS = sorted(path.parent.name for path in STORED.glob("*/results.csv"))
FINISHED = [name for name in FOLDERS if not name.startswith("interrupted") and "wrong" not in name]
POLICIES = [
    path.relative_to(STORED).as_posix()
    for name in FINISHED
    for path in sorted((STORED / name).glob("jobs/[01]/seed-0.safetensors"))
]


@pytest.fixture
def copy(tmp_path, cli):
    shutil.copy(STORED / "kept_envs.py", tmp_path)
    return lambda name: shutil.copytree(STORED / name, tmp_path / name)


@pytest.mark.parametrize("name", FOLDERS)
def test_it_reports_what_it_held(cli, copy, name):
    folder = copy(name)
    cli("task=report", name)
    for table in ("results.csv", "curves.csv"):
        assert holds(rows(folder / table), rows(STORED / name / table))


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_one_resumes_with_nothing_to_do(cli, copy, name):
    folder = copy(name)
    cli(command_of(folder), name)
    assert holds(rows(folder / "results.csv"), rows(STORED / name / "results.csv"))
    assert has_files_of(folder, STORED / name)


@pytest.mark.parametrize("name", ["audit", "repair"])
def test_an_audit_or_a_repair_runs_again(cli, copy, name):
    ran = cli(command_of(copy(name)), name)
    assert holds(ran.rows("audit.csv"), rows(STORED / name / "audit.csv"))


@pytest.mark.parametrize("name", ["interrupted_dqn", "interrupted_lake"])
def test_an_interrupted_one_finishes_as_if_it_had_run_through(cli, copy, name):
    (row,) = cli(command_of(copy(name)), name).rows()
    (unbroken,) = rows(STORED / f"{name}.unbroken.csv")
    assert (row["status"], row["steps"]) == ("finished", unbroken["steps"])
    assert float(row["score"]) == pytest.approx(float(unbroken["score"]))


@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_plays_as_it_was_scored(cli, copy, policy):
    name, _, job, _ = Path(policy).parts
    copy(name)
    (played,) = cli(f"task=play checkpoint={policy} show=0", "play").rows()
    trained = next(row for row in rows(STORED / name / "results.csv") if row["job"] == job)
    assert float(played["return_mean"]) == pytest.approx(float(trained["return_mean"]), rel=1e-3)


def test_a_grid_of_rounds_gains_a_cell(cli, copy):
    folder = copy("auto_grid")
    ran = cli(f"{command_of(folder)} agent.gamma=0.99,0.5", "auto_grid")
    assert has_files_of(folder, STORED / "auto_grid")
    assert {row["agent.gamma"] for row in ran.rows()} == {"0.99", "0.5"}


def test_a_search_gains_trials(cli, copy):
    ran = cli(command_of(copy("search")).replace("trials=3", "trials=4"), "search")
    trials = [row for row in ran.rows() if row["role"] == "trial"]
    assert len(trials) == 4 and holds(trials[:3], rows(STORED / "search/results.csv")[:3])


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("interrupted_wrong_table", ""),
        ("wrong_table", ""),
        ("wrong_table", "seeds=3"),
        ("wrong_table", "agent.gamma=0.9,0.8 -m"),
    ],
)
def test_seeds_of_a_wrong_table_are_trained_again(cli, copy, monkeypatch, tmp_path, name, more):
    monkeypatch.setattr("rewardlab.mdp.table_cache.folder", lambda: tmp_path / "cache")
    command = command_of(copy(name))
    ran = cli(f"{command} {more}", name)
    real = command.replace(f"out={name}", "env.train_on_table=false env.max_states=0")
    cli(real, "real")
    assert ran.rows() == cli(f"{real} {more}", "real").rows()
    assert has_files_of(ran.folder / "outdated", STORED / name)


def test_so_are_those_of_a_table_that_gave_no_audit(cli, copy):
    folder = copy("wrong_table")
    record = folder / "jobs/0/record.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"audit": None}))
    assert all(float(row["score"]) > 0 for row in cli(command_of(folder), "wrong_table").rows())


@pytest.mark.parametrize("is_renumbered", [False, True])
def test_a_checkpoint_is_taken_up_only_where_its_places_fit(cli, copy, is_renumbered):
    folder = copy("interrupted_lake")
    job = Job.from_config(load_results(folder).records[0].config)
    problem = finite_if_cheap(job, job.env.problem())
    arrays, header = read_checkpoint(folder / "jobs/0/work/seeds-0-0.safetensors")
    arrays["batch.observations"] = arrays["batch.observations"] + is_renumbered
    assert can_resume(problem, (arrays, header), is_reviewed=True) != is_renumbered
    assert not can_resume(problem, (arrays, header), is_reviewed=False)
    assert not can_resume(problem, (arrays, header | {"table": "another"}), is_reviewed=True)
    assert not can_resume(job.env.problem(), (arrays, header), is_reviewed=True)
