import gymnasium
import numpy as np
import pytest

import rewardlab as rl


class Slider(gymnasium.Env):
    def __init__(self, bound):
        self.observation_space = gymnasium.spaces.Box(-1, 1, (1,))
        self.action_space = gymnasium.spaces.Box(-bound, bound, (1,))

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return self.np_random.uniform(-1, 1, 1).astype(np.float32), -abs(action[0] - 0.5), True, False, {}


def hints(agent, bound):
    return agent.hints(rl.Gym(id=f"{__name__}:Slider", kwargs={"bound": bound}).problem())


@pytest.mark.parametrize("agent", [rl.SAC(), rl.PPO(), rl.RLlibPPO(), rl.DQN(), rl.QLearning()])
def test_a_learner_that_spreads_its_actions_over_wide_bounds_names_them(agent):
    (hint,) = hints(agent, 100)
    assert "from -100 to 100" in hint and hints(agent, 3) == []


def test_bounds_that_set_no_scale_get_no_hint():
    assert hints(rl.DQN(actions=[-1, 0, 1]), 100) == hints(rl.PPO(), np.inf) == []


@pytest.mark.usefixtures("no_reports")
def test_a_run_shows_the_hint_once(cli):
    ran = cli(f"env=gym env.id={__name__}:Slider env.kwargs.bound=100 agent=sac seeds=2 steps=10 episodes=1")
    assert ran.err.count("The action bounds are from -100 to 100, and agent=sac") == 1
