"""The constructive knapsack: each step adds one item, until none fits."""

import math
from typing import NamedTuple

import numpy as np

from rewardlab.core.compiling import inlined
from rewardlab.core.streams import uniform
from rewardlab.envs.problem import RUNNING, TERMINATED, Outcome
from rewardlab.knapsack.instance import fractional_prefix
from rewardlab.knapsack.rewards import Rewards, earn, keep_best

# The state is a [ROWS, items] table, then three numbers. ORDER lists the items, best ratio first.
COUNT, VALUE, WEIGHT, ORDER = range(4)
ROWS = 4
PACKED_VALUE, ROOM, BOUND = -3, -2, -1

# The observation is a [features, items] table. No feature depends on the units or the number of items.
# The *prefix* is what best-ratio-first packs until an item, the *marginal* one, no longer fits.
FEATURES = (
    "fits",
    "size",  # the weight, against the mean weight
    "surplus",  # the value less the weight's worth at the marginal ratio
    "near_surplus",  # the same, magnified around 0
    "room_after",  # the room left once the item is in
    "slack",  # the room that the prefix leaves; the same for all items
    "slack_after",  # the same, with the item forced in and the prefix's last items pushed out for it
    "swap_gain",  # what that swap adds to the prefix's value
)


class Picking(NamedTuple):
    """Picking an item that does not fit ends the episode and adds nothing."""

    values: np.ndarray
    weights: np.ndarray
    most: np.ndarray
    weight_limit: float
    random: bool
    """Draw new values and weights, uniform in 0–1, for each episode."""
    shaping: bool
    """Add the change in the fractional bound on what still fits, as a bonus. It is a potential, so the
    best policy stays the same, and a step's reward becomes what it lost against that bound."""
    rewards: Rewards

    def reset(self, state: np.ndarray, key: int, observation: np.ndarray) -> None:
        n = len(self.values)
        values, weights, order = state[VALUE * n :], state[WEIGHT * n :], state[ORDER * n :]
        for item in range(n):
            state[item] = 0.0
            values[item] = 1 - uniform(key, 2 * item) if self.random else self.values[item]
            weights[item] = 1 - uniform(key, 2 * item + 1) if self.random else self.weights[item]
            place = item
            while place > 0:
                other = int(order[place - 1])
                if _ratio(values, weights, other) >= _ratio(values, weights, item):
                    break
                order[place] = other
                place -= 1
            order[place] = item
        state[PACKED_VALUE], state[ROOM] = 0.0, self.weight_limit
        _observe(self, state, observation)

    def step(self, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome:
        n, item = len(self.values), int(action[0])
        before, bound = state[PACKED_VALUE], state[BOUND]
        fitted = _spare(self, state, item) > 0
        if fitted:
            state[item] += 1
            state[PACKED_VALUE] += state[VALUE * n + item]
            state[ROOM] -= state[WEIGHT * n + item]
        going = _observe(self, state, observation) and fitted
        reward, score = earn(self.rewards, state[PACKED_VALUE], before)
        shaping = ((state[BOUND] if going else 0.0) - bound) if self.shaping else 0.0
        return reward + shaping, score, RUNNING if going else TERMINATED

    def mask(self, state: np.ndarray, allowed: np.ndarray) -> None:
        for item in range(len(allowed)):
            allowed[item] = _spare(self, state, item) > 0

    def record(self, state: np.ndarray, record: np.ndarray) -> None:
        keep_best(record, state[PACKED_VALUE], state)


inlined(fractional_prefix)


@inlined
def _ratio(values: np.ndarray, weights: np.ndarray, item: int) -> float:
    return values[item] / weights[item] if weights[item] > 0 else math.inf


@inlined
def _spare(knapsack: Picking, state: np.ndarray, item: int) -> float:
    """How many more of an item may be taken, or 0 if not even one fits."""
    fits = state[WEIGHT * len(knapsack.values) + item] <= state[ROOM]
    return knapsack.most[item] - state[item] if fits else 0.0


@inlined
def _squash(x: float) -> float:
    return x / (1 + abs(x))


@inlined
def _observe(knapsack: Picking, state: np.ndarray, observation: np.ndarray) -> bool:
    """Write the features and the bound. Returns whether any item fits."""
    n, room = len(knapsack.values), state[ROOM]
    values, weights, order = state[VALUE * n :], state[WEIGHT * n :], state[ORDER * n :]
    fits, spare = observation[:n], observation[n : 2 * n]  # the second is overwritten below
    fitting = total_weight = 0.0
    for item in range(n):
        spare[item] = _spare(knapsack, state, item)
        fits[item] = spare[item] > 0
        total_weight += weights[item] * fits[item]
        fitting += fits[item]

    value, slack, ratio, margin, whole = fractional_prefix(values, weights, order, spare, room)
    state[BOUND] = value + slack * ratio

    unit = total_weight / fitting if total_weight > 0 else 1.0
    worth = unit * ratio if ratio > 0 else 1.0
    for place in range(n):
        item = int(order[place])
        weight, shown, left, gain = weights[item], fits[item], slack, 0.0
        if shown and (place > margin or (place == margin and whole == 0)):
            left, gain, last = slack - weight, values[item], margin
            while left < 0 and last >= 0:
                other = int(order[last])
                packed = whole if last == margin else _spare(knapsack, state, other)
                if packed > 0 and weights[other] > 0:
                    pushed = min(packed, np.ceil(-left / weights[other]))
                    left, gain = left + pushed * weights[other], gain - pushed * values[other]
                last -= 1
        surplus = (values[item] - ratio * weight) / worth
        observation[n + item] = shown * _squash(weight / unit)
        observation[2 * n + item] = shown * _squash(2 * surplus)
        observation[3 * n + item] = shown * _squash(20 * surplus)
        observation[4 * n + item] = shown * _squash((room - weight) / unit)
        observation[5 * n + item] = shown * _squash(4 * slack / unit)
        observation[6 * n + item] = shown * _squash(4 * left / unit)
        observation[7 * n + item] = shown * _squash(8 * gain / worth)
    return fitting > 0
