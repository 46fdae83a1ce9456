"""A group of seeds in training, inside a worker. It touches no file: the driver keeps what it returns."""

import time
from typing import Any

import numpy as np

from rewardlab.agents.base import Arrays
from rewardlab.envs.batch import BONUS, EPISODES, LENGTH, RETURN
from rewardlab.envs.problem import INFEASIBLE, Problem
from rewardlab.experiments.job import Job
from rewardlab.experiments.records import SeedResult, Status
from rewardlab.experiments.scoring import score

CURVE_POINTS = 50
Checkpoint = tuple[Arrays, dict[str, Any]]


class Training:
    def __init__(self, job: Job, problem: Problem, seeds: list[int], saved: Checkpoint | None) -> None:
        self.job, self.problem, self.seeds = job, problem, seeds
        self.learner = job.agent.learner(problem, seeds, job.budget)
        self.marks = [-(-job.budget * k // CURVE_POINTS) for k in range(1, CURVE_POINTS + 1)]
        self.history = [(0, np.zeros((len(seeds), 4)))]
        """The steps and the tally's totals at each mark passed."""
        self.stride = 1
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

    def recent_returns(self, since: int) -> list[float]:
        """Each seed's mean training return, without bonus, since a step. Seeds with no episode have none."""
        earlier = next(totals for steps, totals in reversed(self.history) if steps <= since)
        rows = self.learner.tally.totals - earlier
        return [
            (row[RETURN] - row[BONUS]) / row[EPISODES]
            for row in rows
            if row[EPISODES] and np.isfinite(row).all()
        ]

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
        learner, outcomes = self.learner, []
        for position, seed in enumerate(self.seeds):
            result, arrays = SeedResult(seed, status, learner.steps, curve=self._curve(position)), None
            if position in learner.failures:
                result.status, result.error = "failed", learner.failures[position]
            elif status != "pruned":
                arrays, met = learner.policy_arrays(position), learner.tally.best_value[position] > INFEASIBLE
                policy = self.job.agent.policy(self.problem, arrays)
                score(
                    self.job,
                    self.problem,
                    policy,
                    result,
                    learner.tally.best_state[position] if met else None,
                )
            outcomes.append((result, arrays))
        return outcomes

    def _curve(self, position: int) -> dict[str, list[float]]:
        steps = np.array([steps for steps, _ in self.history[1:]], int)
        with np.errstate(invalid="ignore"):
            rows = np.diff([totals[position] for _, totals in self.history], axis=0)
        kept = (rows[:, EPISODES] > 0) & np.isfinite(rows).all(1)
        means = rows[kept] / rows[kept, EPISODES, None]
        return {
            "steps": steps[kept].tolist(),
            "return": (means[:, RETURN] - means[:, BONUS]).tolist(),
            "return_with_bonus": means[:, RETURN].tolist(),
            "episode_length": means[:, LENGTH].tolist(),
        }


_alive: dict[str, Training] = {}


def begin(key: str, *arguments: Any) -> None:
    _alive[key] = Training(*arguments)


def ask(key: str, method: str, *arguments: Any) -> Any:
    return getattr(_alive[key], method)(*arguments)


def end(keys: list[str]) -> None:
    for key in keys:
        if training := _alive.pop(key, None):
            training.learner.close()
