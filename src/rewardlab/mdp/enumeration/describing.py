"""Frozen states in the user's terms."""

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardlab.mdp.enumeration.objects import attributes_of, is_record
from rewardlab.mdp.enumeration.simulator import Look
from rewardlab.mdp.enumeration.stepper import State, Stepper

_MOST_NAMED = 3


def most_varied(stepper: Stepper, states: Sequence[State]) -> str:
    """Sentences, without the last full stop, on why the states are so many. A step counter comes first."""
    sandbox, lessons = stepper.sandbox, stepper.lessons
    counters = [
        name for name in stepper.counters if stepper.freezer.field(name).is_kept and sandbox.is_users(name)
    ]
    counts = (len(set(values)) for values in zip(*states, strict=True))
    ranked = sorted(zip(counts, sandbox.names, sandbox.shown_names, strict=True), reverse=True)
    worst = [
        (name, f"`{shown}` ({count:,} values so far)")
        for count, name, shown in ranked
        if count > 1 and name not in counters
    ][:_MOST_NAMED]
    sentences = [
        f"`{name}` counts steps, and is used for more than a truncation{lessons.places.get(name, '')}, so it "
        "multiplies the states by the steps of an episode"
        for name in counters[:1]
    ]
    if worst:
        sentences.append(
            f"The {'other ' * bool(counters)}attributes that vary most: {', '.join(own for _, own in worst)}"
        )
        if place := lessons.places.get(worst[0][0]):
            sentences.append(f"The value of `{worst[0][0]}` is used{place}")
    return ". ".join(sentences) or "Its observations vary"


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
    if isinstance(value := attributes_of(value) if is_record(type(value)) else value, dict):
        value = {name: own for name, own in value.items() if own is not ... and not is_record(type(own))}
    if value is ...:
        return "…"
    return reprlib.repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)
