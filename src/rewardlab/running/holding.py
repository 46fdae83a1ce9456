"""In a worker: real episodes that hold a policy against its tables, where its evaluation does not."""

from contextlib import suppress
from dataclasses import replace

from rewardlab.agents.base import Arrays
from rewardlab.core.errors import InputError
from rewardlab.core.streams import Purpose
from rewardlab.envs.problem import Problem
from rewardlab.mdp.dynamics import TabledProblem
from rewardlab.mdp.following import followed
from rewardlab.running.evaluation import play_episodes
from rewardlab.store.job import Job

MANY, FEW = 16, 3
"""Episodes."""


def hold_in_training(job: Job, problem: Problem, arrays: Arrays, seed: int) -> None:
    """For a policy that has been evaluated. Its learner drew actions, perhaps on another table."""
    if isinstance(problem, TabledProblem):
        is_apart = problem.model.training is not problem.model.evaluation
        if is_apart:
            _play(job, problem, arrays, seed, MANY, job.scored_greedily, Purpose.DIAGNOSIS)
        if job.scored_greedily:
            _play(job, problem, arrays, seed, FEW, False, Purpose.DIAGNOSIS)


def hold_as_scored(job: Job, problem: Problem, arrays: Arrays, seed: int, episodes: int = MANY) -> None:
    """For a policy that has not been evaluated."""
    if isinstance(problem, TabledProblem):
        _play(job, problem, arrays, seed, episodes, job.scored_greedily, Purpose.EVALUATION)


def hold(job: Job, problem: Problem, arrays: Arrays, seed: int) -> None:
    hold_as_scored(job, problem, arrays, seed)
    hold_in_training(job, problem, arrays, seed)


def _play(
    job: Job, problem: TabledProblem, arrays: Arrays, seed: int, episodes: int, greedy: bool, purpose: Purpose
) -> None:
    """Making a copy of an environment can take longer than an episode."""
    played = replace(followed(problem, job.reward_design), eval_copies=1 if episodes <= FEW else 4)
    with suppress(InputError):  # the policy refuses an observation that it never met
        play_episodes(played, job.policy(problem, arrays), seed, episodes, greedy, purpose)
