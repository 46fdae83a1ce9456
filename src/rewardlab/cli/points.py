"""From a point of a sweep to its job, fast enough for thousands of points."""

import copy
import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, reduce
from typing import Any

from hydra.core.config_loader import ConfigLoader
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import InterpolationResolutionError

from rewardlab.cli.config import job_of, resolved
from rewardlab.cli.overrides import GROUPS, quoted
from rewardlab.store.job import Job


class Points:
    """Composing a config takes a tenth of a second, and resolving it a hundredth.

    So it is composed once for each choice of groups, and resolved once for all points that differ only
    in plain values which no interpolation reads.
    """

    def __init__(self, loader: ConfigLoader, config: DictConfig, fixed: Sequence[str]) -> None:
        self.loader, self.config, self.fixed = loader, config, fixed
        self._composed = cache(self._compose)
        self._resolved: dict[str, dict[str, Any]] = {}
        self._read = set(GROUPS)

    def job(self, point: Mapping[str, Any]) -> Job:
        free = [key for key, value in point.items() if key not in self._read and _is_plain(key, value)]
        shared = repr([key if key in free else (key, value) for key, value in point.items()])
        if shared not in self._resolved:
            config, choices = self._config(point)
            values = resolved(config, choices)
            if read := [key for key in free if _is_read(config, key)]:
                self._read.update(read)
                return job_of(values)
            self._resolved[shared] = values
        values = self._resolved[shared]
        for key in free:
            values = _with(values, key.split("."), point[key])
        return job_of(values)

    def _config(self, point: Mapping[str, Any]) -> tuple[DictConfig, dict[str, Any]]:
        groups = tuple(f"{key}={quoted(str(value))}" for key, value in point.items() if key in GROUPS)
        config, choices = copy.deepcopy(self._composed(groups))
        for key, value in point.items():
            if key not in GROUPS:
                OmegaConf.update(config, key, value, force_add=True)
        return config, choices

    def _compose(self, choices: tuple[str, ...]) -> tuple[DictConfig, dict[str, Any]]:
        config = self.loader.load_sweep_config(self.config, [*self.fixed, *choices])
        chosen = {group: config.hydra.runtime.choices.get(group) for group in GROUPS}
        with open_dict(config):
            del config["hydra"]
        return config, chosen


def _is_plain(key: str, value: Any) -> bool:
    """Whether OmegaConf would do no more than put the value in nested dictionaries."""
    is_literal = not isinstance(value, dict | list) and "${" not in str(value)
    return is_literal and all(name.isidentifier() for name in key.split("."))


def _is_read(config: DictConfig, key: str) -> bool:
    """Whether some interpolation fails once the key cannot be read."""
    paths, broken = list(_interpolations(OmegaConf.to_container(config))), copy.deepcopy(config)
    OmegaConf.update(broken, key, "${no_such_key}")
    try:
        for path in paths:
            if OmegaConf.is_config(value := reduce(operator.getitem, path, broken)):
                OmegaConf.to_container(value, resolve=True)
    except InterpolationResolutionError:
        return True
    return False


def _interpolations(node: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    if isinstance(node, dict | list):
        for name, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _interpolations(child, (*path, name))
    elif isinstance(node, str) and "${" in node:
        yield path


def _with(node: Any, path: Sequence[str], value: Any) -> Any:
    return node | {path[0]: _with(node[path[0]], path[1:], value)} if path else value
