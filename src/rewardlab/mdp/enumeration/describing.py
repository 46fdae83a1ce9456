"""Frozen states in the user's terms."""

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardlab.mdp.enumeration.objects import ATOMS, attributes_of, is_record
from rewardlab.mdp.enumeration.simulator import Look
from rewardlab.mdp.enumeration.stepper import State, Stepper

_MOST_NAMED, _MOST_PARTS = 3, 8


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
    columns: dict[str, dict[Any, str]] = {}
    """The text for each of a column's values. Likewise the values in it of each of a slot's."""
    parts: list[dict[Any, dict[str, Any]]] = [{} for _ in names]
    for running in (state for state, _ in states if state and names):
        for slot, frozen in enumerate(running):
            if frozen not in parts[slot]:
                shown = _parts(names[slot], frozen, stepper.freezer.thaw(running, for_show=True)[slot])
                parts[slot][frozen] = {name: key for name, (key, _) in shown.items()}
                for name, (key, value) in shown.items():
                    columns.setdefault(name, {None: "…"}).setdefault(key, _shown(value))
    places = {name: place for place, name in enumerate(columns)}
    numbers = {name: {key: number for number, key in enumerate(keys)} for name, keys in columns.items()}
    codes = np.zeros((len(states), len(columns)), np.int32)
    for row, (state, _) in enumerate(states):
        for slot, frozen in enumerate(state if state and names else ()):
            for name, key in parts[slot][frozen].items():
                codes[row, places[name]] = numbers[name][key]
    return {name: list(texts.values()) for name, texts in columns.items()}, codes


def _parts(name: str, frozen: Any, value: Any) -> dict[str, tuple[Any, Any]]:
    """A key and a value for each column. A few plain values get one each, since one may be a clock."""
    if type(value) is tuple:
        named = {f"{name}[{place}]": own for place, own in enumerate(value)}
    elif type(value) is dict or is_record(type(value)):
        named = {
            f"{name}.{key}": own
            for key, own in (value if type(value) is dict else attributes_of(value)).items()
        }
    else:
        named = {}
    if 0 < len(named) <= _MOST_PARTS and all(own is ... or type(own) in ATOMS for own in named.values()):
        return {part: (repr(own), own) for part, own in named.items()}
    return {name: ((frozen,), value)}


def _shown(value: Any) -> str:
    """What is left out of the state is thawed as an ellipsis."""
    if isinstance(value := attributes_of(value) if is_record(type(value)) else value, dict):
        value = {name: own for name, own in value.items() if own is not ... and not is_record(type(own))}
    if value is ...:
        return "…"
    return reprlib.repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)
