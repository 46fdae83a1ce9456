"""All that decides a folder's results, so that only the same experiment ever resumes it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rewardlab.core.secrets import without_secrets
from rewardlab.core.settings import FILE
from rewardlab.store import migrations
from rewardlab.store.job import Job


@dataclass
class Plan:
    kind: str
    jobs: Sequence[Job]
    """A grid's cells, or a search's first job."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What else must stay the same, such as the axes."""
    tuning: Any = None
    """A search's `Tuning`."""

    def __post_init__(self) -> None:
        self.digests = self._digests()
        """From before any trial episode."""

    def to_json(self) -> dict[str, Any]:
        first, *others = (job.to_config() for job in self.jobs)
        jobs = {str(number): config for number, config in enumerate(others, 1)}
        # A file that trial episodes have changed is the environment's output.
        files = [name for name in self.digests if name.startswith(FILE)]
        now = self._digests() if files else {}
        outputs = {name for name in files if self.digests[name] != now.get(name)}
        digests = {name: own for name, own in self.digests.items() if name not in outputs}
        plan = {**self._facts(), "config": first, "jobs": jobs, "digests": digests}
        return json.loads(json.dumps(plan))

    def difference(self, stored: Mapping[str, Any]) -> str | None:
        """In words, if the stored plan is another."""
        old, facts = {key: stored.get(key) for key in self._facts()}, json.loads(json.dumps(self._facts()))
        if self.tuning and old["hydra.sweeper"]:
            old["hydra.sweeper"] = self.tuning.filled(old["hydra.sweeper"])
        configs = [stored["config"], *stored["jobs"].values()]
        found = _difference(without_secrets(old), without_secrets(facts))
        found = found or _difference(len(configs), len(self.jobs), "number of cells")
        for config, job in zip(configs, self.jobs, strict=False):
            found = found or config_difference(config, job)
        if found:
            return found
        if migrations.FIRST_DIGESTS in stored:
            return migrations.code_difference(stored, self.jobs)
        names = {**stored["digests"], **{name: None for name in self.digests if not name.startswith(FILE)}}
        changed = [name for name in names if stored["digests"].get(name) != self.digests.get(name)]
        return f"{', and '.join(f'{name} has changed' for name in changed)} since" if changed else None

    def _facts(self) -> dict[str, Any]:
        search = {"hydra.sweeper": self.tuning.plan()} if self.tuning else {}
        return {"kind": self.kind, **self.facts, **search}

    def _digests(self) -> dict[str, list[str]]:
        digests: dict[str, dict[str, None]] = {}
        known: dict[Any, dict[str, str]] = {}
        for job in self.jobs:
            for part in (job.env, job.agent):
                if (key := part.identity()) not in known:
                    known[key] = part.digests()
                for name, value in (known[key] | job.digests()).items():
                    digests.setdefault(name, {})[value] = None
        return {name: list(values) for name, values in digests.items()}


def config_difference(stored: Mapping[str, Any], job: Job) -> str | None:
    """A setting that is newer than the stored config counts as if that had its default."""
    old, new = job.filled(stored), job.to_config()
    if old == new:
        return None
    for key in job.env.paths:  # what is there counts, and has a digest
        old["env"][key], new["env"][key] = bool(old["env"].get(key)), bool(new["env"].get(key))
    old = without_secrets(old)
    found = _difference(old, without_secrets(new))
    return found if found and _difference(old, without_secrets(migrations.first_form(new, job))) else None


def _difference(old: Any, new: Any, key: str = "") -> str | None:
    if old == new or repr(old) == repr(new):  # NaN is not equal to itself
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        found = (_difference(old.get(name), new.get(name), f"{key}.{name}") for name in {**old, **new})
        return next(filter(None, found), None)
    return f"its {key.lstrip('.')} is {old}, not {new}"
