"""Scoring a policy on episodes that training never saw."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from numbers import Real
from typing import Any

import numpy as np

from rewardlab.agents.base import Policy
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.base import Evaluation
from rewardlab.envs.batch import LENGTH, REWARD, SCORE, Batch
from rewardlab.envs.problem import RUNNING, Problem
from rewardlab.store.job import Job
from rewardlab.store.records import SeedResult

ENDLESS = 16
"""If the default limit cuts this many episodes and none ends, more of them would only cost time."""
_audits: dict[Any, dict[str, Any] | None] = {}


def play_out(
    batch: Batch,
    policy: Policy,
    random: np.random.Generator | None,
    watch: Callable[[np.ndarray], None] | None = None,
) -> None:
    """Step one seed's active copies until each has ended its episode. `watch` sees the actions first."""
    active, actions = batch.active[0], np.zeros((batch.active.size, batch.problem.actions.width))
    while active.any():
        masks = None if batch.masks is None else batch.masks[0, active]
        actions[active] = policy(batch.observations[0, active], random, masks)
        if watch:
            watch(actions)
        active &= batch.step(actions).ended[0] == RUNNING


def evaluate(
    job: Job, problem: Problem, policy: Policy, result: SeedResult, training_records: np.ndarray | None = None
) -> None:
    """Fill in the result's metrics and details."""
    episodes = job.episodes or job.env.default_episodes()
    random = None if job.scored_greedily else generator(result.seed, Purpose.EVALUATION_ACTIONS)
    copies, rounds = min(episodes, problem.eval_copies), []
    with closing(Batch(problem, [result.seed], copies, Purpose.EVALUATION)) as batch:
        for played in range(0, episodes, copies):
            wanted = min(copies, episodes - played)
            batch.active[0], batch.tally.records[:] = np.arange(copies) < wanted, problem.blank_record
            play_out(batch, policy, random)
            rounds.append(np.hstack([batch.copies.last_episode, batch.tally.records])[:wanted])
            if (
                (cut := problem.cut_episodes(batch.dynamics)).get("episodes_cut", 0)
                == played + wanted
                >= ENDLESS
            ):
                break
    rows, records = np.hsplit(np.concatenate(rounds), [batch.copies.last_episode.shape[1]])
    trained = np.array([problem.blank_record]) if training_records is None else training_records
    own = job.env.metrics(Evaluation(problem, policy, result.seed, result.steps, records, trained))
    result.details = {name: value for name, value in own.items() if not isinstance(value, Real)}
    result.metrics = {
        "return_mean": float(rows[:, SCORE].mean()),
        "return_std": float(rows[:, SCORE].std()),
        "return_with_bonus": float(rows[:, REWARD].mean()),
        "episode_length": float(rows[:, LENGTH].mean()),
        **cut,
        **{name: np.array(value).item() for name, value in own.items() if name not in result.details},
    }
    if not all(map(math.isfinite, result.metrics.values())):
        result.status, result.metrics, result.error = "failed", {}, "the evaluation return is NaN or infinite"


def job_references(job: Job) -> tuple[dict[str, float], dict[str, Any] | None]:
    """A record's `reference` and `audit`."""
    env, gamma = job.env, job.agent.discount()
    if (key := (env.identity(), repr(env.paths and env.digests()), gamma)) not in _audits:
        _audits[key] = asdict(audit(gamma)) if (audit := env.auditor(cheap=True)) else None
    return env.reference(), _audits[key]
