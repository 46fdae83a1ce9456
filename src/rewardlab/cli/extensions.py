"""What a command asks of Hydra itself: another sweeper, callbacks, a custom search space."""

import argparse
import inspect
import pkgutil
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from rewardlab.cli.overrides import key_of, quoted, unwrapped
from rewardlab.core.errors import InputError

# What Hydra may call on any config's behalf. Users' own environments and agents do not go this way.
_WHITELIST = ("rewardlab.*", "hydra_plugins.*", "optuna.*", "logging.*")


def preview(arguments: Sequence[str]) -> DictConfig | None:
    """The config as Hydra is about to compose it, or None if the command cannot extend Hydra."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd")
    parser.add_argument("--config-name", "-cn", default="config")
    parser.add_argument("--cfg", "-c")  # or it would pass for one of the above, cut short
    flags, others = parser.parse_known_args(arguments)
    texts = [text for text in others if re.match(r"~|[^-].*=", text)]
    extending = r"hydra[./](callbacks|searchpath|sweeper$|sweeper\.custom_search_space)"
    if not flags.config_dir and not any(re.match(extending, key_of(text)) for text in texts):
        return None
    parsed = dict(zip(texts, OverridesParser.create().parse_overrides(texts), strict=True))
    fixed = [text for text, override in parsed.items() if not override.is_sweep_override()]
    folder = Path(flags.config_dir or ".").absolute()
    if flags.config_dir:
        if not folder.is_dir():
            raise InputError(f"--config-dir {flags.config_dir} is not a folder.")
        # The compose API has no such flag, and looks for the primary config in one place only.
        given = [
            unwrapped(item.value()) for text, item in parsed.items() if key_of(text) == "hydra.searchpath"
        ]
        paths = ["pkg://rewardlab.conf", f"file://{folder}", *(path for paths in given for path in paths)]
        fixed.append(f"hydra.searchpath=[{','.join(map(quoted, paths))}]")
    with (
        hydra.initialize_config_module("rewardlab.conf")
        if Path(flags.config_name).stem == "config"
        else hydra.initialize_config_dir(str(folder))
    ):
        return hydra.compose(flags.config_name, fixed, return_hydra_config=True)


def whitelist(config: DictConfig | None) -> list[str]:
    """Hydra may also call the config's callbacks and its custom search space, and nothing else of theirs."""
    if config is None:
        return list(_WHITELIST)
    targets: dict[str, Any] = {}
    for name, callback in config.hydra.callbacks.items():
        key, target = f"hydra.callbacks.{name}._target_", str(callback.get("_target_"))
        targets[target] = kind = _imported(key, target)
        if not (isinstance(kind, type) and issubclass(kind, Callback)):
            raise InputError(f"{key}={target} is not a subclass of hydra.experimental.callback.Callback.")
    if target := config.hydra.sweeper.get("custom_search_space"):
        targets[target] = custom_search_space(target)
    # Hydra checks the name given, and that under which it was defined.
    return [*_WHITELIST, *targets, *(f"{code.__module__}.{code.__qualname__}" for code in targets.values())]


def custom_search_space(target: str) -> Callable[..., None]:
    key = "hydra.sweeper.custom_search_space"
    if not inspect.isroutine(function := _imported(key, target)):
        raise InputError(f"{key}={target} must name a function of (config, trial).")
    return function


def _imported(key: str, target: str) -> Any:
    try:
        return pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{key}={target} cannot be imported: {error}") from None
