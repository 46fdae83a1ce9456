"""The best-ratio-first heuristic: take items by value per weight, and skip what does not fit."""

import math

import numpy as np

from rewardlab.knapsack.instance import Instance, tidy


def ratio_order(instance: Instance) -> np.ndarray:
    """The indices of the items that have any value, best value per weight first. Ties keep their order."""
    values, weights = np.array(instance.values, dtype=float), np.array(instance.weights, dtype=float)
    useful = np.flatnonzero(values > 0)
    with np.errstate(divide="ignore"):
        return useful[np.argsort(-values[useful] / weights[useful], kind="stable")]


def best_ratio_first(instance: Instance) -> tuple[float, tuple[int, ...]]:
    """The heuristic's value and counts."""
    most = instance.most().tolist()
    counts = [0] * len(most)
    room = instance.weight_limit
    for item in ratio_order(instance).tolist():
        weight = instance.weights[item]
        if weight <= room:
            counts[item] = int(min(most[item], room // weight if weight else math.inf))
            room -= counts[item] * weight
    return tidy(float(np.dot(counts, instance.values))), tuple(counts)


def best_ratio_first_from_each_item(instance: Instance) -> float:
    """Its best value when one unit of any item that fits goes in first. All are computed side by side."""
    most = instance.most()
    firsts = np.flatnonzero(most >= 1)
    rooms = instance.weight_limit - np.array(instance.weights, dtype=float)[firsts]
    totals = np.array(instance.values, dtype=float)[firsts]
    for item in ratio_order(instance).tolist():
        weight = instance.weights[item]
        taken = most[item] - (firsts == item)
        if weight:
            taken = np.minimum(taken, np.floor(rooms / weight))
            rooms = np.maximum(rooms - taken * weight, 0)
        totals += taken * instance.values[item]
    return tidy(totals.max(initial=0))
