"""Where W&B runs go: by the `wandb.*` overrides, and then by W&B's own settings."""

import configparser
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import Field

from rewardlab.core.errors import InputError
from rewardlab.core.settings import Settings
from rewardlab.tracking import writer_process

_KEYS = ("mode", "project", "entity", "base_url")
_PROJECT = r"^[^/\\#?%:]{1,128}$"
_MODE_ALIASES = {"dryrun": "offline", "run": "online", "shared": "online"}


@dataclass(frozen=True)
class Destination:
    mode: str
    project: str
    entity: str | None
    base_url: str | None
    """None for W&B's own cloud."""

    def environment(self) -> dict[str, str]:
        """For a process in which W&B runs."""
        given = {"WANDB_MODE": self.mode, "WANDB_PROJECT": self.project, "WANDB_BASE_URL": self.base_url}
        return dict(os.environ) | {name: value for name, value in given.items() if value is not None}


class _Found(NamedTuple):
    value: str
    source: str
    """The setting as the user wrote it, for messages."""


class Wandb(Settings):
    """What is None is left to W&B's own settings."""

    section: ClassVar[str] = "wandb."

    mode: Literal["offline", "online", "disabled"] | None = None
    project: Annotated[str, Field(pattern=_PROJECT)] | None = None
    entity: str | None = None

    def destination(self) -> Destination:
        found = self._find()
        values = {key: setting.value for key, setting in found.items()}
        mode, project = values.get("mode") or "offline", values.get("project") or "rewardlab"
        mode = _MODE_ALIASES.get(mode, mode)
        if mode not in ("offline", "online", "disabled"):
            raise InputError(f"{found['mode'].source} is not allowed: use offline, online or disabled.")
        if mode != "disabled" and not re.match(_PROJECT, project):
            raise InputError(
                f"{found['project'].source} is not allowed: use up to 128 characters, and none of /\\#?%:."
            )
        base_url = values.get("base_url")
        return Destination(mode, project, values.get("entity") or None, base_url and base_url.rstrip("/"))

    def check(self) -> None:
        """Refuse bad settings, and `online` without a key. Never prompts, and sends nothing."""
        destination = self.destination()
        if destination.mode != "online":
            return
        login = subprocess.run(writer_process.COMMAND, env=destination.environment(), capture_output=True)
        if login.returncode:
            complaint = login.stdout.decode(errors="replace").rstrip(".")
            raise InputError(
                f"Logging to W&B ({self._find()['mode'].source}) "
                f"{f'cannot log in: {complaint}' if complaint else 'needs a key'}. "
                "Run `wandb login`, set WANDB_API_KEY, or use wandb.mode=offline."
            )

    def _find(self) -> dict[str, _Found]:
        given = {key: _Found(value, f"wandb.{key}={value}") for key, value in self if value is not None}
        return given if self.mode == "disabled" else _wandb_settings() | given


def _wandb_settings() -> dict[str, _Found]:
    """The global file, then the working folder's, then the environment; the last one wins.

    W&B tells its settings only through `wandb.setup`, which takes a second, starts a service and fixes
    them for the user's own runs too. A test holds this function to its answers.
    """
    found = {}
    workspace = ".wandb" if Path(".wandb").exists() else "wandb"
    for folder in (os.environ.get("WANDB_CONFIG_DIR") or "~/.config/wandb", workspace):
        # Unlike Path's, this expanduser allows for an account that has no home.
        path, parser = Path(os.path.expanduser(folder), "settings"), configparser.ConfigParser()  # noqa: PTH111
        try:
            parser.read(path)
            for key in _KEYS:
                if (value := parser.get("default", key, fallback=None)) is not None:
                    found[key] = _Found(value, f"{key} = {value} in {path}")
        except (configparser.Error, UnicodeError):  # their text may quote a key
            raise InputError(
                f"W&B's {path} cannot be read. It should be plain text with no byte-order mark: "
                "a line `[default]`, then one line `key = value` for each setting."
            ) from None
    for key in _KEYS:
        if (name := f"WANDB_{key.upper()}") in os.environ:
            found[key] = _Found(os.environ[name], f"{name}={os.environ[name]}")
    return found
