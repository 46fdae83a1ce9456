"""Real episodes of the worst perfect learner and of the wanted behaviour, side by side."""

from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any

import numpy as np
from PIL import Image

from rewardlab.designs.design import Design
from rewardlab.mdp.auditor import Auditor
from rewardlab.mdp.dynamics import FiniteProblem
from rewardlab.mdp.enumeration.checking import Follower, Played
from rewardlab.mdp.enumeration.simulator import quietly
from rewardlab.mdp.exploits import Behaviour, behaviours, parts_in_evaluation
from rewardlab.mdp.model import weights_of
from rewardlab.mdp.table import REWARD, SCORE, shown
from rewardlab.mdp.tables import subjects
from rewardlab.running.showing import frame_of, gif_of, offscreen

MOST_EPISODES, MOST_STEPS, LONGEST = 20, 2_000, 1_000
"""For each behaviour: so many are played, begun within so many steps, of at most so many steps."""
PICTURED_STEPS, FRAMES_A_SECOND = 60, 5
NAMES = ("exploit", "wanted")
_GAP = 16


@dataclass
class Episodes:
    """Playing them also checks the table where it matters most, and raises `NoTable` if it is wrong."""

    problem: FiniteProblem
    auditor: Auditor
    design: Design

    def __post_init__(self) -> None:
        self.weights, self.table = weights_of(self.design), self.problem.model.evaluation
        self.subject = subjects(self.problem, self.design)[1]
        self.behaviours = behaviours(self.auditor, self.weights, self.auditor.learners(self.weights).actions)
        with quietly(), closing(Follower(self.subject, self.table)) as follower:
            self.typical = [self._typical(follower, behaviour) for behaviour in self.behaviours]
            follower.check_frequencies()

    def _typical(self, follower: Follower, behaviour: Behaviour) -> tuple[int, list[Played]]:
        """The seed and the steps of the episode whose score is nearest to the mean."""
        episodes: list[list[Played]] = []
        while len(episodes) < MOST_EPISODES and sum(map(len, episodes)) < MOST_STEPS:
            episodes.append(list(islice(follower.episode(len(episodes), behaviour.policy.item), LONGEST)))
        misses = [abs(sum(step.columns[SCORE] for step in steps) - behaviour.score) for steps in episodes]
        return (seed := int(np.argmin(misses))), episodes[seed]

    def rows(self) -> list[dict[str, Any]]:
        """For each step, both episodes' observation, action, reward and score."""
        sides = [
            [{f"{name} {key}": value for key, value in self._described(step).items()} for step in steps]
            for name, (_, steps) in zip(NAMES, self.typical, strict=True)
        ]
        pairs = zip_longest(*sides, fillvalue={})
        return [{"step": number} | exploit | wanted for number, (exploit, wanted) in enumerate(pairs, 1)]

    def _described(self, step: Played) -> dict[str, Any]:
        model = self.problem.model
        is_as_trained = model.training is model.evaluation
        parts = (
            step.columns[REWARD:] if is_as_trained else parts_in_evaluation(model)[step.state, step.action]
        )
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
        with suppress(Exception), offscreen(), quietly():  # the steps tell enough
            left, right = map(self._frames, self.behaviours, (seed for seed, _ in self.typical))
            frames = []
            for step in range(max(len(left), len(right))):
                one, other = left[min(step, len(left) - 1)], right[min(step, len(right) - 1)]
                frames.append(Image.new("RGB", (one.width + _GAP + other.width, one.height), "white"))
                frames[-1].paste(one)
                frames[-1].paste(other, (one.width + _GAP, 0))
            return gif_of(frames, FRAMES_A_SECOND)
        return None

    def _frames(self, behaviour: Behaviour, seed: int) -> list[Image.Image]:
        frames = []
        with closing(Follower(self.subject, self.table, render_mode="rgb_array")) as follower:

            def choose(state: int) -> int:
                frames.append(frame_of(follower.simulator.copy.render()))
                return int(behaviour.policy[state])

            list(islice(follower.episode(seed, choose), PICTURED_STEPS))
            return [*frames, frame_of(follower.simulator.copy.render())]
