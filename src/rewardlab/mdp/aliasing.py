"""Perceptual aliasing: two states that give the same observation, and need different actions."""

import numpy as np

from rewardlab.mdp.auditor import Auditor
from rewardlab.mdp.table import Table, shown

_MOST_NAMED = 3


def first_aliasing(auditor: Auditor) -> str | None:
    """A sentence on the first such pair that a learner meets, if it is paid the score."""
    table, best = auditor.model.evaluation, auditor.plain_actions
    if not table.hidden:
        return None
    met: dict[int, dict[bytes, int]] = {}
    for state in np.flatnonzero(auditor.model.horizon.reached(best) & best.any(1)).tolist():
        alike = met.setdefault(table.looks[state], {})
        for other in alike.values():
            if not (best[state] & best[other]).any():
                return (
                    f"The observation {shown(table.observations[state])} hides what matters: with "
                    f"{_need(table, best, other, state)}, but with {_need(table, best, state, other)}."
                )
        alike.setdefault(best[state].tobytes(), state)
    return None


def _need(table: Table, best: np.ndarray, state: int, other: int) -> str:
    codes = zip(table.hidden.items(), table.hidden_codes[state], table.hidden_codes[other], strict=True)
    differences = [f"{name}={values[own]}" for (name, values), own, theirs in codes if own != theirs]
    actions = " or ".join(map(shown, table.actions[best[state]][:_MOST_NAMED]))
    return f"{' and '.join(differences[:_MOST_NAMED])} the best action is {actions}"
