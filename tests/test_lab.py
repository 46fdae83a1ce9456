"""The same work from Python, without Hydra."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from optuna.distributions import FloatDistribution

import rewardlab as rl
from tests.probes import Constant

pytestmark = pytest.mark.usefixtures("no_reports")
QUIET = {"wandb": {"mode": "disabled"}, "launcher": rl.this_process}
JOB = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=2000, episodes=3)


def test_an_environment_that_only_this_process_knows_reaches_the_workers(tmp_path):
    class Local(Constant):
        pass

    gymnasium.register("OnlyHere-v0", Local)
    job = JOB.changed({"env": rl.Gym(id="OnlyHere-v0"), "steps": 10})
    results = rl.sweep(job, {"env.kwargs.reward": [2, 3]}, out=tmp_path, wandb={"mode": "disabled"})
    assert [(row["env.kwargs.reward"], row["return_mean"]) for row in results.rows()] == [
        (2, 2),
        (2, 2),
        (3, 3),
        (3, 3),
    ]


def test_run_then_load(tmp_path):
    results = rl.run(JOB, out=tmp_path, **QUIET)
    assert results == rl.load_results(tmp_path) and results.complete
    saved = rl.load_policy(tmp_path, seed=1)
    assert saved.job() == JOB and saved.seed == 1
    assert saved.policy()(np.array([[1.0, 0, 0]]), None).item() in (-2, -1, 0, 1, 2)


def test_tune(tmp_path):
    tuning = rl.Tuning(n_trials=4, check_best=1, check_seeds=2)
    results = rl.tune(JOB, {"agent.alpha": FloatDistribution(0, 1)}, tuning, out=tmp_path, **QUIET)
    assert [record.role for record in results.records] == ["trial"] * 4 + ["check"] * 2
    assert results.search.winner in (4, 5)


def test_a_misspelt_key_is_refused(tmp_path):
    with pytest.raises(rl.InputError, match=r"agent\.alhpa"):
        rl.sweep(JOB, {"agent.alhpa": [0.1]}, out=tmp_path)


@pytest.mark.parametrize("seeds", [1, 3, 4, 10, 17, 1000])
def test_every_seed_is_in_one_group(seeds):
    groups = rl.Job(env=rl.CartPole(), agent=rl.PPO(), seeds=seeds, seed=5).seed_groups()
    assert [seed for group in groups for seed in group] == list(range(5, 5 + seeds))
    assert all(1 <= len(group) <= 8 for group in groups)


def test_every_public_name_loads():
    assert all(callable(getattr(rl, name)) for name in rl.__all__)


def test_dir_lists_the_public_names_and_loads_no_library():
    code = "import sys, rewardlab; print(*dir(rewardlab)); assert not {'numpy', 'pydantic'} & {*sys.modules}"
    listed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {*listed} == {*rl.__all__, "RUNNING", "TERMINATED", "TRUNCATED"} > {"run", "PPO"}


def test_a_changed_preset_loses_its_name():
    job = rl.configure("bonus=2", "state_range=a").changed({"env.bonus.rules": [], "env.state_range.high": 2})
    assert (job.labels()["bonus"], job.labels()["state_range"]) == ("custom", "custom")


@pytest.mark.parametrize(
    "slip",
    [
        lambda: rl.sweep(JOB, {"agent": [rl.QLearning(epsilon=1), rl.QLearning(epsilon=0)]}),
        lambda: rl.sweep(JOB, {"agent.alpha": 0.1}),
        lambda: rl.tune(JOB, {"agent.alpha": (0, 1)}),
        lambda: rl.Tuning(pruner=dict),
        lambda: rl.configure("env=nope"),
        lambda: rl.configure("out=x"),
    ],
)
def test_slips_are_input_errors(slip):
    with pytest.raises(rl.InputError):
        slip()


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        (lambda: JOB.replace(env=Constant()), "env=rl.Gym(id='tests.probes:Constant')"),
        (lambda: JOB.replace(env=gymnasium.make("Taxi-v3")), "env=rl.Gym(id='Taxi-v3')"),
        (lambda: JOB.replace(env=rl.CartPole), "CartPole()"),
        (lambda: JOB.replace(agent="q_learning"), "rl.QLearning()"),
        (lambda: rl.Gym(id=Constant), "id='tests.probes:Constant'"),
        (lambda: rl.Gym(id="Taxi-v3", score="sum.prob"), "beside env"),
        (lambda: rl.sweep(JOB, {"bonus": [rl.Bonus(env_weight=2), rl.Bonus(env_weight=3)]}), '{"design": {'),
        (lambda: rl.sweep(JOB, {"bonus": {"double": rl.Bonus(env_weight=2)}}), '{"design": {'),
    ],
)
def test_a_slip_is_told_what_to_write(slip, advice):
    with pytest.raises(rl.InputError) as refusal:
        slip()
    assert advice in str(refusal.value)


def test_a_table_is_refused_on_other_observations(tmp_path):
    rl.run(JOB, out=tmp_path, **QUIET)
    with pytest.raises(rl.InputError, match="other observations"):
        rl.load_policy(tmp_path).policy(JOB.changed({"env": rl.Gym(id="MountainCarContinuous-v0")}))
