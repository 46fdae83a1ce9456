"""task=audit and task=repair: from jobs to their findings."""

import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from rewardlab.auditing.auditors import NO_SCORE, Auditors, is_its_own_score, own_audit
from rewardlab.auditing.episodes import Episodes
from rewardlab.auditing.excerpts import excerpt_of, legend_of
from rewardlab.auditing.output import MOST_SHOWN, Output, say_where, writing
from rewardlab.core.notes import plain
from rewardlab.core.settings import as_json
from rewardlab.mdp.findings import Audit
from rewardlab.mdp.ranges import Interval
from rewardlab.reports.picture import Picture
from rewardlab.reports.tables.audits import audit_table
from rewardlab.reports.tables.table import columns_of
from rewardlab.reports.text import capped, setting
from rewardlab.running.problems import refuse_idle
from rewardlab.store.files import yaml_of
from rewardlab.store.job import Job
from rewardlab.sweeps.grids import Jobs
from rewardlab.sweeps.options import RunOptions

MOST_EXPLAINED, MOST_ROWS = 12, 40
"""Cells with sentences, and rows of a printed table of ranges."""
_MUCH_WEAKER = 0.5
"""A term that keeps less of its weight may no longer help a learner."""


def _refuse_idle(jobs: Jobs, auditors: Auditors, options: RunOptions) -> None:
    problems = (
        (job, job.env.problem() if job.env.has_own_audit() else auditors.problem(job.env, job.reward_design))
        for _, job in jobs
    )
    refuse_idle(options.given, list(problems))


def audit_jobs(jobs: Jobs, options: RunOptions) -> None:
    auditors, audits = Auditors(), dict[int, Audit]()
    with writing("audit", jobs, options) as found:
        _refuse_idle(jobs, auditors, options)
        rows = found.rows["audit.csv"] = []
        for number, (cell, (_, job)) in enumerate(zip(found.cells, jobs, strict=True)):
            if audit := own_audit(job.env, job.reward_design):
                shown = [
                    key for key in cell if key != "agent" and key not in {f"env.{name}" for name in cell}
                ]
                print(plain(" ".join(f"{key}={cell[key]}" for key in shown)), *audit.lines(), sep="\n  ")
            else:
                audit = audits[number] = _audit(found, number, auditors)
            rows.append(cell | audit.row())
        _explain(found, audits)
        if audits and all(is_its_own_score(job.env, job.reward_design) for _, job in jobs):
            found.opening.insert(1, NO_SCORE)
    say_where(found, options.out)


def _audit(found: Output, number: int, auditors: Auditors) -> Audit:
    job = found.jobs[number][1]
    audit = auditors.audit(job.env, job.reward_design)
    if number == 0 or (audit.finding != "sound" and len(found.episodes) < MOST_SHOWN):
        episodes = auditors.episodes(job.env, job.reward_design)
        if audit.finding != "sound":
            _show(found, number, episodes, audit)
    return audit


def _show(found: Output, number: int, episodes: Episodes, audit: Audit) -> None:
    title = found.about(number, "An episode of the exploit, beside one of the wanted behaviour")
    rows = found.rows[found.file(number, "exploit", "csv")] = episodes.rows()
    legend = legend_of([dimension.name for dimension in episodes.problem.observations])
    found.episodes[title] = replace(excerpt_of(rows, audit.exploit), legend=legend)
    if gif := episodes.gif():
        found.files[found.file(number, "exploit", "gif")] = gif
        caption = "On the left the worst perfect learner, and on the right one that is paid the score."
        found.pictures.append(Picture(found.about(number, "The exploit"), caption, gif, "gif"))


def _explain(found: Output, audits: dict[int, Audit]) -> None:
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
    with writing("audit", jobs, options, intervals=dict(intervals)) as found:
        rows = found.rows[f"{stem}.csv"] = []
        for number, (swept, job) in enumerate(jobs):
            ranges = auditors.ranges(job.env, job.reward_design, intervals)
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
    say_where(found, options.out)


def repair_job(job: Job, hold: Collection[str], margin: float | None, options: RunOptions) -> None:
    auditors, jobs = Auditors(), [(dict[str, Any](), job)]
    with writing("repair", jobs, options, hold=hold, margin=margin) as found:
        repair = auditors.repair(job.env, job.reward_design, hold, margin)
        _refuse_idle(jobs, auditors, options)
        found.opening += repair.lines() + [NO_SCORE] * is_its_own_score(job.env, job.reward_design)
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
            if any(abs(new) < _MUCH_WEAKER * abs(terms[name].weight) for name, new in changed.items()):
                found.opening.append("Sound does not mean easier to learn: a much weaker bonus may not help.")
                words = "To check that it helps, save it there as repaired.yaml, and compare it with no bonus"
                found.commands.append((words, _against_no_bonus(options.command)))
    say_where(found, options.out)


def _against_no_bonus(command: str) -> str:
    """The repair's command, made into a sweep."""
    dropped = ("task", "out", "hold", "margin", "bonus")
    words = [word for word in shlex.split(command) if re.split("[.=]", word.lstrip("+~"))[0] not in dropped]
    if not any(word.partition("=")[0] in ("--config-dir", "-cd") for word in words):
        first = next((k for k, word in enumerate(words) if "=" in word), len(words))
        words[first:first] = ["--config-dir", "conf"]
    return shlex.join([*words, "bonus=0,repaired", "-m"])
