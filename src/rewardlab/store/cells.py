"""The cells that a folder holds, and which of them a command asks for again.

A cell is known by its config and the digests of its code and data, and not by its place in a sweep.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, NamedTuple

from rewardlab.core.digests import ASSIGNED
from rewardlab.core.secrets import without_secrets
from rewardlab.core.settings import may_be_output
from rewardlab.envs.settings import LATEST_VERSION
from rewardlab.store import migrations
from rewardlab.store.job import Job

GROWING = ("seed", "seeds", "episodes", "design", "direction")
"""The keys of a config on which a seed's training does not depend."""
Config = Mapping[str, Any]
Form = Literal["saved", "today", "first"]
"""Configs are compared as they are saved, which is fast; then with today's defaults; then as in format 1."""


@dataclass
class StoredCell:
    """A cell as run.json has it."""

    number: int
    """Its folder under jobs/."""
    swept: dict[str, Any]
    config: dict[str, Any]
    """As it was last asked for."""
    digests: dict[str, str]
    default_episodes: int | None = None
    """What `episodes=null` stands for."""
    is_asked: bool = True
    """Whether the folder's last command asked for it."""
    has_first_digests: bool = False
    """Whether its digests are of format 1."""

    def values_on(self, axes: Sequence[str]) -> dict[str, Any]:
        """Where an axis is not one of its own, its config gives the value."""
        return {key: self.swept[key] if key in self.swept else _setting(self.config, key) for key in axes}

    def place_on(self, axes: Sequence[str]) -> tuple[Hashable, ...]:
        return tuple(map(_as_number_or_text, self.values_on(axes).values()))


class AskedCell(NamedTuple):
    job: Job
    cell: StoredCell


class ChangedSetting(NamedTuple):
    path: str
    old: Any
    new: Any

    def __str__(self) -> str:
        return f"its {self.path} is {self.old}, not {self.new}"


class Matching:
    """Pairs a command's cells with those that a folder holds."""

    def __init__(self, stored: Sequence[StoredCell], asked: Sequence[AskedCell], axes: Sequence[str]) -> None:
        self.stored, self.asked, self.axes = stored, asked, axes
        self.ignored = [key for key in GROWING if key not in axes or key in ("design", "direction")]
        self.pairs: dict[int, StoredCell] = {}
        """By the asked cell's position."""
        self.others = list(stored)
        """The stored cells that are not asked for."""
        self._job_of_kind = {_kinds(cell.config): job for job, cell in asked}
        self._keys: dict[tuple[Form, int], Hashable] = {}
        forms: list[Form] = ["saved", "today"]
        forms += ["first"] if any(old.has_first_digests for old in stored) else []
        for places, form in product((axes, ()), forms):  # equal configs go by their labels
            if self.others and len(self.pairs) < len(asked):
                self._pair(places, form)

    def _pair(self, axes: Sequence[str], form: Form) -> None:
        alike = defaultdict(list)
        for old in self.others:
            alike[old.place_on(axes), self._key(form, old)].append(old)
        for position, new in enumerate(self.asked):
            if position in self.pairs:
                continue
            candidates = alike[new.cell.place_on(axes), self._key(form, new.cell, new.job)]
            if same := next((old for old in candidates if not changed_digests(old, new)), None):
                self.pairs[position] = same
                candidates.remove(same)
        paired = {old.number for old in self.pairs.values()}
        self.others = [old for old in self.others if old.number not in paired]

    def _key(self, form: Form, cell: StoredCell, job: Job | None = None) -> Hashable:
        """Equal for cells that have no `config_difference`. An asked cell comes with its job."""
        if (form, id(cell)) not in self._keys:
            config: Config = cell.config
            if form != "saved" and job:
                config = _comparable(migrations.first_form(config, job) if form == "first" else config, job)
            elif form != "saved" and (alike := self._job_of_kind.get(_kinds(config))):
                config = _comparable(alike.filled(config), alike)
            own = {key: value for key, value in _given(config).items() if key not in self.ignored}
            self._keys[form, id(cell)] = _frozen(own | {part: _given(own[part]) for part in ("env", "agent")})
        return self._keys[form, id(cell)]

    def conflict(self) -> str | None:
        """In words, if the new cells are of another experiment than the stored ones."""
        by_place = {old.place_on(self.axes): old for old in self.others}
        by_env = {_frozen(old.config["env"]): old for old in self.stored}
        for position, new in enumerate(self.asked):
            old = by_place.get(new.cell.place_on(self.axes))
            if old and (found := cell_difference(old, new, self.ignored)):
                return found
            old = None if position in self.pairs else by_env.get(_frozen(new.cell.config["env"]))
            if old and (names := changed_digests(old, new, only_shared=True)):
                return _have_changed(names)
        return None if self.pairs else self._unswept_difference()

    def _unswept_difference(self) -> str | None:
        """With no cell in common, some stored cell must differ from a new one by the sweep alone."""
        swept = {*self.ignored, *(path for key in self.axes for path in _paths(key))}
        for first, *others in (self.stored, [cell for _, cell in self.asked]):
            for other in others:
                swept |= {found.path for found in differences(first.config, other.config)}
                swept |= {name for name, own in other.digests.items() if first.digests.get(name) != own}
        old, new = self.stored[0], self.asked[0]
        if found := config_difference(old.config, new.job, swept):
            return found
        return _have_changed([n for n in changed_digests(old, new, only_shared=True) if n not in swept])


def cell_difference(old: StoredCell, new: AskedCell, ignored: Collection[str] = ()) -> str | None:
    return config_difference(old.config, new.job, ignored) or _have_changed(changed_digests(old, new))


def changed_digests(old: StoredCell, new: AskedCell, only_shared: bool = False) -> list[str]:
    """Their names. A file or a value that has no stored digest is an output."""
    if old.has_first_digests:
        names = migrations.changed_code(old.digests, new.job)
        return [name for name in names if not only_shared or (old.digests[name] and name in new.cell.digests)]
    before, now = old.digests, new.cell.digests
    names = [name for name in before if name in now or ASSIGNED not in name]
    added = [name for name in now if name not in before and not may_be_output(name)]
    names += [name for name in added if name != LATEST_VERSION]  # release 0.2.0 did not record that one
    return [
        name
        for name in names
        if before.get(name) != now.get(name) and (not only_shared or (name in before and name in now))
    ]


def _have_changed(names: Sequence[str]) -> str | None:
    return f"{', and '.join(f'{name} has changed' for name in names)} since" if names else None


def config_difference(stored: Config, job: Job, ignored: Collection[str] = ()) -> str | None:
    """A setting that is newer than the stored config counts as if that had its default."""
    old, new = _comparable(job.filled(stored), job), job.to_config()
    prefixes = tuple(f"{path}." for path in ignored)

    def first(config: Config) -> ChangedSetting | None:
        found = differences(old, _comparable(config, job))
        return next((each for each in found if not f"{each.path}.".startswith(prefixes)), None)

    found = first(new)
    return str(found) if found and first(migrations.first_form(new, job)) else None


def differences(old: Any, new: Any, path: str = "") -> Iterator[ChangedSetting]:
    if old == new or repr(old) == repr(new):  # NaN is not equal to itself
        return
    if not (isinstance(old, dict) and isinstance(new, dict)):
        yield ChangedSetting(path, old, new)
        return
    for name in old | new:
        own = f"{path}.{name}".lstrip(".")
        is_argument = path.startswith(("env.", "agent."))  # one that is left out is not None
        if is_argument and (name in old) != (name in new):
            yield ChangedSetting(own, old.get(name, "not set"), new.get(name, "left out"))
        else:
            yield from differences(old.get(name), new.get(name), own)


def _comparable(config: Config, job: Job) -> Config:
    """Without secrets, the places of files (whose content has a digest), and our agents' stack sizes."""
    paths = {key: bool(config["env"].get(key)) for key in job.env.paths}
    stack = {"stack": None} if type(job.agent).__module__.startswith("rewardlab.") else {}
    return without_secrets({**config, "env": config["env"] | paths, "agent": config["agent"] | stack})


def _kinds(config: Config) -> tuple[str, str]:
    return config["env"].get("_target_"), config["agent"].get("_target_")


def _given(values: Config) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _frozen(node: Any) -> Hashable:
    if isinstance(node, dict):
        return frozenset((name, _frozen(value)) for name, value in node.items())
    if isinstance(node, list):
        return tuple(map(_frozen, node))
    return node if node == node else "NaN"


def _paths(axis: str) -> list[str]:
    """Where an axis may stand in a config. Some options of an environment or agent have keys of their own."""
    designed = ["env.bonus", "env.wrappers"] if axis == "design" else []
    return [axis, f"env.{axis}", f"agent.{axis}", *designed]


def _setting(config: Config, axis: str) -> Any:
    """As a swept value stands in results."""
    for path in _paths(axis):
        node: Any = config
        for name in path.split("."):
            node = node.get(name, ...) if isinstance(node, dict) else ...
        if isinstance(node, dict) and "name" in node:
            return node["name"]
        if node is not ...:
            return json.dumps(node) if isinstance(node, dict | list) else node
    return None


def _as_number_or_text(label: Any) -> Hashable:
    """A group's option "2" is swept as the number 2."""
    return int(label) if isinstance(label, str) and label.isdecimal() else _frozen(label)
