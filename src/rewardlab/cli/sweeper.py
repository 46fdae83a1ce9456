"""The Hydra plugin. Hydra imports this at every start, so the work is in `multirun`."""

from dataclasses import dataclass, field
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.types import HydraContext, TaskFunction
from hydra_plugins.hydra_optuna_sweeper.config import OptunaSweeperConf
from hydra_plugins.hydra_optuna_sweeper.optuna_sweeper import OptunaSweeper
from omegaconf import SI, DictConfig


@dataclass
class SweeperConf(OptunaSweeperConf):
    """The stock sweeper's config, and more. None leaves a value to `rewardlab.Tuning`."""

    _target_: str = "rewardlab.cli.sweeper.Sweeper"
    defaults: list[Any] = field(default_factory=lambda: ["_self_", {"sampler": "tpe"}, {"pruner": "median"}])
    direction: Any = None
    n_trials: int = SI("${trials}")
    n_jobs: int | None = None  # type: ignore[assignment]
    pruner: Any = None
    objective: str | None = None
    warmup_steps: int | None = None
    check_best: int | None = None
    check_seeds: int | None = None
    sound_only: bool | None = None


ConfigStore.instance().store("rewardlab", SweeperConf, group="hydra/sweeper")


class Sweeper(OptunaSweeper):
    """Hydra's Optuna sweeper with another loop: full grids, pruning, resume, and a check on unseen seeds."""

    def __init__(self, **_: Any) -> None:
        pass  # `multirun` reads the same values from the config

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.hydra_context, self.config = hydra_context, config

    def sweep(self, arguments: list[str]) -> None:
        from rewardlab.cli.multirun import Multirun

        assert self.hydra_context is not None and self.config is not None
        Multirun(self.hydra_context, self.config, arguments).run()
