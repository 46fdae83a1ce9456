"""Training on a table, and the audit beside the results."""

from contextlib import closing

import numpy as np
import pytest

import rewardlab as rl
from rewardlab.envs.batch import Batch
from rewardlab.envs.metered import metered
from rewardlab.mdp.dynamics import table_problem
from rewardlab.mdp.tables import finite_if_cheap
from rewardlab.running.training import Training
from tests.ideas import twice
from tests.mdp import worlds
from tests.mdp.worlds import world

pytestmark = pytest.mark.usefixtures("no_reports")
LAKE = "env=gym env.id=FrozenLake-v1 agent=q_learning seeds=2 steps=30000 episodes=20"


def finite(job):
    return finite_if_cheap(job, job.env.problem())


def test_the_table_pays_and_scores_each_step_as_the_environment_does():
    terms = {
        "near": rl.Term(potential=worlds.nearness, weight=0.3),
        "hint": rl.Term(function=worlds.closer, weight=2),
    }
    env = world(
        "Corridor", 12, length=9, cost=0.1, wrappers=[twice], bonus={"env_weight": 0.5, "terms": terms}
    )
    job = rl.Job(env=env, agent=rl.QLearning(gamma=0.9), score="sum.bump")
    problems = table_problem(finite(job), job.reward_design), metered(env.problem(), job.reward_design)
    assert [problem.compiled for problem in problems] == [True, False]
    with closing(Batch(problems[0], [0], 3)) as ours, closing(Batch(problems[1], [0], 3)) as real:
        for actions in np.random.default_rng(0).integers(2, size=(200, 1, 3, 1)):
            for one, other in zip(ours.step(actions), real.step(actions), strict=True):
                np.testing.assert_allclose(one, other, atol=1e-12)
            np.testing.assert_array_equal(ours.observations, real.observations)
        np.testing.assert_allclose(ours.tally.records, real.tally.records)
        assert ours.tally.records.any(0).all()


def test_a_longer_run_is_worth_a_larger_table():
    lake = rl.Gym(id="FrozenLake-v1", kwargs={"desc": ["S" + "F" * 2199 + "G"]}, episode_steps=10_000)
    job = rl.Job(env=lake, agent=rl.QLearning(), steps=250_000)
    assert finite(job) is None
    assert finite(job.replace(steps=1_000_000)).model.training.states == 2201


def test_a_failed_seed_leaves_its_neighbours_estimates_exact():
    job = rl.Job(env=rl.Gym(id="FrozenLake-v1"), agent=rl.PPO(), steps=4000)
    training = Training(job, finite(job), [0, 1], None)
    training.advance(2000, 1e9)
    _, second = training.estimates("score")
    training.learner.failures[0] = "made up"
    assert training.estimates("score") == [second] != [0]


def test_it_draws_starts_and_outcomes_at_their_probabilities():
    job = rl.Job(env=rl.Gym(id="Taxi-v3", kwargs={"is_rainy": True}), agent=rl.QLearning())
    problem = finite(job)
    table, batch = problem.model.training, Batch(table_problem(problem, job.reward_design), [0], 60_000)
    starts = batch.observations[0, :, 0].copy()
    counts = np.unique(starts, return_counts=True)[1]
    assert len(counts) == 300 and abs(counts - 200).max() < 70
    assert (batch.masks[0] == table.masks[batch.copies.states[:, 1].astype(int)]).all()
    can_go_south = batch.masks[0, :, 0].copy()
    batch.step(np.where(can_go_south, 0, 1))
    assert (batch.observations[0, :, 0] == starts + 100)[can_go_south].mean() == pytest.approx(0.8, abs=0.01)


def test_results_carry_the_audit_and_split_the_shortfall(cli):
    ran = cli(f"{LAKE} bonus=0,tests.mdp.worlds:closer -m")
    rows = ran.rows()
    assert [row["finding"] for row in rows] == ["sound", "sound", "unsound", "unsound"]
    for row in rows:
        parts = [float(row[f"shortfall.{cause}"]) for cause in ("discount", "reward", "learner")]
        assert sum(parts) == pytest.approx(0.744190288 - float(row["exact_score"]))
        assert parts[0] == pytest.approx(0.004, abs=1e-3) and (parts[1] > 0) == (row["bonus"] != "0")
    assert "Exact audit of the reward" in ran.out and "to learner" in ran.out
    assert "table of its 16 states" in ran.err


def test_the_exact_score_is_the_mean_of_real_episodes(cli):
    (row,) = cli("env=gym env.id=FrozenLake-v1 agent=q_learning seeds=1 steps=100000 episodes=1500").rows()
    assert float(row["exact_score"]) == pytest.approx(float(row["score"]), abs=0.05)
    assert float(row["score"]) > 0.5 and row["score"] != row["exact_score"]


@pytest.mark.parametrize("agent", ["random", "ppo greedy=false"])
def test_a_policy_that_draws_has_no_exact_score(cli, agent):
    (row,) = cli(f"env=gym env.id=FrozenLake-v1 seeds=1 steps=1000 episodes=2 agent={agent}").rows()
    assert "exact_score" not in row and row["shortfall.reward"] == "0"


@pytest.mark.parametrize(
    ("options", "on_table", "is_audited"),
    [({}, True, True), ({"train_on_table": False}, False, True), ({"max_states": 0}, False, False)],
)
def test_the_real_environment_trains_only_without_a_table(tmp_path, options, on_table, is_audited):
    env = world("Logging", path=str(log := tmp_path / "steps.log"), **options)
    job = rl.Job(env=env, agent=rl.QLearning(), seeds=1, steps=4_000, episodes=3)
    (row,) = rl.run(job, out=tmp_path / "out", launcher=rl.this_process, wandb={"mode": "disabled"}).rows()
    assert (row["score"], log.stat().st_size < 4_000, "finding" in row) == (1, on_table, is_audited)


@pytest.mark.parametrize("env", [world("KeyInClosure"), world("Noisy", noise="normal"), world("Drifting")])
def test_without_a_table_training_goes_on_in_python(tmp_path, env):
    job = rl.Job(env=env, agent=rl.QLearning(), seeds=1, steps=500, episodes=2)
    (row,) = rl.run(job, out=tmp_path, launcher=rl.this_process, wandb={"mode": "disabled"}).rows()
    assert row["status"] == "finished" and "finding" not in row


@pytest.mark.parametrize("began_on_table", [True, False])
def test_seeds_resume_exactly_and_as_they_began(began_on_table):
    job = rl.Job(
        env=rl.Gym(id="FrozenLake-v1", bonus=worlds.closer), agent=rl.QLearning(), steps=3000, episodes=2
    )
    problem = finite(job)
    first = Training(job, problem if began_on_table else job.env.problem(), [0], None)
    first.advance(1234, 1e9)
    arrays, header = first.checkpoint()
    second = Training(job, problem, [0], ({name: own.copy() for name, own in arrays.items()}, header))
    for training in (first, second):
        training.advance(3000, 1e9)
    assert first.so_far() == second.so_far() and second.trained.compiled == began_on_table
