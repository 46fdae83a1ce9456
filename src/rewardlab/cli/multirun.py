"""A command with -m, as a grid or a search."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from hydra.types import HydraContext
from hydra.utils import instantiate
from omegaconf import DictConfig

from rewardlab.cli.axes import read_axes
from rewardlab.cli.callbacks import JobCallbacks
from rewardlab.cli.config import command_of, resolved
from rewardlab.cli.extensions import custom_search_space
from rewardlab.cli.invocation import Invocation
from rewardlab.cli.overrides import Command, key_of, quoted, refuse_unused
from rewardlab.cli.points import Points
from rewardlab.cli.run_options import options_of
from rewardlab.cli.tasks import conclude, run_jobs
from rewardlab.core.errors import InputError
from rewardlab.sweeps.grids import check_axis, grid, label_of
from rewardlab.sweeps.tuning import Tuning

_SEARCH_KEYS = ("warmup_steps", "check_best", "check_seeds", "sound_only")
_TUNING_KEYS = ("objective", "direction", *_SEARCH_KEYS, "storage", "study_name")
"""The sweeper's options that go to `Tuning` as they are."""
_SEARCH_OPTIONS = tuple(f"hydra.sweeper.{key}" for key in ("sampler", "pruner", *_SEARCH_KEYS))
_SEARCH_ONLY = ("trials", "hydra/sweeper/", *_SEARCH_OPTIONS)
_HYDRA_GROUPS = ("hydra/launcher", "hydra/sweeper", "hydra/sweeper/sampler", "hydra/sweeper/pruner")


class Multirun:
    def __init__(self, context: HydraContext, config: DictConfig, arguments: Sequence[str]) -> None:
        loader = context.config_loader
        self.config, self.sweeper = config, config.hydra.sweeper
        self.command = command_of(resolved(config, {}))
        if self.command.task in ("play", "repair", "report", "compare"):
            raise InputError(f"-m has no effect with task={self.command.task}. It is for train and audit.")
        self.typed = [key_of(argument) for argument in arguments]
        refuse_unused(self.command, self.typed)
        self.axes = read_axes(arguments, self.sweeper.params or {}, config, loader)
        self.options = options_of(self.command, config.hydra, self.sweeper.n_jobs)
        if config.hydra.callbacks:
            self.options = self.options.replace(observer=JobCallbacks(context, config, self.options.out))
        self.points = Points(loader, config, self.axes.fixed)
        for key in self.axes.swept:
            if key.split(".")[0] in (*Command.model_fields, "experiment"):
                raise InputError(f"{key} cannot be swept: it belongs to the whole command.")

    def run(self) -> None:
        if self.command.task == "train" and (self.axes.intervals() or self.sweeper.custom_search_space):
            self._search()
        else:
            self._grid()

    def _grid(self) -> None:
        intervals = self.axes.intervals()  # in an audit
        points = grid({key: self.axes.values(key) for key in self.axes.swept if key not in intervals})
        for key in Invocation.current().overrides():
            if key.startswith(_SEARCH_ONLY):
                raise InputError(
                    f"{key} has no effect here: lists alone make a full grid ({len(points)} cells). "
                    "An axis such as agent.gamma=interval(0.9,1) makes a search."
                )
        labels = [{key: label_of(value) for key, value in point.items()} for point in points]
        tuning = self._tuning()
        jobs = [
            (label, tuning.directed(self.points.job(point)))
            for label, point in zip(labels, points, strict=True)
        ]
        if intervals:
            from rewardlab.auditing.tasks import audit_intervals

            audit_intervals(jobs, intervals, self.options)
        else:
            run_jobs(self.command, jobs, tuning, self.options, self.sweeper.max_failure_rate)

    def _search(self) -> None:
        from hydra_plugins.hydra_optuna_sweeper._impl import create_optuna_distribution_from_override
        from optuna.distributions import CategoricalDistribution

        from rewardlab.conduct import run_search

        space, choices = {}, {}
        for key, override in self.axes.swept.items():
            space[key] = create_optuna_distribution_from_override(override)
            if isinstance(space[key], CategoricalDistribution):
                check_axis(key, values := self.axes.values(key))
                choices[key] = {label_of(value): value for value in values}
                space[key] = CategoricalDistribution(list(choices[key]))

        def point(params: Mapping[str, Any]) -> dict[str, Any]:
            return {key: choices[key][value] if key in choices else value for key, value in params.items()}

        def describe(params: Mapping[str, Any]) -> str:
            dropped = ["-m", "--multirun", "out", "trials", "seed", "seeds", "hydra", *_HYDRA_GROUPS, *space]
            inherited = [text.lstrip("+") for text in self.axes.fixed if key_of(text) not in self.typed]
            chosen = [f"{key}={_as_override(value)}" for key, value in point(params).items()]
            below = [text.lstrip("+") for text in self.axes.fixed if key_of(text).partition(".")[0] in space]
            return Invocation.current().command([*dropped, *params], [*inherited, *below, *chosen])

        tuning = self._tuning(**self._search_settings())
        results = run_search(
            lambda params: self.points.job(point(params)), space, tuning, self.options, describe
        )
        conclude(results, self.options, self.sweeper.max_failure_rate)

    def _search_settings(self) -> dict[str, Any]:
        sweeper = self.sweeper
        if sweeper.sampler._target_.endswith("GridSampler"):
            raise InputError(
                "hydra/sweeper/sampler=grid cannot search an interval. Lists alone make a full grid."
            )
        settings = {
            "n_trials": self.command.trials if "trials" in self.typed else sweeper.n_trials,
            "sampler": instantiate(sweeper.sampler, _partial_=True),
            "sampler_seed": sweeper.sampler.get("seed") or 0,
            "pruner": instantiate(sweeper.pruner),
        }
        if sweeper.custom_search_space:
            suggest = custom_search_space(sweeper.custom_search_space)
            settings["custom_search_space"] = partial(suggest, self.config)
        return settings

    def _tuning(self, **settings: Any) -> Tuning:
        given = {key: self.sweeper[key] for key in _TUNING_KEYS if self.sweeper[key] is not None}
        return Tuning(**given, **settings)


def _as_override(value: Any) -> str:
    if isinstance(value, str):
        return value if value.isidentifier() else quoted(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_as_override(item)}" for key, item in value.items()) + "}"
    return "[" + ",".join(map(_as_override, value)) + "]" if isinstance(value, list) else json.dumps(value)
