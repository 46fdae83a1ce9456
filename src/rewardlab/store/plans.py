"""What a command asks of a folder, and how that joins what the folder holds."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, repeat
from pathlib import Path
from typing import Any

from rewardlab.core.errors import InputError
from rewardlab.core.secrets import without_secrets
from rewardlab.core.settings import may_be_output
from rewardlab.store.cells import AskedCell, Matching, StoredCell, cell_difference, differences
from rewardlab.store.job import Job

OF_CELLS = ("run", "grid")
"""The kinds of folder that can gain cells, seeds and episodes."""
_GROWING_SEARCH = ("n_trials", "check_best", "check_seeds")


@dataclass
class StoredPlan:
    """All that decides a folder's results."""

    kind: str
    axes: list[str]
    cells: list[StoredCell]
    """In the order of the tables."""
    facts: dict[str, Any]

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "StoredPlan":
        return cls(**{**fields, "cells": [StoredCell(**cell) for cell in fields["cells"]]})

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"cells": list(map(vars, self.cells))}


@dataclass
class Plan:
    """Make it before any trial episode, so that it can tell an environment's output files from its inputs."""

    kind: str
    jobs: Sequence[Job]
    """A grid's cells, or a search's untuned job."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What else must stay the same, such as a search's space."""
    tuning: Any = None
    """A search's `Tuning`."""
    swept: Sequence[dict[str, Any]] = ()
    """Each cell's values on a grid's axes."""

    def __post_init__(self) -> None:
        cells = zip(self.jobs, self.swept or repeat({}), _digests(self.jobs), strict=False)
        self._asked = [
            AskedCell(job, StoredCell(number, swept, job.to_config(), digests, job.env.default_episodes()))
            for number, (job, swept, digests) in enumerate(cells)
        ]
        self.cells = [cell for _, cell in self._asked]
        """For each job, once the plan has joined a folder's: its number there, and its values on all axes."""

    def joined(self, stored: StoredPlan | None, folder: Path) -> StoredPlan:
        """The folder's plan from now on. Another experiment is refused."""
        axes = list(self._asked[0].cell.swept)
        if stored is None:
            return StoredPlan(self.kind, axes, self.cells, self._facts())
        if self.kind in OF_CELLS and stored.kind in OF_CELLS:
            kind = "grid" if "grid" in (self.kind, stored.kind) else "run"
            axes = axes if {*stored.axes} <= {*axes} else list(dict.fromkeys([*stored.axes, *axes]))
            matching = Matching(stored.cells, self._asked, axes)
            if not (difference := matching.conflict()):
                return StoredPlan(kind, axes, self._grown(matching), self._facts())
        elif not (difference := self._difference(stored)):
            self.cells = [_again(old, new) for old, (_, new) in zip(stored.cells, self._asked, strict=True)]
            return StoredPlan(self.kind, axes, self.cells, self._facts())
        raise InputError(f"{folder} holds another experiment: {difference}. Choose another out=.")

    def _grown(self, matching: Matching) -> list[StoredCell]:
        """A cell keeps its number. The order is the command's if that has every cell."""
        free = count(max(old.number for old in matching.stored) + 1)
        self.cells = []
        for position, (_, new) in enumerate(self._asked):
            old, swept = matching.pairs.get(position), new.values_on(matching.axes)
            if old:
                kept = {key: value for key, value in old.swept.items() if key not in new.swept}
                self.cells.append(replace(_again(old, new), swept=swept | kept))
            else:
                self.cells.append(replace(new, number=next(free), swept=swept))
        if not matching.others:
            return self.cells
        cells = {
            old.number: replace(old, swept=old.values_on(matching.axes), is_asked=False)
            for old in matching.stored
        }
        return list((cells | {cell.number: cell for cell in self.cells}).values())

    def _difference(self, stored: StoredPlan) -> str | None:
        """In words, for the kinds whose cells must stay the same."""
        old = {"kind": stored.kind, **stored.facts, "number of cells": len(stored.cells)}
        new = {"kind": self.kind, **self._facts(), "number of cells": len(self.jobs)}
        if self.tuning and "hydra.sweeper" in old:
            old["hydra.sweeper"] = _fixed(self.tuning.filled(old["hydra.sweeper"]))
        if found := next(differences(without_secrets(old), without_secrets(new)), None):
            return str(found)
        for before, now in zip(stored.cells, self._asked, strict=True):
            if self.tuning and not cell_difference(before, now, ("seeds", "episodes", "direction")):
                if difference := cell_difference(before, now, ("direction",)):
                    return (
                        f"{difference}. Its trials were chosen by their scores, which would change. "
                        "A search can gain trials, hydra.sweeper.check_best and hydra.sweeper.check_seeds"
                    )
            elif difference := cell_difference(before, now):
                return difference
        return None

    def _facts(self) -> dict[str, Any]:
        search = {"hydra.sweeper": _fixed(self.tuning.plan())} if self.tuning else {}
        return json.loads(json.dumps({**self.facts, **search}))

    def without_outputs(self, plan: StoredPlan, may_be: Callable[[str], bool] = may_be_output) -> StoredPlan:
        """A file or a value that has changed since this plan was made is the environment's output."""
        with_files = [new for new in self._asked if any(map(may_be, new.cell.digests))]
        outputs = {
            name
            for (_, cell), now in zip(with_files, _digests([job for job, _ in with_files]), strict=True)
            for name, before in cell.digests.items()
            if may_be(name) and now.get(name) != before
        }
        cells = [
            replace(cell, digests={name: own for name, own in cell.digests.items() if name not in outputs})
            for cell in plan.cells
        ]
        return replace(plan, cells=cells)


def _again(old: StoredCell, new: StoredCell) -> StoredCell:
    return replace(new, number=old.number, digests=new.digests if old.has_first_digests else old.digests)


def _fixed(tuning: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in tuning.items() if key not in _GROWING_SEARCH}


def digests_of(job: Job) -> dict[str, str]:
    return next(_digests([job]))


def _digests(jobs: Sequence[Job]) -> Iterator[dict[str, str]]:
    known: dict[Any, dict[str, str]] = {}
    for job in jobs:
        digests: dict[str, str] = {}
        for part in (job.env, job.agent):
            if (key := part.identity()) not in known:
                known[key] = part.digests()
            digests |= known[key]
        yield digests | job.digests()
