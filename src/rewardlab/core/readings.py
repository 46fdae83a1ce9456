"""The files and environment variables that the user's code has read, by which a folder notices a change."""

import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from types import FrameType
from typing import TypedDict

from rewardlab.core import inputs
from rewardlab.core.digests import digest, file_digest
from rewardlab.core.secrets import hide_in_urls, is_secret_file, is_secret_variable

FILE, VARIABLE = "the file ", "the variable "
"""How an input's name begins."""
SHORT = 4
"""So few digits of a digest give away no secret that has a harmless name."""
_SMALL_FILE = 4096
_OF_SYSTEM = ("/proc", "/sys", "/dev", "/run", "/etc", "/lib", "/var/cache", "/usr/lib", "/usr/share")
_OF_MACHINE = re.compile(
    r"HOME|USER|USERNAME|USERPROFILE|LOGNAME|HOSTNAME|PWD|PATH|SHELL|TERM|COLUMNS|LINES|LANG|TMP|TEMP|TMPDIR"
    r"|DISPLAY|MUJOCO_GL|VIRTUAL_ENV|.*_NUM_THREADS|PYTHON.*|(LC|LD|XDG|SDL|SSH|CUDA|SLURM|PBS|RAY|WANDB)_.*"
)
"""Variables that say where a run takes place."""
_BETWEEN = ("os", os.path.__name__, "collections.abc", inputs.__name__, __name__)
"""The modules through which a reading comes here."""
_open: list["Readings"] = []


class Input(TypedDict):
    digest: str
    readers: list[str]
    """Each as `module:name` of the class or function that rewardlab called, or as `module:<module>`."""


@dataclass
class Readings:
    inputs: dict[str, Input] = field(default_factory=dict)
    outputs: set[str] = field(default_factory=set)
    """What the code has written. That is no input, even if it reads it too."""

    def add(self, other: "Readings") -> None:
        """An input keeps its first digest."""
        self.outputs |= other.outputs
        for name, new in other.inputs.items():
            old = self.inputs.get(name, new)
            self.inputs[name] = Input(
                digest=old["digest"], readers=sorted({*old["readers"], *new["readers"]})
            )
        self.inputs = {name: own for name, own in self.inputs.items() if name not in self.outputs}

    def settled(self) -> "Readings":
        """A copy in which whatever has changed since is an output, as of a simulator's own process."""
        known = dict(self.inputs)
        outputs = self.outputs | set(changed(known))
        return Readings({name: own for name, own in known.items() if name not in outputs}, outputs)

    def hear(self, kind: str, name: str, is_written: bool) -> None:
        is_variable = kind == inputs.VARIABLE
        if (reader := _reader(is_variable)) is None:
            return
        if (own := _variable_name(name) if is_variable else _file_name(name, Path.cwd())) is None:
            return
        if is_written:
            self.outputs.add(own)
        elif own not in self.inputs:
            self.inputs[own] = Input(digest=_digest_now(own), readers=[reader])
        elif reader not in self.inputs[own]["readers"]:
            self.inputs[own]["readers"].append(reader)


@contextmanager
def readings_kept() -> Iterator[Readings]:
    _open.append(readings := Readings())
    try:
        with inputs.listening(readings.hear):
            yield readings
    finally:
        _open[:] = [each for each in _open if each is not readings]


def readings_so_far() -> Readings:
    """In this process, since the outermost `readings_kept` began. They include those of imports."""
    return _open[0].settled()


def changed(known: dict[str, Input]) -> list[str]:
    """The names of those that are no longer as they were read."""
    return [name for name, own in known.items() if _digest_now(name) != own["digest"]]


def _digest_now(name: str) -> str:
    if name.startswith(VARIABLE):
        value = os.environ.get(name.removeprefix(VARIABLE))
        return "unset" if value is None else digest(hide_in_urls(value).replace(str(Path.cwd()), "."))[:SHORT]
    for root in _roots(Path.cwd()):
        with suppress(OSError, ValueError, RuntimeError):
            path = root / Path(name.removeprefix(FILE)).expanduser()
            if path.is_file():
                status = path.stat()
                return _file_digest(path, status.st_size, status.st_ctime_ns)
    return "missing"


@lru_cache(maxsize=4096)
def _file_digest(path: Path, size: int, changed_at: int) -> str:
    return (file_digest(path) or "unreadable")[: SHORT if size < _SMALL_FILE else None]


def _variable_name(name: str) -> str | None:
    return None if is_secret_variable(name) or _OF_MACHINE.fullmatch(name) else VARIABLE + name


@lru_cache(maxsize=4096)
def _file_name(opened: str, current: Path) -> str | None:
    """Relative to the project where it can be, so that the project may move. None for a library's file."""
    path = Path(os.path.normpath(current / opened))
    if _is_installed(str(path)) or "__pycache__" in path.parts or is_secret_file(path.name):
        return None
    if opened in sys.path or os.path.isdir(path):  # noqa: PTH112 - this one never raises
        return None
    if not Path(opened).is_absolute():
        return FILE + os.path.normpath(opened)
    if root := next((root for root in _roots(current) if root.name and path.is_relative_to(root)), None):
        return FILE + path.relative_to(root).as_posix()
    with suppress(RuntimeError):  # there is no home
        if (home := Path.home()).name and path.is_relative_to(home):
            inner = path.relative_to(home).as_posix()
            return None if inner.startswith((".", "Library/", "AppData/")) else f"{FILE}~/{inner}"
    return None if any(map(path.is_relative_to, _OF_SYSTEM)) else FILE + str(path)


def _roots(current: Path) -> Iterable[Path]:
    """The current folder, and those from which the user's modules are imported."""
    return (Path(current, entry) for entry in ("", *sys.path) if not _is_installed(entry))


@cache
def _is_installed(path: str) -> bool:
    is_in_package = bool({"site-packages", "dist-packages"} & {*Path(path).parts})
    return is_in_package or Path(path).is_relative_to(sysconfig.get_path("stdlib"))


def _reader(is_variable: bool) -> str | None:
    """The user's code on whose behalf something is being read, if there is any."""
    frame: FrameType | None = sys._getframe()
    reader = None
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module in _BETWEEN:
            pass
        elif module.partition(".")[0] == "rewardlab":  # callbacks and samplers change no result
            return None if module.startswith(("rewardlab.cli.", "rewardlab.sweeps.")) else reader
        elif _is_users(frame):
            reader = f"{module}:{frame.f_code.co_qualname.partition('.')[0]}"
        elif not reader and (is_variable or frame.f_code.co_name == "<module>"):
            return None  # a library is minding its own settings
        frame = frame.f_back
    return None


def _is_users(frame: FrameType) -> bool:
    """An environment's own methods are, even if it is installed."""
    module, file = str(frame.f_globals.get("__name__")), frame.f_globals.get("__file__")
    if module == "__main__" or (file and not _is_installed(file)):
        return True
    gymnasium = sys.modules.get("gymnasium")
    if module.startswith("gymnasium.") or frame.f_code.co_varnames[:1] != ("self",):
        return False
    return issubclass(type(frame.f_locals.get("self")), getattr(gymnasium, "Env", ()))
