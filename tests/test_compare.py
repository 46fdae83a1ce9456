"""task=compare and rl.compare."""

import re
import shutil
from pathlib import Path

import gymnasium
import pytest
from optuna.distributions import FloatDistribution

import rewardlab as rl

QUIET = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}}
STORED = Path(__file__).parent / "store" / "format_1"
BANDIT = rl.Job(
    env=rl.Gym(id="tests.quirks:Bandit", eval_kwargs={"hint": 0}),
    agent=rl.QLearning(initial=0, epsilon=1),
    seeds=5,
    steps=40,
    episodes=1,
)
MISLED = BANDIT.changed({"env.kwargs.hint": 5})


@pytest.fixture
def run(tmp_path, monkeypatch, no_reports):
    """Trains a job into a folder, without pictures."""
    monkeypatch.chdir(tmp_path)

    def train(name, job, task=rl.run, *arguments):
        task(job, *arguments, out=name, **QUIET)
        return name

    return train


@pytest.fixture
def rows(tmp_path, no_reports):
    return lambda *runs, **options: rl.comparisons(rl.compare(runs, out=tmp_path / "compared", **options))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_two_runs_get_a_verdict_and_a_report_and_stay_as_they_are(run, cli, with_reports):
    before = contents(run("days/2027-01-02 é", BANDIT)) | contents(run("days/007", MISLED))
    ran = cli("task=compare 'runs=[days/2027-01-02 é, days/007]'")
    assert "run=007 is worse than run=2027-01-02 é: the difference is -1.000." in ran.out
    assert "env.kwargs.hint" in ran.out.partition("Settings that differ")[2]
    assert [(row["run"], row["result"]) for row in ran.rows("comparisons.csv")] == [("007", "worse")]
    assert len(ran.rows()) == 10 and "is worse than" in (ran.folder / "report.html").read_text("utf-8")
    assert contents("days") == before


def test_grids_are_compared_cell_by_cell_with_the_baseline_folders(run, rows):
    first = run("a/out", BANDIT, rl.sweep, {"env.kwargs.hint": [0, 5]})
    second = run("b/out", BANDIT.replace(steps=50), rl.sweep, {"env.kwargs.hint": [5, 0]})
    assert [row["result"] for row in rows(first, second)] == ["worse", "worse", "undecided"]
    paired = rows(first, second, baseline=Path(second))
    assert [(row["run"], row["difference"]) for row in paired] == [("a/out", 0)] * 2


def test_a_search_brings_its_checks_and_a_folder_of_rounds_its_stricter_test(run, rows):
    tuning = rl.Tuning(n_trials=1, check_seeds=8)
    search = run(
        "search", MISLED.replace(seeds=1), rl.tune, {"agent.alpha": FloatDistribution(0.4, 0.6)}, tuning
    )
    auto = run("auto", BANDIT.replace(seeds="auto"), rl.sweep, {"env.kwargs.hint": [0, 5]})
    found = [(row["config"], row["seeds"], row["result"]) for row in rows(auto, search)]
    assert found == [("", 6, "worse"), ("untuned", 6, "worse"), ("trial 0", 6, "worse")]


@pytest.mark.parametrize("change", [{"env.eval_kwargs.hint": 1}, {"score": "tests.test_compare:paid"}])
def test_folders_scored_on_different_things_are_not_ranked(run, rows, change):
    assert rows(run("a", BANDIT), run("b", MISLED.changed(change))) == []


def paid(step):
    return step.reward


def test_an_instance_file_counts_by_its_content_and_not_its_place(run, rows, printed):
    def packing(name, file, value):
        Path(file).write_text(f"2 10\n{value} 6\n5 5\n")
        return run(
            name, rl.Job(env=rl.Knapsack(file=file), agent=rl.RandomSearch(), seeds=1, steps=20, episodes=1)
        )

    first, edited, moved = packing("a", "x.txt", 7), packing("b", "x.txt", 70), packing("c", "y.txt", 7)
    assert len(rows(first, moved)) == 1 and rows(first, edited) == []
    assert "the environment's data or code differs" in printed(rl.compare([first, edited]))


@pytest.mark.parametrize("name", ["own_items", "gym", "grid"])
def test_a_released_folder_is_ranked_with_todays(run, rows, name):
    old = shutil.copytree(STORED / name, "old")
    job = rl.Job.from_config(rl.load_results(old).records[0].config)
    found = rows(old, run("new", job.replace(agent=rl.RandomSearch(), steps=20)))
    assert "new" in [row["run"] for row in found] and found[-1]["baseline"].startswith("run=old")


@pytest.mark.parametrize(("length", "verdicts"), [(999, 1), (1000, 0)])
def test_a_released_folder_whose_episodes_met_the_old_default_limit_is_not(
    run, rows, monkeypatch, length, verdicts
):
    old = shutil.copytree(STORED / "gym", "old")
    for path in Path(old).glob("jobs/*/record.json"):
        path.write_text(re.sub(r'"episode_length": [\d.]+', f'"episode_length": {length}', path.read_text()))
    monkeypatch.setattr(gymnasium.spec("FrozenLake-v1"), "max_episode_steps", None)
    job = rl.Job.from_config(rl.load_results(old).records[0].config)
    assert len(rows(old, run("new", job.replace(agent=rl.RandomSearch(), steps=20)))) == verdicts


@pytest.mark.parametrize(
    ("runs", "out", "message"),
    [
        (["a"], "out", "two folders"),
        ("a", "out", "a list"),
        (["a", "./a"], "out", "twice"),
        (["a", "nowhere"], "out", "nowhere, which is not"),
        (["a", STORED / "audit"], "out", "no training results"),
        (["a", STORED / "run"], "a", "holds a run"),
        (["a", STORED / "run"], "mine", "table.md that would be overwritten"),
    ],
)
def test_bad_folders_are_refused(run, runs, out, message):
    shutil.copytree(STORED / "gym", "a")
    Path("mine").mkdir()
    Path("mine/table.md").write_text("mine")
    before = contents("a")
    with pytest.raises(rl.InputError, match=message):
        rl.compare(runs, out=out)
    assert (
        contents("a") == before and Path("mine/table.md").read_text() == "mine" and not Path("out").exists()
    )
