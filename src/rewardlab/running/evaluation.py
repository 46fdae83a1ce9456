"""Scoring a policy on episodes that training never saw."""

import math
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict, replace
from numbers import Real
from typing import Any

import numpy as np

from rewardlab.agents.base import Arrays, Policy
from rewardlab.core.errors import InputError, TermsNeedPython
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.base import Evaluation
from rewardlab.envs.batch import EPISODES, Batch
from rewardlab.envs.comparing import held_to_python
from rewardlab.envs.metered import metered
from rewardlab.envs.problem import RUNNING, Problem
from rewardlab.mdp.audit import audit_of
from rewardlab.mdp.auditor import Auditor
from rewardlab.mdp.dynamics import FiniteProblem, TabledProblem
from rewardlab.mdp.following import followed
from rewardlab.mdp.table import NoTable
from rewardlab.store.job import Job
from rewardlab.store.migrations import best_of_training
from rewardlab.store.policies import SavedPolicy
from rewardlab.store.records import SeedResult

ENDLESS = 16
"""If the default limit cuts this many episodes and none ends, more of them would only cost time."""
_audits: dict[Any, dict[str, Any] | None] = {}


def play_out(
    batch: Batch,
    policy: Policy,
    random: np.random.Generator | None,
    watch: Callable[[np.ndarray], None] | None = None,
    gamma: float = 1.0,
) -> np.ndarray:
    """Step one seed's active copies until each has ended its episode. Returns their discounted returns.

    `watch` sees each step's actions before they are taken.
    """
    active, actions = batch.active[0], np.zeros((batch.active.size, batch.problem.actions.width))
    returns, discount = np.zeros(len(active)), 1.0
    while active.any():
        masks = None if batch.masks is None else batch.masks[0, active]
        actions[active] = policy(batch.observations[0, active], random, masks)
        if watch:
            watch(actions)
        step = batch.step(actions)
        active &= step.ended[0] == RUNNING
        returns, discount = returns + discount * step.rewards[0], discount * gamma
    return returns


def play_episodes(
    problem: Problem,
    policy: Policy,
    seed: int,
    episodes: int,
    greedy: bool,
    purpose: Purpose = Purpose.EVALUATION,
    gamma: float = 1.0,
) -> tuple[dict[str, np.ndarray], np.ndarray, dict[str, float]]:
    """Each episode's sums by name, its bare problem's record, and the problem's `episode_metrics`."""
    random = None if greedy else generator(seed, Purpose.EVALUATION_ACTIONS)
    copies, rounds = min(episodes, problem.eval_copies), []
    with closing(Batch(problem, [seed], copies, purpose)) as batch:
        for played in range(0, episodes, copies):
            wanted = min(copies, episodes - played)
            batch.active[0], batch.tally.records[:] = np.arange(copies) < wanted, problem.blank_record
            discounted = play_out(batch, policy, random, gamma=gamma)
            columns = batch.copies.last_episode[:, :EPISODES], discounted, batch.tally.records
            rounds.append(np.column_stack(columns)[:wanted])
            metrics = problem.episode_metrics(batch.dynamics)
            if metrics.get("episodes_cut", 0) == played + wanted >= ENDLESS:
                break
    names, rows = ("reward", "score", "length", "discounted", *problem.sums), np.concatenate(rounds)
    return dict(zip(names, rows.T, strict=False)), rows[:, len(names) :], metrics


def evaluate(
    job: Job, problem: Problem, policy: Policy, result: SeedResult, training_records: np.ndarray | None = None
) -> None:
    """Fill in the result's metrics and details. `problem` is the bare one."""
    scored, episodes = metered(problem, job.reward_design, evaluation=True), job.evaluation_episodes
    if isinstance(problem, TabledProblem):
        scored = followed(problem, job.reward_design)
    result.episodes = episodes
    try:
        sums, records, more = play_episodes(scored, policy, result.seed, episodes, job.scored_greedily)
    except TermsNeedPython:
        evaluate(job, replace(problem, compiles_terms=False), policy, result, training_records)
        return
    trained = np.array([problem.blank_record]) if training_records is None else training_records
    own = job.env.metrics(Evaluation(problem, policy, result.seed, result.steps, records, trained))
    result.details = {name: value for name, value in own.items() if not isinstance(value, Real)}
    returns = sums.get("return", sums["score"])
    metrics = {
        "return_mean": float(returns.mean()),
        "return_std": float(returns.std()),
        "return_with_bonus": float(sums["reward"].mean()),
        "episode_length": float(sums["length"].mean()),
        **{name: float(sums[name].mean()) for name in reported_sums(job, scored)},
        **more,
        **{name: np.array(value).item() for name, value in own.items() if name not in result.details},
    }
    score = float(sums["score"].mean()) if job.score else metrics[job.env.score_metric]
    result.metrics = {"score": score} | metrics
    if (exact := exact_score(job, problem, policy)) is not None:
        result.metrics["exact_score"] = exact
    if not all(map(math.isfinite, result.metrics.values())):
        result.status, result.metrics, result.error = "failed", {}, "the evaluation return is NaN or infinite"


def exact_score(job: Job, problem: Problem, policy: Policy) -> float | None:
    """The mean over all possible episodes, if there is a table and the policy draws nothing."""
    if isinstance(problem, FiniteProblem) and job.scored_greedily and job.agent.can_be_greedy:
        with suppress(InputError):  # it refuses an observation that its own episodes never met
            return problem.model.score_of(policy)
    return None


def compared_with_python(job: Job, problem: Problem, arrays: Arrays, seed: int) -> Problem:
    """`held_to_python`, for a policy of the job's."""
    if not problem.compiled:
        return problem
    return held_to_python(problem, job.reward_design, job.policy(problem, arrays), seed, job.scored_greedily)


def evaluate_again(job: Job, problem: Problem, saved: SavedPolicy, earlier: SeedResult) -> SeedResult:
    """A finished seed's result on the job's number of episodes."""
    result = replace(earlier)
    problem = compared_with_python(job, problem, saved.arrays, result.seed)
    evaluate(job, problem, job.policy(problem, saved.arrays), result, saved.training_records)
    if result.metrics and saved.training_records is None:
        for name, value in best_of_training(earlier.metrics | earlier.details, result.metrics).items():
            (result.metrics if name in result.metrics else result.details)[name] = value
    time_target(job, result)
    return result


def time_target(job: Job, result: SeedResult) -> None:
    result.metrics = result.timed(job.target, job.reward_design.direction)


def reported_sums(job: Job, problem: Problem) -> list[str]:
    terms = [name for name in problem.sums if name.startswith("term.") and job.env.bonus.has_terms]
    return [*terms, "env_steps"] if problem.is_wrapped else terms


def job_references(job: Job, problem: Problem | None) -> tuple[dict[str, float], dict[str, Any] | None]:
    """A record's `reference` and `audit`."""
    env, gamma = job.env, job.agent.discount()
    if isinstance(problem, FiniteProblem):
        with suppress(NoTable):
            auditor = Auditor(problem.model, gamma, job.reward_design.sign, job.reward_design.scores_last)
            return env.reference(), asdict(audit_of(auditor, job.reward_design))
    if (key := (env.identity(), repr(env.paths and env.digests()), gamma)) not in _audits:
        _audits[key] = asdict(audit(gamma)) if (audit := env.auditor(cheap=True)) else None
    return env.reference(), _audits[key]
