"""How Hydra reads YAML files: a byte-order mark is allowed, and an error names the file."""

import io
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path

import yaml
from hydra._internal.core_plugins import file_config_source, importlib_resources_config_source
from hydra._internal.sources_registry import SourcesRegistry
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf

from rewardlab.cli.overrides import GROUPS
from rewardlab.core.errors import InputError

MAX_DEPTH = 32
"""OmegaConf copies and merges by recursion, which overflows the stack at two or three times this."""


# Hydra refuses a second source for a scheme unless it has the first one's name.
class FileConfigSource(file_config_source.FileConfigSource):
    def load_config(self, config_path: str) -> ConfigResult:
        return _load(self, Path(self.path), config_path) or super().load_config(config_path)


class ImportlibResourcesConfigSource(importlib_resources_config_source.ImportlibResourcesConfigSource):
    def load_config(self, config_path: str) -> ConfigResult:
        return _load(self, resources.files(self.path), config_path) or super().load_config(config_path)


def register_sources() -> None:
    """In place of Hydra's own, for folders and for packages."""
    for source in (FileConfigSource, ImportlibResourcesConfigSource):
        SourcesRegistry.instance().types[source.scheme()] = source


def refuse_shadowed_files(folder: Path) -> None:
    """Hydra would silently take the packaged file and not the user's."""
    packaged = resources.files("rewardlab.conf")
    for file in (file for group in GROUPS for file in folder.glob(f"{group}/*.yaml")):
        twin = packaged / file.parent.name / file.name
        if twin.is_file() and twin.read_bytes() != file.read_bytes():
            raise InputError(f"{file} has the name of a packaged config, and would be ignored. Rename it.")


def _load(source: ConfigSource, root: Traversable, config_path: str) -> ConfigResult | None:
    """None if there is no such file."""
    file = root / source._normalize_file_name(config_path)
    if not file.is_file():
        return None
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    try:
        header = source._get_header_dict(text)
    except ValueError as error:
        raise InputError(f"{file}: {error}. Write it as in `# @package _global_`.") from None
    stream = io.StringIO(text)
    stream.name = str(file)  # for the place of a syntax error
    _check_shape(stream)
    stream.seek(0)
    return ConfigResult(source.provider, f"{source.scheme()}://{source.path}", OmegaConf.load(stream), header)


def _check_shape(stream: io.StringIO) -> None:
    """A mapping, not too deep. From the parser's events, since building the values would recurse."""
    events = yaml.parse(stream, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    anchors: list[str | None] = []  # of the open collections
    deepest = [0]  # the level reached within the file, and within each of those
    heights: dict[str | None, int] = {}  # by anchor
    for event in events:
        is_value = isinstance(event, yaml.ScalarEvent) and event.value != ""
        if not anchors and (is_value or isinstance(event, yaml.SequenceStartEvent)):
            raise InputError(f"{stream.name} is not a config. Write it as lines of `key: value`.")
        if isinstance(event, yaml.CollectionStartEvent):
            anchors.append(event.anchor)
            deepest.append(len(anchors))
        elif isinstance(event, yaml.AliasEvent):
            deepest[-1] = max(deepest[-1], len(anchors) + heights.get(event.anchor, 0))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, level = anchors.pop(), deepest.pop()
            heights[anchor], deepest[-1] = level - len(anchors), max(deepest[-1], level)
        if deepest[-1] > MAX_DEPTH:
            raise InputError(
                f"{stream.name} is nested more than {MAX_DEPTH} levels deep. "
                "Check its brackets and indentation."
            )
