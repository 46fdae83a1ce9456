"""The distinct steps that one seed has taken, and the best episode they can be spliced into."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rewardlab.agents.hashing import EMPTY, slot_of
from rewardlab.core.compiling import compiled
from rewardlab.core.streams import draw

MAX_STEPS = 2**18
"""Once a seed remembers this many distinct steps, it takes in no more."""
_TRAIL = 2**21
_END = -1


class Memory(NamedTuple):
    """States and steps are slots of two hash tables. Steps from one state form a linked list."""

    state_keys: np.ndarray
    first_step: np.ndarray
    """By state: 1 + the slot of a step from it, or 0."""
    step_keys: np.ndarray
    next_step: np.ndarray
    targets: np.ndarray
    """By step: the state reached, or _END if the episode terminated before its time limit."""
    rewards: np.ndarray
    actions: np.ndarray
    used: np.ndarray
    """How many states and how many steps."""


_BY_STATE, _BY_STEP = Memory._fields[:2], Memory._fields[2:-1]


def empty_memories(seeds: int, steps: int, action_width: int) -> Memory:
    """Each array has a leading axis of seeds."""
    size = (seeds, 2 << (min(steps, MAX_STEPS) - 1).bit_length())
    kinds = np.int64, np.int32, np.int64, np.int32, np.int32, np.float64
    tables = [np.zeros(size, kind) for kind in kinds]
    actions, used = np.zeros((*size, action_width), np.float32), np.zeros((seeds, 2), np.int64)
    return Memory._make([*tables, actions, used])


def packed(memories: Memory) -> dict[str, np.ndarray]:
    """Only the slots in use, which are few."""
    states, steps = np.flatnonzero(memories.state_keys), np.flatnonzero(memories.step_keys)
    slots = {name: states if name in _BY_STATE else steps for name in _BY_STATE + _BY_STEP}
    arrays = {name: _flat(memories, name)[used] for name, used in slots.items()}
    return arrays | {"states": states, "steps": steps, "used": memories.used}


def unpack(arrays: Mapping[str, np.ndarray], empty: Memory) -> None:
    for name in _BY_STATE + _BY_STEP:
        _flat(empty, name)[arrays["states" if name in _BY_STATE else "steps"]] = arrays[name]
    empty.used[...] = arrays["used"]


def _flat(memories: Memory, name: str) -> np.ndarray:
    array = getattr(memories, name)
    return array.reshape(-1, *array.shape[2:])


@compiled
def _state(memory: Memory, key: int) -> int:
    slot = slot_of(memory.state_keys, key)
    memory.used[0] += memory.state_keys[slot] == EMPTY
    memory.state_keys[slot] = key
    return slot


@compiled
def remember(memory: Memory, steps: tuple[np.ndarray, ...]) -> None:
    """Take in steps, given by keys. A target of EMPTY ends the episode."""
    sources, action_keys, targets, rewards, actions = steps
    for k in range(len(sources)):
        key = draw(sources[k], action_keys[k]) | 1
        step = slot_of(memory.step_keys, key)
        has_room = 2 * max(memory.used[0], memory.used[1]) + 4 < len(memory.step_keys)
        if memory.step_keys[step] == EMPTY and has_room:
            source = _state(memory, sources[k])
            memory.step_keys[step], memory.rewards[step] = key, rewards[k]
            memory.targets[step] = _END if targets[k] == EMPTY else _state(memory, targets[k])
            for d in range(actions.shape[1]):
                memory.actions[step, d] = actions[k, d]
            memory.next_step[step], memory.first_step[source] = memory.first_step[source], step + 1
            memory.used[1] += 1


class _Trail(NamedTuple):
    """An entry is a state, the step that led there, the entry before, and the return so far."""

    states: np.ndarray
    steps: np.ndarray
    parents: np.ndarray
    earned: np.ndarray


@compiled
def _search(memory: Memory, trail: _Trail, entry_of: np.ndarray, horizon: int, may_stop: bool) -> int:
    """Extend the best path to each state a step at a time. Returns the best path's last entry, or 0."""
    states, steps, parents, earned = trail
    first, size, best, most = 0, 1, 0, -np.inf
    for depth in range(horizon):
        last = size
        for entry in range(first, last):
            step = memory.first_step[states[entry]] - 1 if states[entry] != _END else -1
            while step >= 0:
                target, total = memory.targets[step], earned[entry] + memory.rewards[step]
                place = entry_of[target]  # _END has the last place
                if place < last:
                    if size == len(states):
                        return best
                    place, entry_of[target], earned[size] = size, size, -np.inf
                    size += 1
                if total > earned[place]:
                    states[place], steps[place], parents[place], earned[place] = target, step, entry, total
                    may_end = may_stop or target == _END or depth == horizon - 1
                    if may_end and total > most + 1e-11 * abs(total):
                        best, most = place, total
                step = memory.next_step[step] - 1
        first = last
    return best


def best_path(memory: Memory, start_key: int, horizon: int) -> list[int]:
    """The slots of the steps of the episode with the highest known return, the shortest among equals."""
    start = slot_of(memory.state_keys, start_key)
    if memory.state_keys[start] == EMPTY:
        return []
    # Where no reward is negative, the beginning of an episode is worth at least what it has earned.
    may_stop = bool(memory.rewards.min() >= 0)
    trail = _Trail._make([*np.empty((3, _TRAIL), np.int32), np.empty(_TRAIL)])
    trail.states[0], trail.earned[0] = start, 0.0
    entry_of = np.zeros(len(memory.state_keys) + 1, np.int32)
    entry, path = _search(memory, trail, entry_of, horizon, may_stop), []
    while entry:
        path.append(int(trail.steps[entry]))
        entry = trail.parents[entry]
    return path[::-1]
