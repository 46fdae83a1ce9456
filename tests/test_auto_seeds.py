"""seeds=auto, on a bandit whose seeds score 0 or 1."""

import signal

import pytest

import rewardlab as rl
from tests.quirks import Bandit

pytestmark = pytest.mark.usefixtures("no_reports")
QUIET = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}}
BANDIT = "env=gym env.id=tests.quirks:Bandit agent=q_learning steps=40 episodes=1 env.eval_kwargs.hint=0"
JOB = rl.configure(*BANDIT.split(), "seeds=auto", "env.max_states=0")
"""Without a table, whose check takes longer than training."""
AXES = {"env.kwargs.hint": [0, 5, 0.5]}
"""The second hint misleads every seed, and the third none."""


@pytest.fixture(autouse=True)
def short_curves(monkeypatch):
    """Each point of a curve costs an evaluation."""
    monkeypatch.setattr("rewardlab.running.training.PROGRESS_POINTS", 1)


class Trained:
    """Counts the jobs that train, and presses Ctrl-C as one of them ends."""

    def __init__(self, stop_at=None):
        self.jobs, self.stop_at = [], stop_at

    def started(self, number, job):
        self.jobs.append((number, job["seeds"]))

    def ended(self, record):
        if (record.number, len(record.seeds)) == self.stop_at:
            signal.getsignal(signal.SIGINT)(signal.SIGINT, None)


def counts(results):
    return [len(record.seeds) for record in results.records]


def test_seeds_go_only_to_the_undecided_and_a_later_report_says_the_same(cli):
    ran = cli(f"{BANDIT} env.kwargs.hint=0,5,0.5 seeds=auto max_seeds=12 -m")
    rows = ran.rows("comparisons.csv")
    assert [(row["env.kwargs.hint"], row["seeds"], row["result"]) for row in rows] == [
        ("5", "6", "worse"),
        ("0.5", "12", "undecided"),
    ]
    assert counts(rl.load_results(ran.folder)) == [12, 6, 12]
    again = cli("task=report")
    assert again.rows("comparisons.csv") == rows
    assert again.out.split("The report")[0] == ran.out.split("Results are in")[0]
    other = cli("task=report baseline=env.kwargs.hint=5").rows("comparisons.csv")
    assert [(row["seeds"], row["result"]) for row in other] == [("6", "better")] * 2


def test_an_interrupted_sweep_is_incomplete_and_resumes_to_the_unbroken_result(tmp_path):
    whole = rl.sweep(JOB, AXES, out=tmp_path / "whole", max_seeds=9, **QUIET)
    options = {"out": tmp_path / "broken", "max_seeds": 9, **QUIET}
    for stop_at in [(1, 6), (2, 6), (0, 9)]:  # in the first round, just after it, and in the second
        assert not rl.sweep(JOB, AXES, observer=Trained(stop_at), **options).complete
    resumed = rl.sweep(JOB, AXES, **options)
    assert resumed.complete and resumed.rows() == whole.rows()
    assert rl.comparisons(resumed) == rl.comparisons(whole)


def test_a_folder_goes_from_fixed_seeds_to_rounds_to_more_rounds_and_cells(tmp_path):
    def trained(job, axes, **options):
        observer = Trained()
        rl.sweep(job, axes, out=tmp_path, observer=observer, **options, **QUIET)
        return observer.jobs

    trained(JOB.replace(seeds=6), AXES)
    assert trained(JOB, AXES, max_seeds=9) == [(0, 9), (2, 9)]
    assert trained(JOB, AXES, max_seeds=9) == trained(JOB, AXES, max_seeds=6) == []
    assert trained(JOB, AXES, max_seeds=12) == [(0, 12), (2, 12)]
    assert trained(JOB, {"env.kwargs.hint": [0.25]}, max_seeds=12) == [(3, 6), (3, 9), (3, 12)]
    results = rl.load_results(tmp_path)
    assert results.complete and counts(results) == [12, 6, 12, 12]
    assert results.rounds.shares == pytest.approx([0.45, 0.45, 0.09])


def test_a_cell_whose_seeds_all_fail_gets_no_more(tmp_path, monkeypatch):
    def step(self, action):
        steps[0] += self.hint == 5
        return 0, float("nan") if steps[0] > 20 and self.hint == 5 else 1.0, True, False, {}

    steps = [0]
    monkeypatch.setattr(Bandit, "step", step)
    results = rl.sweep(JOB, {"env.kwargs.hint": [0, 5]}, out=tmp_path, **QUIET)
    assert counts(results) == [6, 6] and results.records[1].status == "failed"


def test_an_experiments_baseline_and_most_give_way_to_a_command_for_one_cell(cli, tmp_path):
    (tmp_path / "mine/experiment").mkdir(parents=True)
    (tmp_path / "mine/experiment/own.yaml").write_text(
        "# @package _global_\nseeds: auto\nmax_seeds: 9\nbaseline: 5"
    )
    assert len(cli(f"{BANDIT} --config-dir mine experiment=own seeds=1").rows()) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("seeds=auto", "no two to compare"),
        ("seeds=auto env.episode_steps=5,50 -m", "env.eval_episode_steps"),
        ("seeds=auto,5 -m", "a whole sweep"),
        ("seeds=auto agent.alpha=interval(0,1) -m", "check_seeds"),
        ("seeds=auto agent.alpha=0.1,0.2 max_seeds=3 -m", "max_seeds=3"),
        ("seeds=many", "'auto'"),
        ("max_seeds=30 agent.alpha=0.1,0.2 -m", "without seeds=auto"),
        ("baseline=0.3 agent.alpha=0.1,0.2 -m", "agent.alpha=0.1; agent.alpha=0.2"),
        ("baseline=0.5", "one cell"),
        ("baseline=0.5 agent.alpha=interval(0,1) -m", "untuned"),
    ],
)
def test_what_cannot_be_done_is_refused_before_training(cli, line, message):
    ran = cli(f"env=pendulum {line}", code=2)
    assert message in ran.err and not ran.folder.exists()
