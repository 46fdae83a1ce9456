"""An environment of the user's, written for Numba."""

import importlib
import math
from pathlib import Path
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import stats

import rewardlab as rl
from tests.probes import outcome

EXAMPLE = Path(__file__).parents[2] / "examples/hill_car"


@pytest.fixture
def hill_car(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    return importlib.import_module("hill_car")


def test_the_example_steps_as_gymnasiums_does(hill_car):
    ours, theirs = hill_car.HillCar().to_gymnasium(), gymnasium.make("MountainCarContinuous-v0")
    endings = []
    for seed, swings in enumerate([1.5, 0.3, 0]):
        seen, _ = ours.reset(seed=seed)
        theirs.reset(seed=seed)
        ends = []
        while not any(ends):
            theirs.unwrapped.state = ours.batch.copies.states[0, :2].copy()
            action = np.array([math.copysign(swings, seen[1])])
            (seen, reward, *ends), expected = ours.step(action)[:4], theirs.step(action)
            assert seen == pytest.approx(expected[0], abs=1e-6) and reward == pytest.approx(expected[1])
            assert ends == list(expected[2:4])
        endings.append(ends)
    assert endings == [[True, False], [True, False], [False, True]]


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checker(hill_car):
    spec = gymnasium.envs.registration.EnvSpec("HillCar-v0", hill_car.HillCar(wind=0.001).to_gymnasium)
    check_env(gymnasium.make(spec).unwrapped)
    assert gymnasium.make(spec, render_mode="rgb_array").unwrapped.render().shape == (160, 240, 3)


def test_an_agent_learns_the_example_from_the_command_line(hill_car, cli, no_reports):
    ran = cli(
        "env=hill_car:HillCar env.wind=0.0001 seeds=2 steps=300000 episodes=5 "
        f"agent=q_learning agent.tilings=8 agent.actions=3 --config-dir {EXAMPLE}/conf bonus=energy"
    )
    assert all(float(row["score"]) > 80 and row["env"] == "hill_car" for row in ran.rows())
    assert "in Python" not in ran.err
    played = cli(f"task=play checkpoint={ran.folder} show=1", "play")
    assert float(played.rows()[0]["score"]) > 80 and list(played.folder.glob("*.gif"))


class Dice(rl.CompiledEnv):
    """It shows its draws, and uses each kind of constant."""

    sides: ClassVar[int] = 6
    pays: str = "prize"
    prizes: tuple[float, ...] = (1, 10, 100)
    most: int = 999

    @property
    def double(self):
        return 2 * self.sides

    def observations(self):
        return [rl.Dimension(name, -99, 99) for name in ("uniform", "normal", "die", "coin", "random")]

    def actions(self):
        return rl.Choices((3,))

    def state_size(self):
        return 6

    def reset(self, state, random):
        state[5] += 1

    def step(self, state, action, random):
        state[:2] = np.array([random.uniform(2, high=5), random.normal(scale=3)])
        state[2], state[3], state[4] = random.integers(1, self.sides + 1), random.integers(2), random.random()
        state[5] += 1
        reward = self.prizes[int(action[0])] if self.pays == "prize" else self.double
        return reward, rl.TRUNCATED if state[5] > self.most else rl.RUNNING

    def observe(self, state, observation):
        observation[:] = state[:5]

    def mask(self, state, allowed):
        allowed[2] = state[3] == 1


def test_draws_have_their_distributions_and_follow_the_seed():
    def draws(seed):
        batch = rl.Batch(Dice().problem(), [seed], 50)
        return np.vstack([batch.step(np.zeros(50)) and batch.observations[0].copy() for _ in range(100)])

    drawn = draws(0)
    assert (drawn == draws(0)).all() and len(np.unique([drawn[:, 0], draws(1)[:, 0]])) == 10_000
    for column, distribution in ((0, stats.uniform(2, 3)), (1, stats.norm(0, 3)), (4, stats.uniform())):
        assert stats.kstest(drawn[:, column], distribution.cdf).pvalue > 0.01
    assert np.bincount(drawn[:, 2].astype(int)) == pytest.approx([0] + [5000 / 6] * 6, rel=0.1)
    assert abs(np.corrcoef(drawn.T) - np.eye(5)).max() < 0.05 and set(drawn[:, 3]) == {0, 1}


def test_options_masks_and_endings_reach_the_compiled_code():
    env = Dice().to_gymnasium()
    env.reset(seed=0)
    for _ in range(10):
        seen, reward, *_ = env.step(1)
        assert reward == 10 and env.action_masks().tolist() == [True, True, seen[3] == 1]
    env = Dice(pays="double", most=2).to_gymnasium()
    for _ in range(2):
        env.reset()
        assert [env.step(0)[1:4] for _ in range(2)] == [(12, False, False), (12, False, True)]
    assert Dice().name == "dice"


def test_a_restored_batch_draws_what_the_unbroken_one_does():
    first, second = (rl.Batch(Dice().problem(), [0], 1) for _ in range(2))
    first.step(np.zeros(1))
    second.restore(first.state())
    first.step(np.zeros(1)), second.step(np.zeros(1))
    assert (first.observations == second.observations).all()


def test_a_network_learns_one_within_its_mask():
    result = outcome(rl.PPO(hidden=(8,), lr=0.02, gamma=0.1), Dice(episode_steps=5), 20_000, episodes=200)
    assert result.metrics["score"] == pytest.approx(10 + 4 * 55, rel=0.1)


class Still(rl.CompiledEnv):
    def observations(self):
        return [rl.Dimension("place", 0, 1, "category")]

    def actions(self):
        return rl.Ranges((0,), (1,))

    def reset(self, state, random):
        pass


def test_an_option_named_wrappers_is_the_environments_own():
    class Sweets(Dice):
        wrappers: int = 3

    assert list(Sweets().digests()) == ["the env's code"]


def calls_python(self, state, action, random):
    return stats.norm.pdf(state[0]), False


def keeps_an_attribute(self, state, action, random):
    return self.place, False


def leaves_its_categories(self, state, action, random):
    state[0] += 1
    return 0, False


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (calls_python, r"cannot compile Broken.step: .*norm.*test_compiled_env.py:\d+, `return stats.norm"),
        (keeps_an_attribute, r"(?s)Unknown attribute 'place', at .*`self` has the constants episode_steps"),
        (lambda self, state, action, random: (np.random.rand(), False), "global random generator"),
        (lambda self, state, action: (0, False), r"(?s)Broken.step: .*step\(self, state, action, random\)"),
        (lambda self, state, action, random: 1.0, "step returns float64. Return the reward, and then"),
        (lambda self, state, action, random: (state[1], False), "IndexError.* state has 1 numbers"),
        (
            lambda self, state, action, random: (state[0] + math.inf, False),
            "the reward inf, which is not finite",
        ),
        (lambda self, state, action, random: (0, 3), "an ending that there is not"),
        (leaves_its_categories, "place=2, which must be a whole number from 0 to 1"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(step, message):
    broken = type("Broken", (Still,), {"step": step, "__module__": __name__})
    with pytest.raises(rl.InputError, match=message):
        broken().problem()
