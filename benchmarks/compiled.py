"""What compiling an environment, and its terms, gains in training: python -m benchmarks.compiled"""

import statistics
import time
from functools import partial

import rewardlab as rl
from examples.hill_car.hill_car import HillCar, energy, fast
from rewardlab.running.training import Training
from rewardlab.running.workers import one_thread

ROUNDS, SECONDS = 5, 0.3


def rate(training: Training) -> float:
    """Steps for each second of processor time, as the training goes on."""
    steps, began = training.learner.steps, time.process_time()
    while time.process_time() - began < SECONDS:
        training.advance(training.job.budget, SECONDS / 3)
    return (training.learner.steps - steps) / (time.process_time() - began)


def compare(name: str, agent: rl.Agent, in_python: rl.Env, compiled: rl.Env) -> None:
    pair = [
        Training(rl.Job(env=env, agent=agent, steps=10**10), env.problem(), [0], None)
        for env in (in_python, compiled)
    ]
    assert [training.trained.compiled for training in pair] == [False, True]
    _warming_up, *rates = [[rate(training) for training in pair] for _ in range(ROUNDS + 1)]
    slow, quick = map(statistics.median, zip(*rates, strict=True))
    ratios = sorted(second / first for first, second in rates)
    spread = f"{statistics.median(ratios):.1f} times (from {ratios[0]:.1f} to {ratios[-1]:.1f})"
    print(f"{name}, {agent.name}: {slow:,.0f} and {quick:,.0f} steps/s, {spread}", flush=True)


def main() -> None:
    plain = {"energy": {"potential": energy}, "fast": fast}
    kept_in_python = plain | {"fast": partial(fast)}  # only plain functions are compiled
    for agent in (rl.QLearning(), rl.PPO()):
        compare("The environment", agent, rl.Gym(id="MountainCarContinuous-v0"), HillCar())
        compare("Two terms", agent, *(HillCar(bonus={"terms": terms}) for terms in (kept_in_python, plain)))


if __name__ == "__main__":
    with one_thread():
        main()
