"""Many episodes of one problem at a time, restarted as they end and tallied by seed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rewardlab.core.compiling import compiled, inlined, loop_for
from rewardlab.core.streams import Purpose, draw, keys
from rewardlab.envs.problem import RUNNING, Dynamics, Outcome, Problem

REWARD, SCORE, LENGTH, EPISODES = range(4)
"""The columns of an episode's row, and of sums of such rows."""


class Tally(NamedTuple):
    """What each seed has met so far."""

    totals: np.ndarray
    """[seeds, 4]: the sum of the finished episodes' rows."""
    records: np.ndarray
    """[seeds × copies, record size]: what the dynamics have kept of each copy's states."""

    @classmethod
    def empty(cls, problem: Problem, seeds: int, copies: int = 1) -> "Tally":
        return cls(np.zeros((seeds, 4)), np.tile(np.array(problem.blank_record, float), (seeds * copies, 1)))


class Copies(NamedTuple):
    """The running episodes, a row for each copy of the environment."""

    states: np.ndarray
    observations: np.ndarray
    masks: np.ndarray
    """Which options may be chosen now. It has no columns unless the problem is masked."""
    episode: np.ndarray
    """The running episode's row."""
    last_episode: np.ndarray
    started: np.ndarray
    """How many episodes have begun."""
    keys: np.ndarray
    owner: np.ndarray
    """The seed's position in the tally."""
    episode_steps: int
    ending: int


class Transitions(NamedTuple):
    """The result of one step of every copy. Each array starts with [seeds, copies]."""

    rewards: np.ndarray
    scores: np.ndarray
    ended: np.ndarray
    """RUNNING, TERMINATED or TRUNCATED."""
    final_observations: np.ndarray
    """Where an episode ended, its last observation. The batch shows the next episode's first."""
    masks: np.ndarray
    """Which options may be chosen next."""
    final_masks: np.ndarray
    """Where an episode was truncated, which could have been chosen had it gone on."""


@inlined
def _update_mask(dynamics: Dynamics, copies: Copies, i: int) -> None:
    if copies.masks.shape[1]:
        dynamics.mask(copies.states[i], copies.masks[i])  # type: ignore[attr-defined]


@inlined
def restart(dynamics: Dynamics, copies: Copies, i: int) -> None:
    dynamics.reset(copies.states[i], draw(copies.keys[i], copies.started[i]), copies.observations[i])
    _update_mask(dynamics, copies, i)
    copies.started[i] += 1
    episode = copies.episode[i]
    episode[REWARD] = episode[SCORE] = episode[LENGTH] = 0.0
    episode[EPISODES] = 1.0


@inlined
def _step(dynamics: Dynamics, copies: Copies, tally: Tally, i: int, action: np.ndarray) -> Outcome:
    state = copies.states[i]
    outcome = dynamics.step(state, action, copies.observations[i])
    if copies.masks.size:
        dynamics.mask(state, copies.masks[i])  # type: ignore[attr-defined]
    if tally.records.size:
        dynamics.record(state, tally.records[i])  # type: ignore[attr-defined]
    return outcome


@inlined
def _count(copies: Copies, tally: Tally, i: int, reward: float, score: float, ended: int) -> int:
    """Add a step to its episode. Returns how that ended, given the time limit."""
    episode = copies.episode[i]
    episode[REWARD] += reward
    episode[SCORE] += score
    episode[LENGTH] += 1
    if ended == RUNNING and episode[LENGTH] >= copies.episode_steps:
        ended = copies.ending
    if ended != RUNNING:
        for column in range(EPISODES + 1):
            copies.last_episode[i, column] = episode[column]
            tally.totals[copies.owner[i], column] += episode[column]
    return ended


@inlined
def move(dynamics: Dynamics, copies: Copies, tally: Tally, i: int, action: np.ndarray) -> Outcome:
    """Step copy i."""
    reward, score, ended = _step(dynamics, copies, tally, i, action)
    return reward, score, _count(copies, tally, i, reward, score, ended)


@compiled
def _restart_all(dynamics: Dynamics, copies: Copies) -> None:
    for i in range(len(copies.states)):
        restart(dynamics, copies, i)


@compiled
def _count_all(copies: Copies, tally: Tally, active: np.ndarray, out: Transitions, over: np.ndarray) -> int:
    """Returns how many copies have ended their episodes, and lists them in `over`."""
    count = 0
    for i in range(len(active)):
        if not active[i]:
            out.rewards[i], out.scores[i], out.ended[i] = 0.0, 0.0, RUNNING
            continue
        out.ended[i] = _count(copies, tally, i, out.rewards[i], out.scores[i], out.ended[i])
        if out.ended[i] != RUNNING:
            over[count], count = i, count + 1
            for k in range(copies.observations.shape[1]):
                out.final_observations[i, k] = copies.observations[i, k]
            for k in range(copies.masks.shape[1]):
                out.final_masks[i, k] = copies.masks[i, k]
    return count


@compiled
def _step_all(
    dynamics: Dynamics,
    copies: Copies,
    tally: Tally,
    actions: np.ndarray,
    active: np.ndarray,
    out: Transitions,
    over: np.ndarray,
) -> None:
    """Arrays have a row for each copy. The counting is machine code even around Python's dynamics."""
    rewards, scores, ended = out.rewards, out.scores, out.ended
    for i in range(len(active)):
        if active[i]:
            rewards[i], scores[i], ended[i] = _step(dynamics, copies, tally, i, actions[i])
    for k in range(_count_all(copies, tally, active, out, over)):
        restart(dynamics, copies, over[k])


class Batch:
    """`copies` episodes for each seed, played side by side. An ended episode restarts within the same step.

    Args:
        problem: From `Env.problem`.
        seeds: A seed's episodes do not depend on the others.
        copies: How many episodes each seed plays at a time.
        purpose: Which of a seed's random streams starts them. Evaluation has its own time limit and kwargs.
        render: Whether to open the environment for drawing pictures.

    Example:
        >>> import numpy as np
        >>> batch = rl.Batch(rl.CartPole().problem(), seeds=[0, 1], copies=3)
        >>> batch.observations.shape
        (2, 3, 4)
        >>> batch.step(np.ones((2, 3, 1))).rewards.tolist()
        [[1.0, 1.0, 1.0], [1.0, 1.0, 1.0]]
        >>> batch.close()
    """

    def __init__(
        self,
        problem: Problem,
        seeds: Sequence[int],
        copies: int,
        purpose: Purpose = Purpose.TRAINING,
        render: bool = False,
    ) -> None:
        shape, total, width = (len(seeds), copies), len(seeds) * copies, len(problem.observations)
        self.problem, evaluation = problem, purpose is Purpose.EVALUATION
        self.dynamics = problem.open(total, evaluation, render)
        self.tally = Tally.empty(problem, *shape)
        self.copies = Copies(
            states=np.zeros((total, problem.state_size)),
            observations=np.zeros((total, width)),
            masks=np.zeros((total, problem.mask_size), bool),
            episode=np.zeros((total, 4)),
            last_episode=np.zeros((total, 4)),
            started=np.zeros(total, np.int64),
            keys=np.concatenate([keys(seed, purpose, copies) for seed in seeds]),
            owner=np.arange(total) // copies,
            episode_steps=problem.limit(evaluation),
            ending=problem.ending,
        )
        self.copies.states[:, 0] = np.arange(total)
        self.observations = self.copies.observations.reshape(*shape, width)
        """[seeds, copies, observations], overwritten by each step."""
        masks = self.copies.masks.reshape(*shape, problem.mask_size)
        self.masks = masks if problem.masked else None
        """[seeds, copies, options]: which may be chosen, for one action dimension after another."""
        self.active = np.ones(shape, bool)
        """[seeds, copies]: set to False the copies that should stand still."""
        ended, final_observations = np.zeros(shape, np.int8), np.zeros((*shape, width))
        self._out = Transitions(
            np.zeros(shape), np.zeros(shape), ended, final_observations, masks, masks.copy()
        )
        self._rows = Transitions._make(array.reshape(total, *array.shape[2:]) for array in self._out)
        self._over = np.zeros(total, np.int64)
        try:
            self.restart()
        except BaseException:
            self.close()
            raise

    def restart(self) -> None:
        """Begin a new episode in every copy."""
        loop_for(_restart_all, self.dynamics)(self.dynamics, self.copies)

    def step(self, actions: np.ndarray) -> Transitions:
        """Take [seeds, copies, action width]. The next step overwrites the result."""
        shape = self.active.size, self.problem.actions.width
        actions = np.ascontiguousarray(actions, np.float64).reshape(shape)
        step_all = loop_for(_step_all, self.dynamics)
        step_all(self.dynamics, self.copies, self.tally, actions, self.active.ravel(), self._rows, self._over)
        return self._out

    def _arrays(self) -> dict[str, np.ndarray]:
        fields = self.copies._asdict() | self.tally._asdict() | {"active": self.active}
        del fields["masks"]  # they follow from the states
        return {f"batch.{name}": array for name, array in fields.items() if isinstance(array, np.ndarray)}

    def state(self) -> dict[str, np.ndarray]:
        return self._arrays() | self.problem.save(self.dynamics)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for name, array in self._arrays().items():
            if array.size:
                array[...] = state[name]
        self.problem.load(self.dynamics, state, self.copies.observations)
        for i in range(len(self.copies.states)):
            _update_mask(self.dynamics, self.copies, i)

    def close(self) -> None:
        self.problem.close(self.dynamics)
