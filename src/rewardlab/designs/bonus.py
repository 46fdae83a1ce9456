"""The settings of a reward design."""

import re
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from rewardlab.core.errors import InputError
from rewardlab.core.settings import Settings
from rewardlab.designs.code import Code, name_of, of_one_argument


class Term(Settings):
    """A weighted part of the reward: one of `function`, `potential` and `info`.

    Args:
        function: Gives the pay for a `Step`. Code is the function itself, or "module:name".
        potential: Gives a number for an observation, whose discounted change is paid.
        info: The key of the number to pay. Those in nested dictionaries are dotted.
        weight: The factor on the pay. A negative one makes it a cost.

    Example:
        >>> row = rl.Term(potential=lambda cell: cell // 4, weight=0.1)
        >>> rl.audit(rl.Gym(id="FrozenLake-v1", bonus=rl.Bonus(terms={"row": row}))).finding
        'sound'
    """

    section: ClassVar[str] = "bonus.terms.NAME."
    function: Code | None = None
    """Of a `Step`."""
    potential: Code | None = None
    """Φ, of an observation. A step earns γΦ(s′) − Φ(s), with the agent's γ and Φ = 0 once it terminates."""
    info: str | None = None
    """The key of a number in `info`. A step without it earns 0."""
    weight: float = 1

    def code(self, name: str) -> Callable[[Any], Any] | None:
        if self.potential is not None:
            return of_one_argument(self.potential, f"The potential of the term {name}", "observation")
        return None if self.function is None else of_one_argument(self.function, f"The term {name}", "step")


class Rule(Settings):
    section: ClassVar[str] = "bonus.rules: "
    above: float
    add: float


class Bonus(Settings):
    """What agents are paid besides, or in place of, the environment's own reward. It never counts as score.

    Where a bonus is expected, a function of a step stands for one term of weight 1, and 0 for no bonus.

    Args:
        env_weight: The factor on the environment's own reward.
        terms: By name, each a `Term`, a mapping of its fields, or a function of a `Step`.
        rules: Mappings with `above` and `add`, for an environment that takes them.
        name: The label in results.

    Example:
        >>> bonus = rl.Bonus(terms={"fuel": rl.Term(info="fuel_used", weight=-0.1), "alive": lambda step: 1})
        >>> {name: term.weight for name, term in bonus.terms.items()}
        {'fuel': -0.1, 'alive': 1.0}
        >>> rl.CartPole(bonus=bonus).bonus.name
        'custom'
    """

    section: ClassVar[str] = "bonus."
    env_weight: float = 1
    """Of the environment's own reward; 0 replaces it."""
    terms: dict[str, Term] = Field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    """Where an environment `takes_rules`, a step earns each one whose threshold its value exceeds."""
    name: str = Field(default_factory=lambda fields: "custom" if _pays(fields) else "0")

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, values: Any) -> Any:
        if values in (0, "0", None):
            return {}
        if isinstance(values, str) or callable(values):
            name = name_of(values)
            return {
                "terms": {name: {"function": values}},
                "name": values if isinstance(values, str) else name,
            }
        if isinstance(values, Mapping) and isinstance(terms := values.get("terms"), Mapping):
            return {**values, "terms": {name: _term(name, term) for name, term in terms.items()}}
        return values

    @property
    def has_terms(self) -> bool:
        return bool(self.terms) or self.env_weight != 1

    def without_terms(self) -> Self:
        return type(self)(rules=self.rules)

    def replace(self, **changes: Any) -> Self:
        """Other rules no longer go by the old name, and nor does a bonus that was none."""
        renamed = "rules" in changes or self.name == "0"
        return super().replace(**({"name": "custom"} if renamed else {}) | changes)


def _pays(fields: Mapping[str, Any]) -> bool:
    return bool(fields.get("rules") or fields.get("terms") or fields.get("env_weight") != 1)


def _term(name: str, values: Any) -> Term:
    if not re.fullmatch(r"[\w-]+", str(name)) or name == "env":
        raise InputError(f"bonus.terms.{name}: name a term with letters, digits and _, and not `env`.")
    try:
        term = (
            values
            if isinstance(values, Term)
            else Term(**values if isinstance(values, Mapping) else {"function": values})
        )
    except InputError as error:
        raise InputError(str(error).replace(".NAME.", f".{name}.")) from None
    if [term.function, term.potential, term.info].count(None) != 2:
        raise InputError(f"bonus.terms.{name} needs one of function, potential and info.")
    return term
