"""A reward design with its γ and its score, and the step that its functions are given."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from rewardlab.core.errors import InputError
from rewardlab.designs.bonus import Bonus
from rewardlab.designs.code import Code, of_one_argument

Direction = Literal["maximize", "minimize"]


@dataclass(slots=True)
class Step:
    """One step of the environment itself, inside any `env.wrappers`. A term or a score is a function of it.

    Attributes:
        observation: Before the step.
        action: As the environment was given it.
        next_observation: After the step, even if that ended the episode.
        reward: The environment's own.
        terminated: Whether the episode came to its end.
        truncated: Whether it was cut short, as by the time limit.
        info: What the step returned as such.
        env: The unwrapped environment, after the step.

    Example:
        >>> def drowned(step: rl.Step) -> float:
        ...     return -1 if step.terminated and not step.reward else 0
        >>> drowned(rl.Step(1, 1, 5, reward=0, terminated=True, truncated=False, info={}, env=None))
        -1
        >>> lake = rl.Gym(id="FrozenLake-v1", bonus=drowned)
    """

    observation: Any
    action: Any
    next_observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: Mapping[str, Any]
    env: Any


@dataclass(frozen=True)
class Design:
    bonus: Bonus
    gamma: float
    score: Code | None
    """`sum.KEY`, `last.KEY` or a function of a step; None for the environment's own reward."""
    direction: Direction = "maximize"
    """Whether a higher score is better, or a lower one. The reward is always maximised."""

    @classmethod
    def of(
        cls, bonus: Bonus, gamma: float, score: Code | None, direction: Direction = "maximize"
    ) -> "Design":
        """From a score as users write it."""
        if isinstance(score, str) and not re.fullmatch(r"return|(sum|last)\..+|.+:.+", score):
            raise InputError(
                f"score={score} is not allowed. Write return, sum.KEY, last.KEY or module:function."
            )
        return cls(bonus, gamma, None if score == "return" else score, direction)

    @property
    def sign(self) -> int:
        """A score times this is the better the higher it is."""
        return 1 if self.direction == "maximize" else -1

    def unweighted(self) -> list[Any]:
        """All of it but the weights, γ and the direction."""
        return [
            self.score,
            *((term.function, term.potential, term.info) for term in self.bonus.terms.values()),
        ]

    @property
    def sums(self) -> tuple[str, ...]:
        """The names of what a meter sums over an episode. Terms are weighted."""
        return ("return", "env_steps", *(f"term.{name}" for name in ("env", *self.bonus.terms)))

    @property
    def is_metered(self) -> bool:
        """Whether the reward or the score is anything but the environment's own reward."""
        return self.bonus.has_terms or bool(self.score)

    @property
    def potentials(self) -> list[str]:
        """The names of the terms that are potentials."""
        return [name for name, term in self.bonus.terms.items() if term.potential is not None]

    @property
    def paid(self) -> list[str]:
        """The names of the other terms, which can change what a learner does."""
        return [name for name, term in self.bonus.terms.items() if term.potential is None]

    @property
    def score_key(self) -> tuple[str, str] | None:
        """As in ("sum", "coins"), if the score is a number in `info`."""
        kind, _, key = self.score.partition(".") if isinstance(self.score, str) else ("", "", "")
        return (kind, key) if kind in ("sum", "last") and ":" not in key else None

    @property
    def scores_last(self) -> bool:
        return self.score_key is not None and self.score_key[0] == "last"

    def score_function(self) -> Callable[[Step], Any] | None:
        return (
            None if self.score is None or self.score_key else of_one_argument(self.score, "The score", "step")
        )

    def functions(self) -> list[Callable[[Any], Any]]:
        """All of the user's that it calls."""
        terms = (term.code(name) for name, term in self.bonus.terms.items())
        return list(filter(None, [*terms, self.score_function()]))

    def info_keys(self) -> dict[str, str]:
        """Those that it reads, each with the words for who reads it."""
        keys = {term.info: f"The term {name}" for name, term in self.bonus.terms.items() if term.info}
        return keys | ({self.score_key[1]: "The score"} if self.score_key else {})
