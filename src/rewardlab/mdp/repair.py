"""A repaired bonus, audited again and explained."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from rewardlab.core.errors import InputError
from rewardlab.designs.bonus import Bonus
from rewardlab.designs.design import Design
from rewardlab.mdp.audit import audit_of
from rewardlab.mdp.auditor import Auditor
from rewardlab.mdp.findings import Audit
from rewardlab.mdp.model import weights_of
from rewardlab.mdp.nearest import REACHES, Mender

MOST_FREE = 8
_FAINT = 0.02
"""A term that keeps less of its weight is as good as gone."""
_NO_TERMS = (
    "A repair changes only the weights of a bonus's terms. Put the parts of the reward in info, and give "
    "each a term, as in `fuel: {info: fuel, weight: -1}`, in a bonus with `env_weight: 0`. Or add a term "
    "that pays for what the score counts."
)


@dataclass(frozen=True)
class Repair:
    """What `repair` returns.

    Attributes:
        bonus: With the nearest sound weights; None if there are none.
        before: The audit of the given weights.
        after: The audit of `bonus`, if there is one.
        explanation: Sentences on what changed and why, or on why no weights will do.

    Example:
        >>> bonus = rl.Bonus(terms={"alive": lambda step: 1})
        >>> mended = rl.repair(rl.Gym(id="FrozenLake-v1", kwargs={"is_slippery": False}, bonus=bonus))
        >>> mended.before.finding, mended.after.finding, mended.weights
        ('unsound', 'sound', {'alive': 0.00992})
    """

    bonus: Bonus | None
    before: Audit
    after: Audit | None
    explanation: list[str]

    @property
    def weights(self) -> dict[str, float]:
        """The repaired ones, by term."""
        return {name: term.weight for name, term in self.bonus.terms.items()} if self.bonus else {}

    def lines(self) -> list[str]:
        """As `task=repair` prints them."""
        lines = [self.before.lines()[0], *self.explanation]
        if self.after and self.after is not self.before:
            lines.append(f"Audited again, {self.after.verdict()}.")
        if hidden_state := (self.after and self.after.hidden_state) or self.before.hidden_state:
            lines.append(hidden_state)
        return lines


def check_held(design: Design, hold: Collection[str]) -> None:
    if unknown := [name for name in hold if name not in design.bonus.terms]:
        terms = ", ".join(design.bonus.terms) or "none"
        raise InputError(
            f"hold names {unknown[0]}, which is not a term of the bonus. Its terms are: {terms}."
        )
    if len(set(design.paid) - set(hold)) > MOST_FREE:
        raise InputError(f"A repair changes at most {MOST_FREE} weights. Name the others in hold=[…].")


def repair_of(auditor: Auditor, design: Design, hold: Collection[str], margin: float) -> Repair:
    before, own = audit_of(auditor, design), weights_of(design)
    if before.finding == "sound":
        return Repair(design.bonus, before, before, ["There is nothing to repair."])
    free = {name: place for place, name in enumerate(design.paid, 1) if name not in hold}
    if not free:
        advice = "Hold fewer of them." if design.paid else _NO_TERMS
        return Repair(None, before, None, [f"No weights will do, since none is free to change. {advice}"])
    mender = Mender(auditor, own, list(free.values()), margin)
    weights, is_proven = mender.nearest()
    if weights is None:
        extent = (
            f"will do, up to ±{REACHES[-1] * mender.unit:.3g}" if is_proven else "were found that will do"
        )
        lines = [f"No weights of {' and '.join(f'`{name}`' for name in free)} {extent}."]
        lines += [_as_potential(mender, name, place) for name, place in free.items() if own[place]]
        advice = "Hold fewer weights, or add" if hold else "Add"
        return Repair(None, before, None, [*lines, f"{advice} a term that pays for what the score counts."])
    terms = {name: design.bonus.terms[name].replace(weight=float(weights[k])) for name, k in free.items()}
    bonus = design.bonus.replace(terms=design.bonus.terms | terms)
    lines = [line for name, place in free.items() for line in _changes(mender, weights, name, place)]
    if not is_proven:
        lines.append("These are the nearest sound weights that were found; there were too many to try all.")
    return Repair(bonus, before, audit_of(auditor, replace(design, bonus=bonus)), lines)


def _changes(mender: Mender, weights: np.ndarray, name: str, place: int) -> Iterator[str]:
    old, new = mender.weights[place], weights[place]
    if old == new:
        return
    is_alone = np.count_nonzero(weights != mender.weights) == 1
    if not weights[mender.free].any():
        yield f"`{name}` is unsound at any weight worth paying. As a last resort, it is set to 0."
    else:
        bound = _bound(old, new, *mender.sound_range(weights, place))
        yield f"`{name}` {bound}. Its weight is now {new:.12g}."
    share = new / old if old else 1
    if (share < _FAINT and is_alone) or (share < 0.8 and _is_sound_without(mender, place)):
        yield _as_potential(mender, name, place)


def _bound(old: float, new: float, low: float, high: float) -> str:
    """With the other weights as repaired. The bound is rounded so that the sentence stays true."""
    edge = high if old > new else low
    if abs(edge - new) > abs(old - new) * (1 + 1e-6):
        return f"moves from {old:.12g}, along with the others"
    rounding = Context(prec=4, rounding=ROUND_FLOOR if old > new else ROUND_CEILING)
    bound = abs(float(rounding.create_decimal(f"{edge:.9g}"))) if abs(edge) > 1e-6 * abs(new) else 0
    if bound and edge * old > 0:
        verb = "cost" if old < 0 else "pay"
        limit = f"may {verb} at most" if (new < old) == (old > 0) else f"must {verb} at least"
        return f"{limit} {bound:g}, not {abs(old):.12g}"
    verb, other = ("cost", "pay") if new < old else ("pay", "cost")
    least = f"at least {bound:g}" if bound else "something"
    return f"must {verb} {least}" + f", not {other} {abs(old):.12g}" * bool(old)


def _is_sound_without(mender: Mender, place: int) -> bool:
    return mender.is_sound(np.where(np.arange(len(mender.weights)) == place, 0, mender.weights))


def _as_potential(mender: Mender, name: str, place: int) -> str:
    """A potential leaves the best policies those of the other terms."""
    if _is_sound_without(mender, place):
        return f"Written as a potential, `{name}` would leave the reward sound at any weight."
    return f"Writing `{name}` as a potential would not help: the rest of the reward is not sound without it."
