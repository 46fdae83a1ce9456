"""What an audit or a repair has to say, and its way to the folder and the console."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rewardlab.auditing.excerpts import Excerpt
from rewardlab.core.notes import note
from rewardlab.reports.formats.console import print_summary
from rewardlab.reports.formats.page import to_html
from rewardlab.reports.picture import Picture
from rewardlab.reports.tables.table import Summary, Table
from rewardlab.reports.text import capped, setting
from rewardlab.store.files import write_atomically, write_csv
from rewardlab.store.folder import claim
from rewardlab.store.job import Job
from rewardlab.store.plans import Plan
from rewardlab.sweeps.grids import Jobs
from rewardlab.sweeps.options import RunOptions

MOST_SHOWN = 8
"""Cells with an episode or a plot."""
STEPS_PRINTED, STEPS_ON_PAGE = 8, 16


@dataclass
class Output:
    """What a task has to say and to write."""

    jobs: Jobs
    opening: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    episodes: dict[str, Excerpt] = field(default_factory=dict)
    """By their tables' titles."""
    pictures: list[Picture] = field(default_factory=list)
    commands: list[tuple[str, str]] = field(default_factory=list)
    rows: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """By file name. Likewise the next."""
    files: dict[str, bytes] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.cells = [job.labels() | _swept(swept, job) for swept, job in self.jobs]
        first = self.cells[0]
        self.shared = {key: own for key, own in first.items() if all(c.get(key) == own for c in self.cells)}

    def keys(self, number: int) -> dict[str, str]:
        """What tells a cell from the others."""
        return {key: setting(own) for key, own in self.cells[number].items() if key not in self.shared}

    def about(self, number: int, text: str) -> str:
        name = ", ".join(f"{key}={value}" for key, value in self.keys(number).items())
        return f"{name}: {text}" if name else text

    def file(self, number: int, stem: str, suffix: str) -> str:
        return f"{stem}{f'-{number}' * (len(self.jobs) > 1)}.{suffix}"

    def summary(self, steps: int, most_episodes: int) -> Summary:
        gamma, *others = {job.agent.discount() for _, job in self.jobs}
        shared = [f"{key}={setting(own)}" for key, own in self.shared.items() if key != "agent"]
        heading = " · ".join(shared if others else [*shared, f"γ {gamma:g}"])
        episodes = [excerpt.table(title, steps) for title, excerpt in self.episodes.items()]
        return Summary(heading, [], [*self.tables, *episodes[:most_episodes]], self.commands, self.opening)


def _swept(swept: Mapping[str, Any], job: Job) -> dict[str, Any]:
    return {key: value for key, value in swept.items() if key not in job.labels()}


@contextmanager
def writing(kind: str, jobs: Jobs, options: RunOptions, **facts: Any) -> Iterator[Output]:
    """The folder is taken only once there is something to write."""
    as_begun = options.as_begun(jobs[0][0])
    plan, found = Plan(kind, [as_begun(job) for _, job in jobs], facts), Output(jobs)
    for text in dict.fromkeys(text for _, job in jobs for text in job.env.notes()):
        note(text)
    yield found
    header = {"command": options.command, "experiment": options.experiment, "axes": list(jobs[0][0])}
    with claim(options.out, plan, planned=len(jobs), **header) as results:
        for name, rows in found.rows.items():
            write_csv(options.out / name, rows)
        for name, content in found.files.items():
            write_atomically(options.out / name, content)
        if found.opening:
            page = to_html(results, found.summary(STEPS_ON_PAGE, MOST_SHOWN), found.pictures, None)
            write_atomically(options.out / "report.html", page)
            print_summary(found.summary(STEPS_PRINTED, 1))


def say_where(found: Output, folder: Path) -> None:
    if not found.opening:
        print(f"The table is {folder / 'audit.csv'}")
        return
    names = capped([*found.rows, *found.files], 6, "{} more")
    print(f"Results are in {folder}: {', '.join(names)} and report.html")
