"""Optuna's pruners, fitted to a search whose resource is environment steps."""

import copy
from types import SimpleNamespace
from typing import Any

import optuna
from optuna.pruners import BasePruner, HyperbandPruner, MedianPruner
from optuna.trial import FrozenTrial

from rewardlab.sweeps.tuning import Tuning

BRACKETS = 4
"""Optuna advises four to six."""


def make_pruner(tuning: Tuning, steps: int) -> BasePruner:
    """For trials of about this many steps."""
    if type(tuning.pruner) is HyperbandPruner:
        return _Hyperband(tuning.plan()["pruner"], steps, tuning.sampler_seed)
    return copy.deepcopy(tuning.pruner) or MedianPruner()


class _Hyperband(HyperbandPruner):
    def __init__(self, options: dict[str, Any], steps: int, seed: int) -> None:
        least, most, factor = options["min_resource"], options["max_resource"], options["reduction_factor"]
        most = steps + 1 if most == "auto" else most
        if least == 1:  # Optuna's default is meant as an epoch; as a step, it makes a dozen brackets
            least = max(1, (most - 1) // factor ** (BRACKETS - 1))
        super().__init__(least, most, factor, options["bootstrap_count"])
        self.seed = seed

    def _get_bracket_id(self, study: optuna.Study, trial: FrozenTrial) -> int:
        # Optuna takes no seed here but the study's name, which must differ between folders.
        named: Any = SimpleNamespace(study_name=self.seed)
        return super()._get_bracket_id(named, trial)
