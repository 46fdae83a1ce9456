"""What agents see of any environment: flat observations, flat actions, and a step function."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np

Outcome = tuple[float, float, int]
"""Of a step: the reward that agents train on, the score that they are judged by, and how it ended."""
RUNNING, TERMINATED, TRUNCATED = 0, 1, 2


class Dynamics(Protocol):
    """Both methods change `state` in place and write the new `observation`; all arrays are 1-D float64.

    Two more may follow each step. `mask(state, allowed)`, if the problem is `masked`, writes a flag for each
    option. `record(state, record)`, if it has a `blank_record`, keeps what it will of the states met.
    """

    def reset(self, state: np.ndarray, key: int, observation: np.ndarray) -> None: ...

    def step(self, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome: ...


@dataclass(frozen=True)
class Dimension:
    """One number of an observation.

    Args:
        name: As messages and `agent.bounds` call it.
        low: Its lower bound, which may be infinite.
        high: Its upper bound, likewise.
        kind: "real", "integer" or "category".
        usual: The range that a table divides, in place of the bounds.
        seen: Left to the trial of a Gymnasium environment.

    Example:
        >>> rl.Dimension("speed", -8, 8).inputs, rl.Dimension("room", 0, 3, "category").inputs
        (1, 4)
    """

    name: str
    low: float
    high: float
    kind: Literal["real", "integer", "category"] = "real"
    """Integers are ordered; categories count from 0 and are not."""
    usual: tuple[float, float] | None = None
    """The range worth telling apart, if narrower than the bounds."""
    seen: tuple[float, float] | None = None
    """The lowest and highest value in trial episodes."""

    @property
    def inputs(self) -> int:
        """How many of a network's inputs it takes: a category is one-hot."""
        return int(self.high) + 1 if self.kind == "category" else 1


@dataclass(frozen=True)
class Choices:
    """Discrete actions. An action is one whole number from 0 to size − 1 for each of `sizes`.

    Args:
        sizes: How many options each part of an action has.

    Example:
        >>> import numpy as np
        >>> only_the_last = np.array([[False, False, True]])
        >>> rl.Choices((3,)).sample(np.random.default_rng(0), 1, only_the_last).tolist()
        [[2]]
    """

    sizes: tuple[int, ...]

    @property
    def width(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each dimension's options begin in a mask."""
        return np.cumsum((0, *self.sizes[:-1]))

    def sample(self, random: np.random.Generator, count: int, masks: np.ndarray | None = None) -> np.ndarray:
        """[count, width], uniform over what the [count, options] masks allow."""
        if masks is None:
            return random.integers(self.sizes, size=(count, self.width))
        totals = [
            masks[:, at : at + size].cumsum(1) for at, size in zip(self.starts, self.sizes, strict=True)
        ]
        return np.stack([(total <= random.random((count, 1)) * total[:, -1:]).sum(1) for total in totals], 1)


@dataclass(frozen=True)
class Ranges:
    """Continuous actions. An action is one real number within each pair of bounds.

    Args:
        low: The lower bound of each number.
        high: The upper bound of each number.

    Example:
        >>> import numpy as np
        >>> rl.Ranges(low=(0, -2), high=(10, 2)).from_unit(np.array([0, 1])).tolist()
        [5.0, 2.0]
    """

    low: tuple[float, ...]
    high: tuple[float, ...]

    @property
    def width(self) -> int:
        return len(self.low)

    def sample(self, random: np.random.Generator, count: int, masks: np.ndarray | None = None) -> np.ndarray:
        """[count, width], uniform."""
        return self.from_unit(random.uniform(-1, 1, (count, self.width)))

    def from_unit(self, actions: np.ndarray) -> np.ndarray:
        """Map [..., width] from −1 … 1 onto the bounds, and clip. Without finite bounds, only clip."""
        low, high = np.array(self.low), np.array(self.high)
        finite = is_bound(low) & is_bound(high)
        start, end = np.where(finite, low, -1), np.where(finite, high, 1)
        return np.clip((start + end) / 2 + actions * (end - start) / 2, low, high)


def is_bound(limit: Any) -> Any:
    """False for infinity, and for the ±3.4e38 that some environments write in its place."""
    return np.abs(limit) < 1e30


@dataclass(frozen=True)
class Architecture:
    """How networks are applied to features of [seeds, features, samples]: here, to all of them at once."""

    passes: int = 1
    """How often the policy network runs for one observation, on the columns of a [features, passes] table."""
    is_scaled: bool = False
    """Whether the features need no normalising."""

    def sizes(self, features: int, outputs: int) -> tuple[int, int, int]:
        """The policy network's inputs and outputs, and the value network's inputs."""
        return features, outputs, features

    def value_inputs(self, features: np.ndarray) -> np.ndarray:
        return features


@dataclass(frozen=True, kw_only=True)
class Problem(ABC):
    observations: tuple[Dimension, ...]
    actions: Choices | Ranges
    state_size: int
    episode_steps: int
    ending: int = TRUNCATED
    """How an episode that reaches `episode_steps` ends. RUNNING leaves that to the dynamics."""
    eval_episode_steps: int | None = None
    """In place of `episode_steps` in evaluation."""
    masked: bool = False
    """Whether each step comes with a mask of the options that may be chosen next."""
    punishes_forbidden: bool = False
    """Whether a forbidden action earns no more than an allowed one, so that agents may ignore the masks."""
    architecture: Architecture = Architecture()
    blank_record: tuple[float, ...] = ()
    """What a copy's record holds before its first step."""
    sums: tuple[str, ...] = ()
    """The names of its first numbers, if they are sums over the finished episodes."""
    has_info: bool = False
    is_wrapped: bool = False
    """Whether wrappers stand between the agent and the environment's own steps."""
    eval_copies: int = 1_000
    """How many evaluation episodes run at once."""
    bookkeeping: int = 0
    """How many trailing observations record the episode's history and not its position."""
    compiled: bool = True
    compiles_terms: bool = True
    """False once a design's terms have proved to need Python."""
    precision: type[np.floating] = np.float64
    """The narrowest type that holds the observations."""
    exclusive: bool = False
    """Whether only one copy can be open in a process."""
    gym_spaces: tuple[Any, Any] | None = None
    """The observation and action spaces in Gymnasium, unless they are the flat ones."""
    notes: tuple[str, ...] = ()
    """Sentences for the user, shown before training."""

    @property
    def mask_size(self) -> int:
        return sum(self.actions.sizes) if self.masked and isinstance(self.actions, Choices) else 0

    def limit(self, evaluation: bool) -> int:
        """The steps of the longest episode."""
        return (evaluation and self.eval_episode_steps) or self.episode_steps

    @abstractmethod
    def open(self, copies: int, evaluation: bool = False, render: bool = False) -> Dynamics:
        """The dynamics for `copies` episodes at a time. Copy i's state starts with i in its first entry."""

    def close(self, dynamics: Dynamics) -> None:  # noqa: B027 - compiled dynamics hold nothing
        """Free what `open` took."""

    def in_python(self) -> Dynamics | None:
        """The Python of which its dynamics are compiled, if they are a `CompiledEnv`'s."""
        return None

    def constants(self, dynamics: Dynamics) -> Any:
        """What a term that runs in Python gets as `step.env`."""
        return dynamics

    def worth_exploring(self, observations: np.ndarray) -> np.ndarray:
        """[...] flags for [..., observations]: the states that novelty and imitation may seek out."""
        return np.ones(observations.shape[:-1], bool)

    def masks_in(self, observations: np.ndarray) -> np.ndarray:
        """As much of the masks as [episodes, observations] show."""
        return np.ones((len(observations), self.mask_size), bool)

    def describe(self, state: np.ndarray, action: np.ndarray) -> str | None:
        """A line on the step that the action takes from the state, for `task=play`."""
        return None

    def pause(self, dynamics: Dynamics) -> None:  # noqa: B027
        """Give back the global random generators, for an agent that draws from them between steps."""

    def episode_metrics(self, dynamics: Dynamics) -> dict[str, float]:
        """Results of the episodes played so far, such as how many met a limit that nobody chose."""
        return {}

    def taps(self, dynamics: Dynamics) -> list[Any]:
        """For each copy, where a meter can watch the environment's own steps, if they are not the agent's."""
        return []

    def save(self, dynamics: Dynamics) -> dict[str, np.ndarray]:
        """Whatever the running episodes hold outside their states."""
        return {}

    def load(self, dynamics: Dynamics, saved: Mapping[str, np.ndarray], observations: np.ndarray) -> None:  # noqa: B027
        """Undo `save`, and write each copy's observation."""

    def picture(self, dynamics: Dynamics, state: np.ndarray) -> np.ndarray | None:
        """An RGB image of the state, if the environment renders."""
        return None

    def has_pictures(self) -> bool:
        return type(self).picture is not Problem.picture


@dataclass(frozen=True, kw_only=True)
class CompiledProblem(Problem):
    """What `Env.problem` returns for dynamics that run as machine code.

    These are the usual arguments. `Problem` describes the rest, such as `masked` and `blank_record`.

    Args:
        dynamics: Has `reset(state, key, observation)` and `step(state, action, observation)`, which write to
            their arrays. `step` returns the reward, the score, and RUNNING, TERMINATED or TRUNCATED.
        observations: A `Dimension` for each number of an observation.
        actions: `Choices` or `Ranges`.
        state_size: How many floats a state has.
        episode_steps: The time limit.

    Example:
        >>> from typing import NamedTuple
        >>> class Counting(NamedTuple):
        ...     goal: float
        ...
        ...     def reset(self, state, key, observation):
        ...         state[0] = observation[0] = 0
        ...
        ...     def step(self, state, action, observation):
        ...         state[0] = observation[0] = state[0] + action[0]
        ...         return -1.0, -1.0, rl.TERMINATED if state[0] == self.goal else rl.RUNNING
        >>> problem = rl.CompiledProblem(
        ...     dynamics=Counting(goal=3.0),
        ...     observations=(rl.Dimension("count", 0, 3, "integer"),),
        ...     actions=rl.Choices((2,)),
        ...     state_size=1,
        ...     episode_steps=10,
        ... )
        >>> rl.QLearning().check(problem)
    """

    dynamics: Dynamics
    """A named tuple of constants whose methods Numba can compile."""

    def open(self, copies: int, evaluation: bool = False, render: bool = False) -> Dynamics:
        return self.dynamics
