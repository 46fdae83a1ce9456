"""What a cheap term and the recording of `info` cost on Acrobot: python -m benchmarks.terms"""

import statistics
import time
from collections.abc import Callable
from dataclasses import replace

import gymnasium
from gymnasium.envs.classic_control import AcrobotEnv

import rewardlab as rl
from rewardlab.running.evaluation import evaluate
from rewardlab.running.training import Training
from rewardlab.running.workers import one_thread
from rewardlab.store.records import SeedResult

ROUNDS, STEPS, EPISODES = 9, 10_000, 16


class Telling(AcrobotEnv):
    """Acrobot with three numbers in its `info`, which is otherwise empty."""

    def step(self, action):
        *step, _ = super().step(action)
        return *step, {"height": step[0][0], "effort": abs(action - 1), "arrived": step[2]}


def height(step: rl.Step) -> float:
    return -step.next_observation[0]


def compare(name: str, plain: Callable[[], object], designed: Callable[[], object]) -> None:
    def seconds(work: Callable[[], object]) -> float:
        began = time.process_time()
        work()
        return time.process_time() - began

    plain(), designed()
    ratios = sorted(seconds(designed) / seconds(plain) - 1 for _ in range(ROUNDS))
    print(f"{name}: {statistics.median(ratios):+.1%} (from {ratios[0]:+.1%} to {ratios[-1]:+.1%})")


def main() -> None:
    gymnasium.register("TellingAcrobot-v0", Telling, max_episode_steps=500)
    job = rl.configure("env=gym", "env.id=TellingAcrobot-v0", f"steps={STEPS}", f"episodes={EPISODES}")
    # With weight 0 both jobs learn the same, and so play the same episodes.
    designed, problem = (
        job.changed({"bonus.terms.height": rl.Term(function=height, weight=0)}),
        job.env.problem(),
    )

    def train(job: rl.Job) -> Training:
        training = Training(job, problem, [0], None)
        training.advance(STEPS, 1e9)
        return training

    policy = job.policy(problem, train(job).learner.policy_arrays(0))
    compare("Training with a term", lambda: train(job), lambda: train(designed))
    compare(
        "Scoring with a term and info",
        lambda: evaluate(job, replace(problem, has_info=False), policy, SeedResult(0, "finished")),
        lambda: evaluate(designed, problem, policy, SeedResult(0, "finished")),
    )


if __name__ == "__main__":
    with one_thread():
        main()
