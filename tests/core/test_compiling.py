import os
import subprocess
import sys
from pathlib import Path

TRAIN = """
import rewardlab as rl
from tests.ideas import closer
from tests.probes import outcome, probe

for agent in (rl.QLearning(), rl.PPO(hidden=(4,), batch_steps=10, copies=2, minibatch=10, epochs=1)):
    for env in (rl.Pendulum(episode_steps=5, bonus=closer), probe("Late", terminates=True)):
        print(outcome(agent, env, 20, episodes=1).status)
"""


def test_with_numba_turned_off_agents_train_on_a_bonus_and_on_gymnasium():
    done = subprocess.run(
        [sys.executable, "-c", TRAIN],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.stdout.split(), done.stderr) == (["finished"] * 4, "")
