"""In a worker: any cell's policy under one cell's reward, and an episode that shows what it does."""

from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from rewardlab.agents.base import Arrays
from rewardlab.core.errors import TermsNeedPython
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.batch import REWARD, SCORE, Batch
from rewardlab.envs.comparing import held_to_python
from rewardlab.envs.metered import metered, metered_in_python
from rewardlab.envs.problem import Problem
from rewardlab.running.evaluation import evaluate, play_episodes, play_out
from rewardlab.store.job import Job
from rewardlab.store.records import SeedResult

MOST_EPISODES = 48


def under_reward(job: Job, problem: Problem, author: Job, arrays: Arrays, seed: int) -> dict[str, float]:
    """The mean score, reward and terms of the author's policy, in the job's environment.

    Potentials are left out: they cannot change which policy a learner should prefer.
    """
    bonus, policy = job.env.bonus, author.policy(problem, arrays)
    terms = {name: term for name, term in bonus.terms.items() if term.potential is None}
    design = replace(job.reward_design, bonus=bonus.replace(terms=terms))
    episodes, greedy = min(job.episodes or MOST_EPISODES, MOST_EPISODES), author.scored_greedily
    problem = held_to_python(problem, design, author.policy(problem, arrays), seed, greedy)
    try:
        sums, _, _ = play_episodes(
            metered(problem, design), policy, seed, episodes, greedy, Purpose.DIAGNOSIS, design.gamma
        )
    except TermsNeedPython:
        return under_reward(job, replace(problem, compiles_terms=False), author, arrays, seed)
    means = {name: float(values.mean()) for name, values in sums.items()}
    if not job.is_scored_in_training:
        result = SeedResult(seed, "finished")
        evaluate(job.replace(episodes=episodes, greedy=greedy), problem, policy, result)
        means["score"] = result.metrics["score"]
    return means


def exploit(job: Job, problem: Problem, arrays: Arrays, seed: int) -> list[dict[str, Any]]:
    """A row for each step of one episode, as it is paid in training."""
    rows: list[dict[str, Any]] = []
    with closing(Batch(metered_in_python(problem, job.reward_design), [seed], 1, Purpose.DIAGNOSIS)) as batch:
        running, last = batch.copies.episode[0], batch.copies.last_episode[0]
        totals = []

        def watch(actions: np.ndarray) -> None:
            totals.append(running.copy())
            spaced = [
                " ".join(f"{x:.4g}" for x in numbers[:16])
                for numbers in (batch.observations[0, 0], actions[0])
            ]
            rows.append({"step": len(rows) + 1, "observation": spaced[0], "action": spaced[1]})

        random = None if job.scored_greedily else generator(seed, Purpose.EVALUATION_ACTIONS)
        play_out(batch, job.policy(problem, arrays), random, watch)
    for row, gained in zip(rows, np.diff([*totals, last], axis=0).tolist(), strict=True):
        row |= {"reward": gained[REWARD], "score" if job.is_scored_in_training else "return": gained[SCORE]}
    return rows


def exploit_gif(job: Job, problem: Problem, arrays: Arrays, seed: int) -> bytes | None:
    """Of the same episode, if the environment renders."""
    from rewardlab.running.showing import Episodes  # it loads Pillow, which few runs need before they train

    return Episodes(job, problem, arrays, seed, 1, Purpose.DIAGNOSIS).gif("exploit")
