"""What can be seen of a job while it trains."""

import csv

import pytest
from optuna.distributions import FloatDistribution

import rewardlab as rl
from rewardlab.running import attempt, driver, job_run, training

QUIET = {"wandb": {"mode": "disabled"}, "launcher": rl.this_process}
AGENT = rl.PPO(hidden=[4], batch_steps=200, minibatch=100, copies=1)
JOB = rl.Job(env=rl.Pendulum(), agent=AGENT, seeds=2, steps=1000, episodes=1)


@pytest.fixture
def after_each_report(monkeypatch):
    """Has a function called, in a job's own thread, each time its curves have grown."""
    monkeypatch.setattr(attempt, "SLICE_SECONDS", 0)
    monkeypatch.setattr(attempt, "PROGRESS_SECONDS", 0)
    report = job_run.JobRun._report

    def listen(function):
        def reported(self, results):
            report(self, results)
            function(self.planned.number, results[0].steps)

        monkeypatch.setattr(job_run.JobRun, "_report", reported)

    return listen


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_a_running_grid_is_reported_as_it_stands(tmp_path, after_each_report, printed):
    seen = []

    def report(number, steps):
        if (number, steps) == (1, 400):
            seen.extend([rl.report(tmp_path), rows(tmp_path / "results.csv"), rows(tmp_path / "curves.csv")])

    after_each_report(report)
    final = rl.sweep(JOB, {"agent.gamma": [0.8, 0.9, 0.99]}, out=tmp_path, **QUIET)
    live, results, curves = seen
    assert final.complete and not live.complete and live.records[0] == final.records[0]
    assert [(row["status"], row["steps"]) for row in results] == [("finished", "1000")] * 2 + [
        ("partial", "400")
    ] * 2
    assert curves == [
        row
        for row in rows(tmp_path / "curves.csv")
        if row["job"] == "0" or (row["job"] == "1" and int(row["steps"]) <= 400)
    ]
    assert all(float(row["entropy"]) > 0 and row["kl"] for row in curves)
    score = sum(float(row["score"]) for row in curves if (row["job"], row["steps"]) == ("1", "400")) / 2
    assert f"{score:,.5g}" in printed(live) and "no results for 1 of 3 cells" in printed(live)


def test_a_running_search_shows_the_trials_that_have_ended(tmp_path, after_each_report):
    seen = []
    after_each_report(lambda *place: place == (2, 400) and seen.append(rl.report(tmp_path)))
    tuning = rl.Tuning(n_trials=3, check_best=1, check_seeds=1)
    final = rl.tune(JOB, {"agent.gamma": FloatDistribution(0, 1)}, tuning, out=tmp_path, **QUIET)
    assert seen[0].search.trials[:2] == final.search.trials[:2]
    assert seen[0].search.trials[2].state == "RUNNING" and not seen[0].complete


def test_the_progress_bar_shows_the_current_score(tmp_path, after_each_report, monkeypatch, no_reports):
    shown, update = [], driver.Progress.update

    def drawn(self, task, **fields):
        update(self, task, **fields)
        with self.console.capture() as capture:
            self.console.print(self, width=200)
        shown.append(capture.get())

    monkeypatch.setattr(driver.Progress, "update", drawn)
    (record,) = rl.run(JOB, out=tmp_path, **QUIET).records
    for score in (*record.curves_at("score", [200, 800]).mean(0), sum(record.metric("score")) / 2):
        assert any(f"job 0: score {score:,.5g}" in text for text in shown)


def test_a_trials_estimates_serve_its_pruner_and_its_curve(tmp_path, monkeypatch, no_reports):
    evaluated, evaluate = [], training.evaluate
    monkeypatch.setattr(
        training, "evaluate", lambda job, *more: evaluated.append(job.seed) or evaluate(job, *more)
    )
    job = rl.configure("env=knapsack", "agent=q_learning", "seeds=1", "steps=1000", "episodes=2")
    tuning = rl.Tuning(n_trials=1, check_best=1, check_seeds=1)
    results = rl.tune(job, {"agent.gamma": FloatDistribution(0, 1)}, tuning, out=tmp_path, **QUIET)
    assert evaluated.count(0) == 10 + 1
    assert results.records[0].seeds[0].series("score")[0] == list(range(100, 1001, 100))
