"""Samplers and pruners on bare studies, and searches whose database fails."""

import itertools
import sqlite3
from functools import partial

import optuna
import pytest
import sqlalchemy
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState

import rewardlab as rl
from rewardlab.running.workers import this_process
from rewardlab.sweeps.pruning import make_pruner
from rewardlab.sweeps.sampling import ResumableSampler, suggest

pytestmark = [
    pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning"),
    pytest.mark.usefixtures("no_reports"),
]
SPACE = {"agent.alpha": FloatDistribution(0, 1), "agent.gamma": FloatDistribution(0, 1)}
JOB = rl.Job(env=rl.Pendulum(episode_steps=10), agent=rl.QLearning(), seeds=1, steps=200, episodes=1)
SAMPLERS = {
    "tpe": partial(optuna.samplers.TPESampler, n_startup_trials=2),
    "random": optuna.samplers.RandomSampler,
    "cmaes": partial(optuna.samplers.CmaEsSampler, popsize=4),
    "qmc": partial(optuna.samplers.QMCSampler, scramble=True),
    "gp": partial(optuna.samplers.GPSampler, n_startup_trials=3),
    "nsgaii": partial(optuna.samplers.NSGAIISampler, population_size=3),
    "nsgaiii": partial(optuna.samplers.NSGAIIISampler, population_size=3),
}


def tuned(out, **settings):
    tuning = rl.Tuning(check_best=1, check_seeds=1, **settings)
    return rl.tune(JOB, SPACE, tuning, out=out, launcher=this_process, wandb={"mode": "disabled"})


def sampled(name, count, ending=TrialState.COMPLETE, broken=False):
    """The value rises with alpha, but above 0.9 a trial has the given ending."""
    study, tuning = optuna.create_study(direction="maximize"), rl.Tuning(sampler=SAMPLERS[name])
    study.sampler = ResumableSampler(study, SPACE, tuning)
    for _ in range(count):
        trial = study.ask()
        for key, distribution in SPACE.items():
            suggest(trial, key, distribution)
            if broken:
                study.sampler = ResumableSampler(study, SPACE, tuning)
                trial = optuna.Trial(study, trial.number)  # in memory, a trial's id is its number
        alpha, gamma = trial.params.values()
        if alpha > 0.9 and ending != TrialState.COMPLETE:
            study.tell(trial, state=ending)
        else:
            study.tell(trial, alpha - (gamma - 0.5) ** 2)
    return [tuple(trial.params.values()) for trial in study.trials]


@pytest.mark.parametrize(
    ("name", "ending"), [*((name, TrialState.PRUNED) for name in ("gp", "cmaes")), ("gp", TrialState.FAIL)]
)
def test_a_sampler_moves_on_from_trials_that_did_not_finish(name, ending):
    unfinished = [(round(a, 2), round(g, 2)) for a, g in sampled(name, 14, ending) if a > 0.9]
    assert len(set(unfinished)) == len(unfinished)


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_study_resumed_after_every_parameter_equals_an_unbroken_one(name):
    assert sampled(name, 7, broken=True) == sampled(name, 7)


@pytest.mark.parametrize("scramble", [False, True])
def test_qmc_fills_the_strata(tmp_path, scramble):
    sampler = partial(optuna.samplers.QMCSampler, scramble=scramble)
    trials = tuned(tmp_path, n_trials=8, sampler=sampler).search.trials
    for key in SPACE:
        assert sorted(int(8 * trial.params[key]) for trial in trials) == list(range(8))


@pytest.mark.parametrize("steps", [200, 60_000, 10**6])
def test_hyperband_has_four_brackets(steps):
    study = optuna.create_study(pruner=make_pruner(rl.Tuning(pruner=optuna.pruners.HyperbandPruner()), steps))
    trial = study.ask()
    trial.report(0, steps // 2)
    trial.should_prune()
    assert study.pruner._n_brackets == 4


def test_hyperband_repeats_under_any_name(tmp_path):
    pruner = optuna.pruners.HyperbandPruner()
    first, second = (tuned(tmp_path / name, n_trials=12, pruner=pruner, study_name=name) for name in "ab")
    assert {trial.state for trial in first.search.trials} == {"COMPLETE", "PRUNED"}
    assert [record.seeds for record in first.records] == [record.seeds for record in second.records]


def test_a_sampler_that_cannot_be_made_leaves_no_folder(tmp_path):
    with pytest.raises(rl.InputError, match="sobol"):
        tuned(tmp_path / "out", sampler=partial(optuna.samplers.QMCSampler, qmc_type="other"))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("statement", "skipped"),
    [
        ("CREATE TABLE", 3),
        ("INSERT INTO studies", 0),
        ("INSERT INTO study_user_attributes", 0),
        ("INSERT INTO trial_params", 3),
        ("INSERT INTO trial_intermediate_values", 11),
        ("INSERT INTO trial_values", 1),
    ],
)
def test_a_database_that_fills_is_one_error_and_resumes(tmp_path, statement, skipped):
    seen = itertools.count()

    def fill(cursor, text, *_):
        if text.strip().startswith(statement) and next(seen) >= skipped:
            full = sqlite3.connect(":memory:")
            full.execute("PRAGMA max_page_count=1")
            full.execute("CREATE TABLE more (x)")

    sqlalchemy.event.listen(sqlalchemy.Engine, "do_execute", fill)
    try:
        with pytest.raises(OSError, match=r"disk is full.*study\.db"):
            tuned(tmp_path / "out", n_trials=2)
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "do_execute", fill)
    assert tuned(tmp_path / "out", n_trials=2).rows() == tuned(tmp_path / "unbroken", n_trials=2).rows()


@pytest.mark.parametrize(
    ("line", "is_told"),
    [
        ("agent.alpha=interval(0,1) trials=3 seeds=1 hydra.sweeper.check_seeds=3", True),
        ("agent.alpha=interval(0,1) trials=1 seeds=1 hydra.sweeper.check_seeds=3", False),
        ("agent.alpha=0.1,0.2,0.3 seeds=3", True),
        ("agent.alpha=0.1,0.2,0.3 seeds=4", False),
    ],
)
def test_too_few_seeds_for_a_verdict_are_told_of_before_training(cli, no_reports, monkeypatch, line, is_told):
    def stop(*_):
        raise rl.InputError("Training would begin.")

    monkeypatch.setattr("rewardlab.running.driver.Driver.run", stop)
    said = " ".join(cli(f"env=pendulum {line} -m", code=2).err.split())
    assert "Training would begin" in said and ("takes 4 or more" in said) == is_told
