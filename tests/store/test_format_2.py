"""Folders that release 0.2.0 (commit d2be8e4) wrote, less their pictures and pages. They must always open."""

import shutil
from pathlib import Path

import pytest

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
