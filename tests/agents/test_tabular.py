import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewardlab import Batch, CartPole, Gym, InputError, Knapsack, Pendulum, QLearning, configure
from rewardlab.agents.actions import action_table
from rewardlab.agents.tabular.discretiser import cell, level, make_discretiser
from rewardlab.envs.problem import Dimension, Ranges
from tests.probes import outcome, probe, trained


def grid_of(low, high, parts, tilings=1):
    return make_discretiser([Dimension("x", low, high)], parts, {}, tilings)


def test_the_studys_example():
    grid = make_discretiser(Pendulum().problem().observations, 8, {}, 1)
    assert [level(grid, 0, k, x) for k, x in enumerate([0.5, -0.1, 4.2])] == [6, 4, 6]
    assert action_table(Ranges((-2,), (2,)), 5).ravel().tolist() == [-2, -1, 0, 1, 2]


@given(st.floats(-1e3, 1e3), st.floats(1e-3, 1e3), st.integers(1, 50), st.floats(allow_nan=False))
def test_levels_follow_the_formula_and_outliers_go_to_the_ends(low, span, parts, x):
    high = low + span
    found = level(grid_of(low, high, parts), 0, 0, x)
    assert found == round((min(max(x, low), high) - low) / ((high - low) / parts))
    assert 0 <= found <= parts


def test_a_tiny_range_uses_every_level():
    grid = grid_of(0, 1e-8, 8)
    assert {level(grid, 0, 0, x) for x in np.linspace(-1e-8, 2e-8, 200)} == set(range(9))


def test_tilings_share_fewer_cells_with_distance():
    grid = grid_of(0, 8, 8, tilings=8)
    cells = [{cell(grid, tiling, np.array([x]), 1) for tiling in range(8)} for x in (3.01, 3.26, 3.51, 4.02)]
    assert [len(cells[0] & other) for other in cells] == [8, 6, 4, 0]


@pytest.mark.parametrize("limit", [np.inf, 3.4e38])
def test_unbounded_dimensions_are_named(limit):
    dimensions = [Dimension("a", 0, 1), Dimension("b", -limit, limit)]
    with pytest.raises(InputError, match=r"dimension b .*agent\.bounds"):
        make_discretiser(dimensions, 8, {}, 1)
    assert make_discretiser(dimensions, [2, 4], [None, (-2, 2)], 1).width.tolist() == [0.5, 1]


@pytest.mark.parametrize(
    "settings",
    [{"split_num": [1, 2]}, {"bounds": {"nope": [0, 1]}}, {"bounds": {"sin": [1, 0]}}, {"actions": [3]}],
)
def test_settings_that_do_not_fit_are_refused(settings):
    with pytest.raises(InputError, match=f"agent.{next(iter(settings))}"):
        QLearning(**settings).check(Pendulum().problem())


@pytest.mark.parametrize(("terminates", "expected"), [(False, 10), (True, 1)])
def test_only_termination_cuts_off_the_future(terminates, expected):
    learner = trained(
        QLearning(gamma=0.9, epsilon=0.5), probe("Constant", terminates=terminates), 1500
    ).learner
    assert learner.policy_arrays(0)["values"] == pytest.approx(np.full((1, 2), expected), abs=1e-3)


def test_the_compiled_loop_is_plain_q_learning():
    env, agent, steps = Pendulum(), QLearning(epsilon=0, initial=(-1, 1), alpha_end=0.1), 3000
    learner = trained(agent, env, steps).learner
    fresh = agent.policy(env.problem(), agent.learner(env.problem(), [0], steps).policy_arrays(0))
    table, batch = {}, Batch(env.problem(), [0], 1)

    def row(observation):
        key = cell(learner.q.grid, 0, observation, 3)
        if key not in table:
            fresh(observation[None], None)
            table[key] = fresh.q.table.values[fresh.q.table.keys[0] == key][0].copy()
        return table[key]

    for step in range(steps):
        values = row(batch.observations[0, 0])
        action = values.argmax()
        result = batch.step(np.array([action - 2]))
        reached = row((result.final_observations if result.ended else batch.observations)[0, 0])
        values[action] += (0.5 - 0.4 * step / steps) * (
            result.rewards[0, 0] + 0.99 * reached.max() - values[action]
        )
    row(batch.observations[0, 0])
    assert learner.policy_arrays(0)["values"] == pytest.approx(
        np.array([table[key] for key in sorted(table)])
    )


def test_seeds_that_take_turns_learn_as_they_do_alone_even_if_one_fails():
    agent, problem = (
        QLearning(split_num=3000),
        Pendulum().problem(),
    )  # so that the tables must grow
    together = agent.learner(problem, [3, 4, 5], 6000)
    together.train(1000)
    together.batch.copies.states[0] = np.nan
    together.train(3000)
    resumed = agent.learner(problem, [3, 4, 5], 6000)
    resumed.restore(together.state())
    resumed.steps, resumed.failures = together.steps, together.failures
    resumed.train(6000)
    assert list(resumed.failures) == [0]
    for position, seed in ((1, 4), (2, 5)):
        alone = agent.learner(problem, [seed], 6000)
        alone.train(6000)
        np.testing.assert_equal(resumed.policy_arrays(position), alone.policy_arrays(0))
        np.testing.assert_equal(resumed.tally.totals[position], alone.tally.totals[0])


def test_a_python_environments_first_reward_may_be_whole():
    learner = QLearning(alpha=1, gamma=0).learner(probe("Constant").problem(), [0], 100)
    rewards = iter([1, *[0.5] * 99])
    learner.batch.dynamics.step = lambda *_: (next(rewards), 0.0, False)
    learner.train(100)
    assert learner.policy_arrays(0)["values"].max() == 0.5


def test_equal_values_break_at_random_so_frozen_lake_is_learnt():
    env = Gym(id="FrozenLake-v1", kwargs={"is_slippery": False})
    assert outcome(QLearning(initial=0, epsilon=0), env, 5000, episodes=2).metrics["return_mean"] == 1


def test_memory_follows_the_cells_visited():
    learner = trained(QLearning(split_num=10**6), Pendulum(), 5000).learner
    assert 4000 < len(learner.policy_arrays(0)["keys"]) < 5100
    assert learner.q.table.values.nbytes < 2e6


def test_tiles_swing_the_pendulum_up():
    assert (
        outcome(configure("env=pendulum", "agent=q_tiles").agent, Pendulum(), 10**6).metrics["return_mean"]
        > -165
    )


@pytest.mark.parametrize(
    ("env", "floor"), [(CartPole(), 50), (Knapsack(), 4000), (Knapsack(action_mode="pick"), 700)]
)
def test_it_learns_the_other_compiled_environments(env, floor):
    assert outcome(QLearning(), env, 100_000, episodes=20).metrics["return_mean"] > floor
