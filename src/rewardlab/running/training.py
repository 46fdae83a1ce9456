"""A group of seeds in training, inside a worker. It touches no file: the driver keeps what it returns."""

import math
import time
import traceback
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rewardlab.agents.base import Arrays, block_of
from rewardlab.agents.random_search import RandomSearch
from rewardlab.core.errors import InputError, TableRefuted, TermsNeedPython
from rewardlab.envs.batch import EPISODES, LENGTH, REWARD, SCORE
from rewardlab.envs.metered import metered
from rewardlab.envs.problem import Problem
from rewardlab.mdp.dynamics import TabledProblem, has_places_of, numbering_of, table_problem, without_model
from rewardlab.running.evaluation import (
    compared_with_python,
    evaluate,
    exact_score,
    reported_sums,
    time_target,
)
from rewardlab.running.holding import FEW, hold, hold_as_scored, hold_in_training
from rewardlab.store.job import Job
from rewardlab.store.records import SeedResult, Status

CURVE_POINTS, PROGRESS_POINTS = 50, 25
RUNGS = 10
"""A trial may be pruned after each such part of its steps."""
ESTIMATE_SHARE, FEWEST_EPISODES = 0.2, 3
"""Short evaluations take about this share of a run's steps in all, and at least so many episodes each."""
Checkpoint = tuple[Arrays, dict[str, Any]]


def can_resume(problem: Problem, saved: Checkpoint, is_reviewed: bool) -> bool:
    """Not on another table than its own. Release 0.2.0 did not name that, so the job needs a review."""
    arrays, header = saved
    if not header.get("is_on_table"):
        return True
    if not isinstance(problem, TabledProblem):
        return False
    if "table" in header:
        return bool(header["table"] == numbering_of(problem.model.training))
    return is_reviewed and has_places_of(problem.model.training, arrays)


def even_steps(budget: int, parts: int) -> list[int]:
    """Where each of so many equal parts of a budget ends."""
    return [-(-budget * k // parts) for k in range(1, parts + 1)]


class Training:
    def __init__(
        self, job: Job, problem: Problem, seeds: list[int], saved: Checkpoint | None, has_pruner: bool = False
    ) -> None:
        """With a pruner, its estimates draw the score's curve too."""
        if saved and saved[1].get("has_terms_in_python"):
            problem = replace(problem, compiles_terms=False)
        self.job, self.problem, self.seeds = job, problem, seeds
        is_wanted = isinstance(problem, TabledProblem) and problem.is_for_training
        self.is_on_table = bool(saved[1].get("is_on_table")) if saved else is_wanted
        """Seeds go on as they began."""
        self.numbering = None
        if self.is_on_table:
            assert isinstance(problem, TabledProblem)
            self.trained: Problem = table_problem(problem, job.reward_design)
            self.numbering = numbering_of(problem.model.training)
        else:
            self.trained = metered(problem, job.reward_design)
        self.learner = job.agent.learner(self.trained, seeds, job.budget)
        self.marks = even_steps(job.budget, CURVE_POINTS)
        self.history = [(0, self._totals())]
        """The steps and the totals at each mark passed."""
        self.progress: list[tuple[int, list[float | None]]] = []
        """The steps and each seed's estimated score, at so many of the marks:"""
        self.points = RUNGS if has_pruner and job.target is None else PROGRESS_POINTS
        self.diagnostics: list[tuple[int, dict[str, list[float | None]]]] = []
        """The steps and the learner's figures for each seed, at each mark passed."""
        self.estimated: dict[tuple[int, int], list[SeedResult]] = {}
        """The last short evaluation, by the steps and the length of its series."""
        self.follows_score = (
            job.target is not None or not job.is_scored_in_training
        ) and not problem.exclusive
        self.stride = 1
        """The steps between two looks at the clock."""
        self.reported, self.is_open = len(self.history), True
        self.traces: list[str] = []
        """The tracebacks of errors in scoring."""
        if saved:
            arrays, header = saved
            self.learner.restore(arrays)
            self.learner.steps, self.learner.failures = header["steps"], dict(header["failures"])
            self.history = list(zip(header["marks"], arrays["history"], strict=True))
            self.progress = header.get("progress", [])
            self.diagnostics = header.get("diagnostics", [])

    def advance(self, until: int, seconds: float) -> int:
        """Train for about `seconds`, and no further than step `until`. Returns the steps done."""
        learner, deadline = self.learner, time.monotonic() + seconds
        while learner.steps < until and len(learner.failures) < len(self.seeds):
            began, mark = time.monotonic(), next(mark for mark in self.marks if mark > learner.steps)
            learner.train(min(mark, until, learner.steps + self.stride))
            if time.monotonic() - began < seconds / 10:
                self.stride = min(2 * self.stride, self.job.budget)
            if learner.steps >= mark:
                self._pass_mark()
            if time.monotonic() >= deadline:
                return learner.steps
        return max(learner.steps, until)

    def _pass_mark(self) -> None:
        steps = self.learner.steps
        self.history.append((steps, self._totals()))
        if figures := self.learner.diagnostics():
            self.diagnostics.append((steps, {name: _finite(numbers) for name, numbers in figures.items()}))
        done = self.progress[-1][0] if self.progress else 0
        if self.follows_score and self._part(steps) > self._part(done):
            self.progress.append((steps, self._estimates("score", self.points)))

    def _part(self, steps: int) -> int:
        return steps * self.points // self.job.budget

    def _totals(self) -> np.ndarray:
        """[seeds, the tally's columns and the problem's sums]"""
        tally = self.learner.tally
        sums = tally.records[:, : len(self.trained.sums)]
        return np.hstack([tally.totals, [own.sum(0) for own in np.split(sums, len(self.seeds))]])

    def estimates(self, objective: str) -> list[float]:
        """Each seed's objective as it stands, from a short evaluation, for a pruner."""
        values = self._estimates(objective, RUNGS)
        if self.is_on_table:  # exact scores take no real episode
            for position, seed in enumerate(self.seeds):
                if values[position] is not None:
                    arrays = self.learner.policy_arrays(position)
                    hold_as_scored(self.job, self.problem, arrays, seed + self.learner.steps, FEW)
        return [value for value in values if value is not None]

    def _estimates(self, metric: str, points: int) -> list[float | None]:
        """For one of so many points. The job's `episodes` play no part, so that they can grow."""
        if metric == "score" and (exact := self._exact_scores()):
            return exact
        if (key := (self.learner.steps, points)) not in self.estimated:
            job = self.job
            affordable = int(job.budget * ESTIMATE_SHARE) // (points * self.problem.episode_steps)
            episodes = min(job.env.default_episodes(), max(affordable, FEWEST_EPISODES))
            short = job.model_copy(update={"episodes": episodes})
            self.estimated = {key: [SeedResult(seed, "partial") for seed in self.seeds]}
            for position, result in enumerate(self.estimated[key]):
                if position not in self.learner.failures:
                    self._score(short, position, self.learner.policy_arrays(position), result)
        return [result.metrics.get(metric) for result in self.estimated[key]]

    def _exact_scores(self) -> list[float | None] | None:
        """With None for a failed seed. None in all, unless each of the others has one."""
        if not self.is_on_table:
            return None
        job, problem, learner = self.job, self.problem, self.learner
        scores = {
            k: exact_score(job, problem, job.policy(problem, learner.policy_arrays(k)))
            for k in range(len(self.seeds))
            if k not in learner.failures
        }
        return None if None in scores.values() else [scores.get(k) for k in range(len(self.seeds))]

    def checkpoint(self, saved_blocks: Collection[str] = ()) -> Checkpoint:
        """Without the sealed blocks that are saved already."""
        state = self.learner.state()
        marks, totals = zip(*self.history, strict=True)
        header = {
            "steps": self.learner.steps,
            "failures": list(self.learner.failures.items()),
            "marks": marks,
            "progress": self.progress,
            "is_on_table": self.is_on_table,
            "table": self.numbering,
            "has_terms_in_python": not self.problem.compiles_terms,
            "diagnostics": self.diagnostics,
            "blocks": sorted({block for name in state if (block := block_of(name))}),
        }
        unsaved = {name: array for name, array in state.items() if block_of(name) not in saved_blocks}
        return unsaved | {"history": np.array(totals)}, header

    def so_far(self) -> list[SeedResult]:
        """Each seed's curves, without an evaluation."""
        results = []
        for position, seed in enumerate(self.seeds):
            result = SeedResult(seed, "partial", self.learner.steps, curve=self._curve(position))
            scores = {steps: score for steps, own in self.progress if (score := own[position]) is not None}
            if scores:
                result.progress = {"steps": list(scores), "score": list(scores.values())}
            if self.follows_score:
                result.curve.pop("score", None)
            result.diagnostics = self._diagnostics(position)
            results.append(result)
        return results

    def so_far_if_new(self) -> list[SeedResult]:
        """The same, or nothing if no mark has been passed since the last call."""
        is_new, self.reported = len(self.history) > self.reported, len(self.history)
        return self.so_far() if is_new else []

    def outcomes(self, status: Status) -> list[tuple[SeedResult, Arrays | None]]:
        """Each seed's result and, unless it failed or was pruned, its policy."""
        learner, outcomes = self.learner, []
        for position, result in enumerate(self.so_far()):
            result.error = learner.failures.get(position)
            result.status = "failed" if position in learner.failures else status
            policy = None if result.status in ("failed", "pruned") else learner.policy_arrays(position)
            outcomes.append((result, policy))
            if result.status == "pruned" and self.is_on_table:
                hold(self.job, self.problem, learner.policy_arrays(position), result.seed)
        if not isinstance(self.problem, TabledProblem):  # if its table is refuted, a checkpoint follows
            self.close()  # a simulator may allow no second copy
        for position, (result, policy) in enumerate(outcomes):
            if policy is not None:
                self._score(self.job, position, policy, result)
                time_target(self.job, result)
                if result.metrics:
                    hold_in_training(self.job, self.problem, policy, result.seed)
                    if compared_with_python(self.job, self.problem, policy, result.seed) is not self.problem:
                        raise TermsNeedPython("The design pays a trained policy other numbers when compiled")
        return outcomes

    def log(self) -> list[str]:
        return self.traces

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.learner.close()

    def records(self) -> list[np.ndarray]:
        """For each seed, what the dynamics have kept of its copies' states."""
        return np.split(self.learner.tally.records[:, len(self.trained.sums) :], len(self.seeds))

    def _score(self, job: Job, position: int, arrays: Arrays, result: SeedResult) -> None:
        try:
            evaluate(job, self.problem, job.policy(self.problem, arrays), result, self.records()[position])
        except TableRefuted:
            raise
        except Exception as error:  # the policy is worth keeping all the same
            result.status, result.metrics = "failed", {}
            result.error = f"its policy is saved, but scoring it failed: {type(error).__name__}: {error}"
            self.traces.append(traceback.format_exc())

    def _diagnostics(self, position: int) -> dict[str, list[Any]]:
        names = dict.fromkeys(name for _, figures in self.diagnostics for name in figures)
        columns = {
            name: [figures[name][position] if name in figures else None for _, figures in self.diagnostics]
            for name in names
        }
        return {"steps": [steps for steps, _ in self.diagnostics], **columns} if columns else {}

    def _curve(self, position: int) -> dict[str, list[float]]:
        steps = np.array([steps for steps, _ in self.history[1:]], int)
        with np.errstate(invalid="ignore"):
            rows = np.diff([totals[position] for _, totals in self.history], axis=0)
        kept = (rows[:, EPISODES] > 0) & np.isfinite(rows).all(1)
        means = rows[kept] / rows[kept, EPISODES, None]
        sums = dict(zip(self.trained.sums, means[:, EPISODES + 1 :].T.tolist(), strict=True))
        return {
            "steps": steps[kept].tolist(),
            **({"score": means[:, SCORE].tolist()} if self.job.is_scored_in_training else {}),
            "return": sums.get("return", means[:, SCORE].tolist()),
            "return_with_bonus": means[:, REWARD].tolist(),
            "episode_length": means[:, LENGTH].tolist(),
            **{name: sums[name] for name in reported_sums(self.job, self.trained)},
        }


def _finite(numbers: np.ndarray) -> list[float | None]:
    """To six digits, which keeps records small."""
    return [float(f"{number:.6g}") if math.isfinite(number) else None for number in numbers]


def check_objective(job: Job, problem: Problem, objective: str) -> None:
    """One episode of a random policy shows which results the environment has."""
    job = job.replace(agent=RandomSearch(), steps=1, episodes=1)
    training = Training(job, without_model(problem), [0], None)
    with suppress(Exception):  # training will log what the environment raised
        training.advance(1, seconds=1)
    ((result, _),) = training.outcomes("finished")
    if result.metrics and objective not in result.metrics and not objective.startswith(("sum.", "last.")):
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
