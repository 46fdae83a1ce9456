"""What every agent provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from rewardlab.core.errors import InputError
from rewardlab.core.settings import Component

if TYPE_CHECKING:
    from rewardlab.envs.batch import Batch, Tally
    from rewardlab.envs.problem import Problem

Arrays = dict[str, np.ndarray]
SEALED = "sealed."
"""Arrays of a learner's state that are named `sealed.BLOCK.NAME` never change, so they are written once."""

Policy = Callable[..., np.ndarray]
"""From [episodes, observations] and a NumPy generator to [episodes, action width]; None acts greedily.

On a masked problem, that of an agent which `honours_masks` takes the [episodes, options] masks third.
"""


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """The arrays whose names start with the prefix, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def block_of(name: str) -> str | None:
    """The sealed block to which an array of a learner's state belongs, if any."""
    return name.split(".")[1] if name.startswith(SEALED) else None


def fill(views: Arrays, arrays: Mapping[str, np.ndarray]) -> None:
    """Write into each view the array of its name."""
    for name, view in views.items():
        if np.atleast_1d(arrays[name]).shape != np.atleast_1d(view).shape:
            raise ValueError(f"its {name} has the shape {arrays[name].shape}, not {view.shape}")
        view[...] = arrays[name].reshape(view.shape)


def refuse_uneven(batch_steps: int, copies: int) -> None:
    if batch_steps % copies:
        raise InputError(f"agent.batch_steps={batch_steps} must be a multiple of agent.copies={copies}.")


class Learner(ABC):
    """A group of seeds in training, as `Agent.learner` makes it.

    A subclass sets `tally`, counts its `steps`, and writes `train`, `policy_arrays`, `state` and `restore`.

    Example:
        >>> problem = rl.CartPole().problem()
        >>> learner, resumed = (rl.RandomSearch().learner(problem, [0], steps=100) for _ in range(2))
        >>> learner.train(until=60)
        >>> resumed.restore(learner.state())
        >>> learner.steps, bool((resumed.tally.totals == learner.tally.totals).all())
        (60, True)
    """

    tally: "Tally"
    """The episodes played so far, from which the curves are drawn. A `Batch` keeps one."""

    def __init__(self) -> None:
        self.steps = 0
        """Environment steps taken by each seed."""
        self.failures: dict[int, str] = {}
        """Why a seed, by its position in the group, can learn no more."""
        self.latest: Arrays = {}
        """What `diagnostics` gives."""

    @abstractmethod
    def train(self, until: int) -> None:
        """Train until `steps` is at least `until`. How the calls divide a run must not change its result."""

    @abstractmethod
    def policy_arrays(self, position: int) -> Arrays:
        """All that `Agent.policy` needs to act as this seed."""

    @abstractmethod
    def state(self) -> Arrays:
        """All that `restore` needs to go on exactly, apart from `steps` and `failures`."""

    @abstractmethod
    def restore(self, state: Mapping[str, np.ndarray]) -> None: ...

    def diagnostics(self) -> Arrays:
        """Figures of the latest update, such as `kl` or a loss, by name: each has a number for each seed."""
        return dict(self.latest)

    def _latest_state(self) -> Arrays:
        return {f"latest.{name}": numbers for name, numbers in self.latest.items()}

    def _restore_latest(self, state: Mapping[str, np.ndarray]) -> None:
        self.latest = {name: numbers.copy() for name, numbers in under("latest.", state).items()}

    def close(self) -> None:  # noqa: B027 - many learners hold nothing
        """Free environments and processes."""


class BatchLearner(Learner):
    """A learner that plays all its episodes in one `Batch`."""

    def __init__(self, batch: "Batch") -> None:
        super().__init__()
        self.batch, self.tally = batch, batch.tally

    def state(self) -> Arrays:
        return self.batch.state() | self._latest_state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.batch.restore(state)
        self._restore_latest(state)

    def fail_unless(self, is_sound: np.ndarray, reason: str) -> None:
        """Stop each seed that has a False in its row."""
        if not is_sound.all():
            for position in np.flatnonzero(~is_sound.reshape(len(is_sound), -1).all(1)).tolist():
                self.failures.setdefault(position, reason)
                self.batch.active[position] = False

    def check_steps(self, rewards: np.ndarray, *observations: np.ndarray) -> None:
        for what, numbers in (("a reward", rewards), *(("an observation", each) for each in observations)):
            self.fail_unless(np.isfinite(numbers), f"the environment gave {what} that is NaN or infinite")

    def check_loss(self, is_finite: np.ndarray) -> None:
        self.fail_unless(is_finite, "the loss became NaN or infinite; try a lower agent.lr")

    def close(self) -> None:
        self.batch.close()


class Agent(Component):
    """The description of an agent: frozen, checked options, which make its `learner` and its `policy`.

    Subclass it for an algorithm of your own, with its options as fields. Only those two methods import what
    training needs.

    Args:
        name: The label in results.

    Example:
        >>> import numpy as np
        >>> class Idle(rl.Agent):
        ...     name: str = "idle"
        ...     action: int = 0
        ...
        ...     def learner(self, problem, seeds, steps):
        ...         return rl.RandomSearch().learner(problem, seeds, steps)
        ...
        ...     def policy(self, problem, arrays):
        ...         return lambda observations, random: np.full((len(observations), 1), self.action)
        >>> policy = Idle(action=1).policy(rl.CartPole().problem(), {})
        >>> policy(np.zeros((2, 4)), None).tolist()
        [[1], [1]]
    """

    section: ClassVar[str] = "agent."
    honours_masks: ClassVar[bool] = False
    """Whether it keeps to `Batch.masks`. If not, it is refused where that could flatter it."""
    can_be_greedy: ClassVar[bool] = True
    """Whether its policy, given no generator, always takes the same action for an observation."""
    can_sample: ClassVar[bool] = True
    """Whether its policy, given a generator, draws its actions. If not, it is always scored greedily."""

    @abstractmethod
    def learner(self, problem: "Problem", seeds: Sequence[int], steps: int) -> Learner:
        """`steps` is the whole run's budget for each seed, for schedules."""

    @abstractmethod
    def policy(self, problem: "Problem", arrays: Mapping[str, np.ndarray]) -> Policy: ...

    def group_size(self, problem: "Problem | None") -> int:
        """The most seeds that one learner trains together. The problem may not be known yet."""
        return 1

    def copies_open(self) -> int:
        """How many copies of the environment a seed has open at once."""
        return 1

    def discount(self) -> float:
        """The γ at which the audit solves the environment."""
        return getattr(self, "gamma", 1.0)

    def check(self, problem: "Problem") -> None:
        """Raise an `InputError` if this agent cannot train on the problem."""

    def hints(self, problem: "Problem") -> list[str]:
        """Sentences for the user before training, on what in the problem may keep it from learning."""
        return []

    def idle_options(self, problem: "Problem") -> dict[str, str]:
        """The config keys that have no effect on this problem, each with the reason."""
        return {}

    def bytes_per_seed(self, problem: "Problem", steps: int) -> int:
        """About how much memory a seed takes in a run of so many steps, so that its group fits."""
        return 0
