"""Real episodes of the worst perfect learner and of the wanted behaviour, side by side."""

from collections.abc import Sequence
from contextlib import closing
from functools import cached_property, partial
from itertools import islice, zip_longest
from typing import Any

import numpy as np
from PIL import Image

from rewardlab.designs.design import Design
from rewardlab.mdp.auditor import Auditor
from rewardlab.mdp.dynamics import FiniteProblem
from rewardlab.mdp.enumeration.checking import Follower, Played
from rewardlab.mdp.enumeration.simulator import quietly
from rewardlab.mdp.exploits import parts_in_evaluation, wanted_policy, worst_policy
from rewardlab.mdp.model import weights_of
from rewardlab.mdp.solver import only
from rewardlab.mdp.table import REWARD, SCORE, shown
from rewardlab.mdp.tables import subjects
from rewardlab.running.showing import drawn_apart, frame_of, gif_of, offscreen

MOST_EPISODES, MOST_STEPS, LONGEST = 20, 2_000, 1_000
"""For each policy: so many are played, begun within so many steps, of at most so many steps."""
PICTURED_STEPS, FRAMES_A_SECOND = 60, 5
NAMES = ("exploit", "wanted")
_GAP = 16
Episode = list[Played]


def play(problem: FiniteProblem, design: Design, policies: Sequence[np.ndarray]) -> list[list[Episode]]:
    """Each policy's real episodes, by seed.

    They check the table where it matters most, and raise `NoTable` if it is wrong.
    """
    played: dict[bytes, list[Episode]] = {}
    with quietly(), closing(_follower(problem, design)) as follower:
        for key, policy in {policy.tobytes(): policy for policy in policies}.items():
            episodes = played[key] = []
            while len(episodes) < MOST_EPISODES and sum(map(len, episodes)) < MOST_STEPS:
                episodes.append(list(islice(follower.episode(len(episodes), policy.item), LONGEST)))
            follower.check_frequencies()
    return [played[policy.tobytes()] for policy in policies]


def _follower(problem: FiniteProblem, design: Design, **kwargs: Any) -> Follower:
    return Follower(subjects(problem, design)[1], problem.model.evaluation, **kwargs)


class Episodes:
    """Of the exploit and of the wanted behaviour. They are played at once, which may raise `NoTable`."""

    def __init__(self, problem: FiniteProblem, auditor: Auditor, design: Design) -> None:
        self.problem, self.design, self.weights = problem, design, weights_of(design)
        self.table = problem.model.evaluation
        self.policies = worst_policy(auditor, auditor.learners(self.weights).actions), wanted_policy(auditor)
        self.played = play(problem, design, self.policies)

    @cached_property
    def typical(self) -> list[tuple[int, Episode]]:
        """For each policy, the seed and the steps of the episode whose score is nearest to the mean."""
        model, found = self.problem.model, []
        for policy, episodes in zip(self.policies, self.played, strict=True):
            mean = model.horizon.most(model.scores, only(policy, self.table))
            misses = [abs(sum(step.columns[SCORE] for step in steps) - mean) for steps in episodes]
            found.append((seed := int(np.argmin(misses)), episodes[seed]))
        return found

    def rows(self) -> list[dict[str, Any]]:
        """For each step, both episodes' observation, action, reward and score."""
        sides = [
            [{f"{name} {key}": value for key, value in self._described(step).items()} for step in steps]
            for name, (_, steps) in zip(NAMES, self.typical, strict=True)
        ]
        pairs = zip_longest(*sides, fillvalue={})
        return [{"step": number} | exploit | wanted for number, (exploit, wanted) in enumerate(pairs, 1)]

    @cached_property
    def _parts(self) -> np.ndarray:
        return parts_in_evaluation(self.problem.model)

    def _described(self, step: Played) -> dict[str, Any]:
        is_as_trained = self.problem.model.training is self.table
        parts = step.columns[REWARD:] if is_as_trained else self._parts[step.state, step.action]
        return {
            "observation": shown(self.table.observations[step.state]),
            "action": shown(self.table.actions[step.action]),
            "reward": float(self.weights @ parts),
            "score": float(step.columns[SCORE]),
        }

    def gif(self) -> bytes | None:
        """The exploit on the left. None unless the environment renders."""
        if not self.problem.renders:
            return None
        seeds = [seed for seed, _ in self.typical]
        return drawn_apart("exploit", _side_by_side, self.problem, self.design, self.policies, seeds)


def _side_by_side(
    problem: FiniteProblem, design: Design, policies: Sequence[np.ndarray], seeds: Sequence[int]
) -> bytes:
    with offscreen(), quietly():
        left, right = map(partial(_frames, problem, design), policies, seeds)
    frames = []
    for step in range(max(len(left), len(right))):
        one, other = left[min(step, len(left) - 1)], right[min(step, len(right) - 1)]
        frames.append(Image.new("RGB", (one.width + _GAP + other.width, one.height), "white"))
        frames[-1].paste(one)
        frames[-1].paste(other, (one.width + _GAP, 0))
    return gif_of(frames, FRAMES_A_SECOND)


def _frames(problem: FiniteProblem, design: Design, policy: np.ndarray, seed: int) -> list[Image.Image]:
    frames = []
    with closing(_follower(problem, design, render_mode="rgb_array")) as follower:

        def choose(state: int) -> int:
            frames.append(frame_of(follower.simulator.copy.render()))
            return int(policy[state])

        list(islice(follower.episode(seed, choose), PICTURED_STEPS))
        return [*frames, frame_of(follower.simulator.copy.render())]
