"""The item-wise policy."""

import numpy as np

from rewardlab.envs.problem import Architecture


class ItemWise(Architecture):
    """Scores each item from its own features with shared weights, so one policy serves any number of items.

    The features are a [features, items] table, whose first row is 1 for the items that fit.
    """

    def sizes(self, features: int, outputs: int) -> tuple[int, int, int]:
        return features // self.passes, 1, 2 * features // self.passes

    def value_inputs(self, features: np.ndarray) -> np.ndarray:
        table = features.reshape(len(features), -1, self.passes, features.shape[2])
        totals = table.sum(2)
        fitting = np.maximum(totals[:, :1], 1)
        return np.concatenate([np.log(fitting) / 4, totals[:, 1:] / fitting, table.max(2)], 1)
