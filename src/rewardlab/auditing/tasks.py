"""task=audit and task=repair: from jobs to a folder, and to what is printed."""

import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rewardlab.auditing.auditors import Auditors
from rewardlab.auditing.episodes import Episodes
from rewardlab.auditing.interface import audited, ranged, repaired
from rewardlab.core.notes import note, plain
from rewardlab.core.settings import as_json
from rewardlab.mdp.findings import Audit
from rewardlab.mdp.ranges import Interval
from rewardlab.reports.formats.console import print_summary
from rewardlab.reports.formats.page import to_html
from rewardlab.reports.picture import Picture
from rewardlab.reports.tables.audits import audit_table, episode_table
from rewardlab.reports.tables.table import Summary, Table, columns_of
from rewardlab.reports.text import capped, setting
from rewardlab.running.problems import refuse_idle
from rewardlab.store.files import write_atomically, write_csv, yaml_of
from rewardlab.store.folder import claim
from rewardlab.store.job import Job
from rewardlab.store.plans import Plan
from rewardlab.sweeps.grids import Jobs
from rewardlab.sweeps.options import RunOptions

MOST_SHOWN, MOST_EXPLAINED, MOST_ROWS = 8, 12, 40
"""Cells with an episode or a plot, cells with sentences, and rows of a printed table of ranges."""
STEPS_PRINTED, STEPS_ON_PAGE = 8, 30


@dataclass
class _Findings:
    """What a task has to say and to write."""

    jobs: Jobs
    opening: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    episodes: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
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
        heading = " · ".join([*shared, *[f"γ {gamma:g}"] * (not others)])
        episodes = [episode_table(title, rows, steps) for title, rows in self.episodes.items()]
        return Summary(heading, [], [*self.tables, *episodes[:most_episodes]], self.commands, self.opening)


def _swept(swept: Mapping[str, Any], job: Job) -> dict[str, Any]:
    return {key: value for key, value in swept.items() if key not in job.labels()}


@contextmanager
def _task(kind: str, jobs: Jobs, options: RunOptions, **facts: Any) -> Iterator[_Findings]:
    """The folder is taken only once there is something to write."""
    as_begun = options.as_begun(jobs[0][0])
    plan, found = Plan(kind, [as_begun(job) for _, job in jobs], facts), _Findings(jobs)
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


def _refuse_idle(jobs: Jobs, auditors: Auditors, options: RunOptions) -> None:
    problems = (
        (job, job.env.problem() if job.env.has_own_audit() else auditors.problem(job.env, job.reward_design))
        for _, job in jobs
    )
    refuse_idle(options.given, list(problems))


def audit_jobs(jobs: Jobs, options: RunOptions) -> None:
    auditors, audits = Auditors(), dict[int, Audit]()
    with _task("audit", jobs, options) as found:
        _refuse_idle(jobs, auditors, options)
        rows = found.rows["audit.csv"] = []
        for number, (cell, (_, job)) in enumerate(zip(found.cells, jobs, strict=True)):
            if own_auditor := job.env.auditor():
                audit = own_auditor(job.agent.discount())
                shown = [
                    key for key in cell if key != "agent" and key not in {f"env.{name}" for name in cell}
                ]
                print(plain(" ".join(f"{key}={cell[key]}" for key in shown)), *audit.lines(), sep="\n  ")
            else:
                audit = audits[number] = _audit(found, number, auditors)
            rows.append(cell | audit.row())
        _explain(found, audits)
    _say_where(found, options.out)


def _audit(found: _Findings, number: int, auditors: Auditors) -> Audit:
    job = found.jobs[number][1]
    audit = auditors.audit(job.env, job.reward_design)
    if number == 0 or (audit.finding != "sound" and len(found.episodes) < MOST_SHOWN):
        _show(found, number, *audited(auditors, job.env, job.reward_design))
    return audit


def _show(found: _Findings, number: int, audit: Audit, episodes: Episodes) -> None:
    if audit.episodes:
        title = found.about(number, "An episode of the exploit, beside one of the wanted behaviour")
        found.episodes[title] = found.rows[found.file(number, "exploit", "csv")] = audit.episodes
        if gif := episodes.gif():
            found.files[found.file(number, "exploit", "gif")] = gif
            caption = "On the left the worst perfect learner, and on the right one that is paid the score."
            found.pictures.append(Picture(found.about(number, "The exploit"), caption, gif, "gif"))


def _explain(found: _Findings, audits: dict[int, Audit]) -> None:
    if len(found.jobs) == 1 or not audits:
        found.opening += [line for audit in audits.values() for line in audit.lines()]
        return
    sound = sum(audit.finding == "sound" for audit in audits.values())
    found.opening.append(f"Of {len(audits):,} rewards, {sound:,} {'is' if sound == 1 else 'are'} sound.")
    keys = columns_of(map(found.keys, audits), words=[key for cell in found.cells for key in cell])
    table = audit_table(keys, [audit.row() for audit in audits.values()])
    about: dict[str, list[int]] = {}
    for number, audit in audits.items():
        for line in audit.lines()[audit.finding == "sound" :]:
            about.setdefault(line, []).append(number)
    notes = [
        line if len(numbers) == len(audits) else found.about(number, line)
        for line, numbers in about.items()
        for number in (numbers[:1] if len(numbers) == len(audits) else numbers)
    ]
    table.notes[:0] = map(plain, capped(notes, MOST_EXPLAINED, "And {} more remarks; see audit.csv."))
    found.tables.append(table)


def audit_intervals(jobs: Jobs, intervals: Mapping[str, Interval], options: RunOptions) -> None:
    from rewardlab.reports.plots.drawing import in_format
    from rewardlab.reports.plots.weights import weights_picture

    auditors, stem = Auditors(), "ranges" if len(intervals) == 1 else "map"
    with _task("audit", jobs, options, intervals=dict(intervals)) as found:
        rows = found.rows[f"{stem}.csv"] = []
        for number, (swept, job) in enumerate(jobs):
            ranges = ranged(auditors, job.env, job.reward_design, intervals)
            rows += [swept | row for row in ranges.rows()]
            found.opening.append(found.about(number, ranges.sentence()))
            if number >= MOST_SHOWN:
                continue
            found.pictures.append(picture := weights_picture(ranges))
            picture.title = found.about(number, picture.title)
            found.files |= {
                found.file(number, stem, kind): in_format(picture, kind) for kind in ("png", "svg")
            }
            if stem == "ranges" and len(ranges.patches) <= MOST_ROWS:
                ends = columns_of(
                    {end: setting(row[end], 7) for end in ("low", "high")} for row in ranges.rows()
                )
                found.tables.append(audit_table(ends, ranges.rows(), found.about(number, *intervals)))
        _refuse_idle(jobs, auditors, options)
    _say_where(found, options.out)


def repair_job(job: Job, hold: Collection[str], margin: float | None, options: RunOptions) -> None:
    auditors, jobs = Auditors(), [(dict[str, Any](), job)]
    with _task("repair", jobs, options, hold=hold, margin=margin) as found:
        repair = repaired(auditors, job.env, job.reward_design, hold, margin)
        _refuse_idle(jobs, auditors, options)
        found.opening += repair.lines()
        found.rows["audit.csv"] = [found.cells[0] | (repair.after or repair.before).row()]
        if repair.bonus:
            saved = as_json(repair.bonus.model_dump(include={"env_weight", "terms"}, exclude_none=True))
            found.files["bonus.yaml"] = yaml_of(saved).encode()
            terms = job.env.bonus.terms
            if changed := {name: new for name, new in repair.weights.items() if new != terms[name].weight}:
                overrides = shlex.join(
                    f"bonus.terms.{name}.weight={new:.12g}" for name, new in changed.items()
                )
                found.commands.append(("To use it, copy bonus.yaml into your conf/bonus/, or add", overrides))
    _say_where(found, options.out)


def _say_where(found: _Findings, folder: Path) -> None:
    if not found.opening:
        print(f"The table is {folder / 'audit.csv'}")
        return
    names = capped([*found.rows, *found.files], 6, "{} more")
    print(f"Results are in {folder}: {', '.join(names)} and report.html")
