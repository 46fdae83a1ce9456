"""What -m sweeps: the command line's axes, the experiment's, or else the environment's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig

from rewardlab.cli.overrides import for_hydra, key_of, unwrapped
from rewardlab.core.notes import note
from rewardlab.envs.base import Env
from rewardlab.sweeps.grids import MAX_CELLS


@dataclass
class Axes:
    swept: dict[str, Override]
    fixed: list[str]
    """The other overrides, in Hydra's form."""

    def values(self, key: str) -> list[Any]:
        return [unwrapped(value) for value in islice(self.swept[key].sweep_iterator(), MAX_CELLS + 1)]

    def intervals(self) -> dict[str, tuple[float, float]]:
        sweeps: dict[str, Any] = {
            key: own.value() for key, own in self.swept.items() if own.is_interval_sweep()
        }
        return {key: (sweep.start, sweep.end) for key, sweep in sweeps.items()}


def read_axes(
    arguments: Sequence[str], params: Mapping[str, Any], config: DictConfig, loader: ConfigLoader
) -> Axes:
    """An override on the command line replaces the experiment's axis of the same key."""
    texts = {key_of(text): text for text in [for_hydra(f"{key}={value}") for key, value in params.items()]}
    given = {key_of(argument): argument for argument in arguments}
    for key in list(texts):
        if key in ("bonus", "state_range") and any(other.startswith(f"{key}.") for other in given):
            del texts[key]
        elif key.startswith("agent.") and "agent" in given and key.split(".")[1] not in config.agent:
            note(f"Leaving out the experiment's {key}: agent={config.agent.name} has no such option.")
            del texts[key]
    axes = _parse(texts | given, loader)
    if axes.swept or params:
        return axes

    offered = config.env_axes if Env.class_of(config.env).sweeps_own_axes(config.env) else {}
    own = {key: text for key, text in offered.items() if config.get(key) is None}
    shown = " × ".join(f"{key}={text}" for key, text in own.items())
    sweeping = f"No axes given, so sweeping the environment's own: {shown}"
    note(sweeping if own else "Nothing to sweep: one cell.")
    return _parse({key: for_hydra(f"{key}={text}") for key, text in own.items()} | given, loader)


def _parse(texts: Mapping[str, str], loader: ConfigLoader) -> Axes:
    overrides = OverridesParser.create(loader).parse_overrides(list(texts.values()))
    parsed = zip(texts, overrides, strict=True)
    swept = {key: override for key, override in parsed if override.is_sweep_override()}
    return Axes(swept, [text for key, text in texts.items() if key not in swept])
