"""A group of seeds in training, inside a worker. It touches no file: the driver keeps what it returns."""

import time
import traceback
from contextlib import suppress
from typing import Any

import numpy as np

from rewardlab.agents.base import Arrays
from rewardlab.agents.random_search import RandomSearch
from rewardlab.core.errors import InputError
from rewardlab.envs.batch import EPISODES, LENGTH, REWARD, SCORE
from rewardlab.envs.problem import Problem
from rewardlab.running.evaluation import evaluate
from rewardlab.store.job import Job
from rewardlab.store.records import SeedResult, Status

CURVE_POINTS = 50
ESTIMATE_STEPS, FEWEST_EPISODES = 50, 3
"""An estimate takes about one in this many of the run's steps, and at least so many episodes."""
Checkpoint = tuple[Arrays, dict[str, Any]]


class Training:
    def __init__(self, job: Job, problem: Problem, seeds: list[int], saved: Checkpoint | None) -> None:
        self.job, self.problem, self.seeds = job, problem, seeds
        self.learner = job.agent.learner(problem, seeds, job.budget)
        self.marks = [-(-job.budget * k // CURVE_POINTS) for k in range(1, CURVE_POINTS + 1)]
        self.history = [(0, np.zeros((len(seeds), 4)))]
        """The steps and the tally's totals at each mark passed."""
        self.stride, self.is_open = 1, True
        self.traces: list[str] = []
        """The tracebacks of errors in scoring."""
        if saved:
            arrays, header = saved
            self.learner.restore(arrays)
            self.learner.steps, self.learner.failures = header["steps"], dict(header["failures"])
            self.history = list(zip(header["marks"], arrays["history"], strict=True))

    def advance(self, until: int, seconds: float) -> int:
        """Train for about `seconds`, and no further than step `until`. Returns the steps done."""
        learner, deadline = self.learner, time.monotonic() + seconds
        while learner.steps < until and len(learner.failures) < len(self.seeds):
            if (began := time.monotonic()) > deadline:
                return learner.steps
            mark = next(mark for mark in self.marks if mark > learner.steps)
            learner.train(min(mark, until, learner.steps + self.stride))
            if time.monotonic() - began < seconds / 10:
                self.stride = min(2 * self.stride, self.job.budget)
            if learner.steps >= mark:
                self.history.append((learner.steps, learner.tally.totals.copy()))
        return max(learner.steps, until)

    def estimates(self, objective: str) -> list[float]:
        """Each seed's objective as it stands, from a short evaluation, for a pruner."""
        job = self.job
        affordable = max(job.budget // (ESTIMATE_STEPS * self.problem.episode_steps), FEWEST_EPISODES)
        short = job.replace(episodes=min(job.episodes or job.env.default_episodes(), affordable))
        results = [SeedResult(seed, "partial") for seed in self.seeds]
        for position, result in enumerate(results):
            if position not in self.learner.failures:
                self._score(short, position, self.learner.policy_arrays(position), result)
        return [result.metrics[objective] for result in results if objective in result.metrics]

    def checkpoint(self) -> Checkpoint:
        marks, totals = zip(*self.history, strict=True)
        header = {
            "steps": self.learner.steps,
            "failures": list(self.learner.failures.items()),
            "marks": marks,
        }
        return self.learner.state() | {"history": np.array(totals)}, header

    def outcomes(self, status: Status) -> list[tuple[SeedResult, Arrays | None]]:
        """Each seed's result and, unless it failed or was pruned, its policy."""
        learner, outcomes = self.learner, list[tuple[SeedResult, Arrays | None]]()
        for position, seed in enumerate(self.seeds):
            result = SeedResult(seed, status, learner.steps, curve=self._curve(position))
            if position in learner.failures:
                result.status, result.error = "failed", learner.failures[position]
            outcomes.append(
                (result, None if result.status in ("failed", "pruned") else learner.policy_arrays(position))
            )
        self.close()  # a simulator may allow no second copy
        for position, (result, arrays) in enumerate(outcomes):
            if arrays is not None:
                self._score(self.job, position, arrays, result)
        return outcomes

    def log(self) -> list[str]:
        return self.traces

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.learner.close()

    def _score(self, job: Job, position: int, arrays: Arrays, result: SeedResult) -> None:
        records = np.split(self.learner.tally.records, len(self.seeds))[position]
        try:
            evaluate(job, self.problem, job.policy(self.problem, arrays), result, records)
        except Exception as error:  # the policy is worth keeping all the same
            result.status, result.metrics = "failed", {}
            result.error = f"its policy is saved, but scoring it failed: {type(error).__name__}: {error}"
            self.traces.append(traceback.format_exc())

    def _curve(self, position: int) -> dict[str, list[float]]:
        steps = np.array([steps for steps, _ in self.history[1:]], int)
        with np.errstate(invalid="ignore"):
            rows = np.diff([totals[position] for _, totals in self.history], axis=0)
        kept = (rows[:, EPISODES] > 0) & np.isfinite(rows).all(1)
        means = rows[kept] / rows[kept, EPISODES, None]
        return {
            "steps": steps[kept].tolist(),
            "return": means[:, SCORE].tolist(),
            "return_with_bonus": means[:, REWARD].tolist(),
            "episode_length": means[:, LENGTH].tolist(),
        }


def check_objective(job: Job, problem: Problem, objective: str) -> None:
    """One episode of a random policy shows which results the environment has."""
    job = job.replace(agent=RandomSearch(), steps=1, episodes=1)
    training = Training(job, problem, [0], None)
    with suppress(Exception):  # training will log what the environment raised
        training.advance(1, seconds=1)
    ((result, _),) = training.outcomes("finished")
    if result.metrics and objective not in result.metrics:
        options = ", ".join(result.metrics)
        raise InputError(
            f"hydra.sweeper.objective={objective} is not a result here. The options are: {options}."
        )


_alive: dict[str, Training] = {}


def begin(key: str, *arguments: Any) -> None:
    _alive[key] = Training(*arguments)


def ask(key: str, method: str, *arguments: Any) -> Any:
    return getattr(_alive[key], method)(*arguments)


def end(keys: list[str]) -> None:
    for key in keys:
        if training := _alive.pop(key, None):
            training.close()
