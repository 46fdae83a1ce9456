"""Frozen states in the user's terms."""

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardlab.mdp.enumeration.attributes import attributes_of, is_record
from rewardlab.mdp.enumeration.simulator import Look
from rewardlab.mdp.enumeration.stepper import State, Stepper

_MOST_NAMED = 3


def most_varied(stepper: Stepper, states: Sequence[State]) -> str:
    """A sentence, without its full stop, on why the states are so many."""
    counts = (len(set(values)) for values in zip(*states, strict=True))
    ranked = sorted(zip(counts, stepper.sandbox.shown_names, strict=True), reverse=True)
    worst = [f"`{name}` ({count:,} values so far)" for count, name in ranked[:_MOST_NAMED] if count > 1]
    return f"The attributes that vary most: {', '.join(worst)}" if worst else "Its observations vary"


def hidden_values(
    stepper: Stepper, states: Sequence[tuple[State | None, Look]]
) -> tuple[dict[str, list[str]], np.ndarray]:
    """A table's `hidden` and `hidden_codes`, which are empty unless some states look alike."""
    looks = [look[:2] for state, look in states if state is not None]
    names = stepper.sandbox.shown_names if len(set(looks)) < len(looks) else []
    places: list[dict[Any, int]] = [{} for _ in names]
    texts: list[list[str]] = [[] for _ in names]
    codes = np.zeros((len(states), len(names)), np.int32)
    for number, (state, _) in enumerate(states):
        if not (state and names):
            continue
        for slot, value in enumerate(state):
            if value not in places[slot]:
                places[slot][value] = len(texts[slot])
                texts[slot].append(_shown(stepper.freezer.thaw(state, for_show=True)[slot]))
            codes[number, slot] = places[slot][value]
    return dict(zip(names, texts, strict=True)), codes


def _shown(value: Any) -> str:
    """What is left out of the state is thawed as an ellipsis."""
    if isinstance(value := attributes_of(value) if is_record(value) else value, dict):
        value = {name: own for name, own in value.items() if own is not ... and not is_record(own)}
    if value is ...:
        return "…"
    return reprlib.repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)
