"""The item-wise policy."""

from typing import Any

from rewardlab.envs.problem import Architecture


class ItemWise(Architecture):
    """Scores each item from its own features with shared weights, so one policy serves any number of items.

    The features are a [features, items] table, whose first row is 1 for the items that fit.
    """

    def sizes(self, features: int, outputs: int) -> tuple[int, int, int]:
        return features // self.passes, 1, 2 * features // self.passes

    def policy_outputs(self, network: Any, features: Any) -> Any:
        seeds, _, samples = features.shape
        return network(features.reshape(seeds, -1, self.passes * samples)).view(seeds, self.passes, samples)

    def value_inputs(self, features: Any) -> Any:
        import torch

        table = features.unflatten(1, (-1, self.passes))
        totals = table.sum(2)
        fitting = totals[:, :1].clamp(min=1)
        return torch.cat([fitting.log() / 4, totals[:, 1:] / fitting, table.amax(2)], 1)
