"""Digests of code and data, by which a resumed run notices that they have changed."""

import ast
import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_BASIC = {*sys.stdlib_module_names, "rewardlab", "gymnasium", "numpy", "pandas", "pydantic", "torch"}
"""What everything builds on, and whose source is left out."""
_MOST_DEPTH = 40
ASSIGNED = ", in the value of "
"""Part of the name of a digest, if it is of a value that the code itself may change."""


def digest(value: Any) -> str:
    """Of any value. Code counts by what it does, and not by its comments, layout or place on the disk."""
    return _digest(value, {})


def named_digests(name: str, value: Any) -> dict[str, str]:
    """Its digest, and one for each class attribute or global that is left out since code may assign it."""
    met: dict[int, Any] = {}
    digests = {name: _digest(value, met)}
    for code in met.values():
        if isinstance(code, type | FunctionType) and not _module_of(code):
            for own, held in _assigned(code).items():
                if held is not None:  # a cache that is not yet filled
                    digests[f"{name}{ASSIGNED}{own},"] = digest(held)
    return digests


def _assigned(code: type | FunctionType) -> dict[str, Any]:
    if isinstance(code, type):
        return {
            f"{code.__name__}.{name}": vars(code)[name] for name in sorted(_written(code) & {*vars(code)})
        }
    names = sorted(_names(code, "STORE_GLOBAL") & _names(code, "LOAD_GLOBAL"))
    return {name: code.__globals__[name] for name in names if name in code.__globals__}


def _module_of(code: type | FunctionType) -> ModuleType | None:
    """If its source stands for the code. None for that of a notebook, a script or a function."""
    module = sys.modules.get(code.__module__)
    return module if module is not None and _file(module) and "<" not in code.__qualname__ else None


def _written(kind: type) -> set[str]:
    return {name for member in vars(kind).values() for name in _names(member, "STORE_ATTR")}


def _digest(value: Any, met: dict[int, Any]) -> str:
    total = hashlib.sha256()
    for part in _parts(value, met, _MOST_DEPTH):
        total.update(part if isinstance(part, bytes) else part.encode(errors="replace") + b"\0")
    return total.hexdigest()[:16]


def _parts(value: Any, met: dict[int, Any], depth: int) -> Iterator[str | bytes]:
    def inside(*values: Any) -> Iterator[str | bytes]:
        for inner in values:
            yield from _parts(inner, met, depth - 1)

    if isinstance(value, str | bytes | int | float | complex | None | np.generic | range):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield from inside(value.shape, value.dtype.str)
        yield from inside(*value.flat) if value.dtype.hasobject else [value.tobytes()]
    elif not depth or id(value) in met:
        yield "…"
    elif isinstance(value, list | tuple | Mapping | set | frozenset):
        yield f"{type(value).__name__} of {len(value)}"
        if isinstance(value, set | frozenset):
            yield from sorted(map(digest, value))
        else:
            yield from inside(*(value.items() if isinstance(value, Mapping) else value))
    else:
        met[id(value)] = value
        yield from inside(*_contents(value))


def _contents(value: Any) -> list[Any]:
    if isinstance(value, ModuleType):
        return [value.__name__, *_sources(value)]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, type | FunctionType):
        if module := _module_of(value):
            return [value.__qualname__, module, *getattr(value, "__bases__", ())]
        return _class(value) if isinstance(value, type) else _function(value)
    if isinstance(value, MethodType | staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if type(value).__module__.startswith(("numpy.random", "random", "_random", "logging")):
        return []
    if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
        return [value.py_func]
    with suppress(Exception):  # as pickle would take it apart; a file or a lock has no contents to compare
        if not isinstance(reduced := value.__reduce_ex__(4), str):
            return [type(value), reduced[1:3], *(list(items) for items in reduced[3:5] if items)]
    return [type(value).__qualname__, getattr(value, "__name__", "")]


def _class(kind: type) -> list[Any]:
    """One from a notebook, a script or a function, which no module stands for."""
    if kind.__module__ == "builtins":
        return [kind.__qualname__]
    written = _written(kind)
    skipped = ("__doc__", "__module__", "__firstlineno__", "__slotnames__", "__dict__", "__weakref__")
    members = {
        name: member
        for name, member in sorted(vars(kind).items())
        if name not in (*skipped, *written)
        and (not name.startswith(("__", "_abc")) or isinstance(member, FunctionType))
    }
    return [members, *kind.__bases__]


def _function(function: FunctionType) -> list[Any]:
    code, read = function.__code__, _names(function, "LOAD_GLOBAL") - _names(function, "STORE_GLOBAL")
    used = {name: function.__globals__[name] for name in sorted(read) if name in function.__globals__}
    closure = [cell.cell_contents for cell in function.__closure__ or () if cell != type(cell)()]
    constants = [None if constant is function.__doc__ else constant for constant in code.co_consts]
    defaults = function.__defaults__, function.__kwdefaults__
    return [code.co_code, code.co_names, constants, *defaults, closure, used]


def _names(function: Any, operation: str) -> set[str]:
    steps = (step for code in nested_code(function) for step in dis.get_instructions(code))
    return {step.argval for step in steps if step.opname == operation}


def nested_code(function: Any) -> Iterator[CodeType]:
    """A function's code, then that of its inner functions. Nothing for other values."""
    if isinstance(code := getattr(function, "__code__", function), CodeType):
        yield code
        for constant in code.co_consts:
            yield from nested_code(constant)


def _file(module: ModuleType) -> Path | None:
    """Not for the running script, whose other lines are free to change."""
    name = vars(module).get("__file__") if module.__name__ != "__main__" else None
    return Path(name) if name else None


def _sources(module: ModuleType) -> Iterator[str]:
    """Digests of its source, and of the user's files that it imports anywhere, directly or not."""
    if not (file := _file(module)) or file.suffix != ".py" or module.__name__.split(".")[0] in _BASIC:
        return
    roots, files = [root for entry in sys.path if _is_users(root := Path(entry).absolute())], [file]
    for file in files:
        source, imports = _parsed(file.read_bytes())
        yield source
        for level, name in imports if "site-packages" not in file.parts else ():
            for root in [file.parents[level - 1]] if level else roots:
                stem = root.joinpath(*name.split("."))
                found = (path for path in (Path(f"{stem}.py"), stem / "__init__.py") if path.is_file())
                files += [path for path in found if path not in files]


@cache
def _is_users(root: Path) -> bool:
    """Whether a folder of the import path holds no installed libraries."""
    return not root.is_relative_to(sysconfig.get_path("stdlib")) and not any(root.glob("*.dist-info"))


@lru_cache(maxsize=256)
def _parsed(source: bytes) -> tuple[str, tuple[tuple[int, str], ...]]:
    """A digest without comments and docstrings, and the levels and names of the imports."""
    tree, imports = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
        elif isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            below = (f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names)
            imports += [(node.level, name) for name in (node.module or "", *below)]
    own = ((level, name) for level, name in imports if level or name.split(".")[0] not in _BASIC)
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest(), tuple(own)


def file_digest(value: Any) -> str | None:
    """Of the file that a value names, if it names one."""
    with suppress(OSError, ValueError):
        if isinstance(value, str | Path) and (path := Path(value).expanduser()).is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return None
