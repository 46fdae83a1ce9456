"""The tables of a search: its trials, and the best of them on unseen seeds."""

import math
from collections import Counter
from collections.abc import Iterator

from rewardlab.reports import statistics
from rewardlab.reports.comparison import Comparison
from rewardlab.reports.naming import key_columns
from rewardlab.reports.tables.audits import shortfall_table
from rewardlab.reports.tables.scores import interval_notes, unfinished
from rewardlab.reports.tables.scoring import scoring_notes
from rewardlab.reports.tables.table import Column, Table, columns_of
from rewardlab.reports.tables.verdicts import standing, verdict_table
from rewardlab.reports.text import exact, rounded, setting, spans
from rewardlab.reports.verdicts import Verdicts
from rewardlab.store.records import JobRecord, Results, Search

_MAX_UNCHECKED = 5
_EDGE = 0.05
"""Of an interval's length, at either end."""
_UNCHECKED = "These were not checked on unseen seeds, and the best of many tuning scores flatters its trial."


def search_tables(results: Results, search: Search, verdicts: Verdicts) -> list[Table]:
    comparison = verdicts.comparison
    trials = {record.number: record for record in results.records if record.role == "trial"}
    tables = [_trial_table(search, list(trials.values()))]
    if any(cell.record.role == "check" for cell in comparison.cells):
        cells = comparison.cells
        tables += filter(
            None,
            [_check_table(search, verdicts, trials), verdict_table(verdicts), shortfall_table(comparison)],
        )
    else:
        cells = [cell for cell in comparison.leading(_MAX_UNCHECKED) if cell.scores]
        scores = Column("tuning score", [_score(cell.scores, comparison) for cell in cells])
        title = f"Leading trials: {comparison.score_name}"
        tables.append(Table(title, key_columns(cells), [scores], [_UNCHECKED]))
    tuned = [cell for cell in cells if cell.record.swept]
    parameters = ({key: setting(value, 4) for key, value in cell.record.swept.items()} for cell in tuned)
    tables.append(Table("Their parameters", key_columns(tuned), columns_of(parameters)))
    return [table for table in tables if table.figures]


def in_words(check: str) -> str:
    return {"untuned": "the untuned config", "plain": "the plain reward"}.get(check, check)


def edges(results: Results, search: Search) -> Iterator[str]:
    """A sentence for each of the leading check's parameters that is near an end of its interval."""
    is_trial = isinstance(search.checked.get(str(search.winner)), int)
    params = next((record.swept for record in results.records if record.number == search.winner), {})
    for key, (low, high) in search.intervals.items() if is_trial and params else ():
        scale = math.log if key in search.log_scaled else float
        share = (scale(params[key]) - scale(low)) / (scale(high) - scale(low))
        if min(share, 1 - share) < _EDGE:
            yield (
                f"In {search.name_of(search.winner or 0)}, {key}={setting(params[key], 4)} is on the edge "
                f"of its interval, {low:g} to {high:g}. Better values may lie beyond it."
            )


def _trial_table(search: Search, records: list[JobRecord]) -> Table:
    states = Counter(trial.state for trial in search.trials)
    pruned = {trial.number for trial in search.trials if trial.state == "PRUNED"}
    budget = sum(record.config["steps"] * len(record.seeds) for record in records)
    cut = [record for record in records if record.number in pruned]
    saved = sum(max(record.config["steps"] - seed.steps, 0) for record in cut for seed in record.seeds)
    row = {
        "asked for": exact(search.wanted),
        "complete": exact(states["COMPLETE"]),
        "pruned": exact(states["PRUNED"]),
        "failed": exact(states["FAIL"]),
        "refuted by the audit": f"{search.refuted:,}" if search.refuted else "",
        "interrupted": exact(states["RUNNING"]) if states["RUNNING"] else "",
        "steps saved by pruning": f"{saved:,} of {budget:,} ({saved / budget:.0%})" if budget else "",
    }
    refuted = "Refuted points have a tied or unsound reward. They were not trained, and count as no trial."
    return Table("Trials", [], columns_of([row]), [refuted] if search.refuted else [])


def _check_table(search: Search, verdicts: Verdicts, trials: dict[int, JobRecord]) -> Table:
    comparison = verdicts.comparison
    repeated = [(cell, search.checked.get(str(cell.record.number))) for cell in comparison.cells]
    tuning = [
        trials[trial].metric(comparison.metric) if isinstance(trial, int) and trial in trials else []
        for _, trial in repeated
    ]
    rows = [
        {
            "tuning score": _score(scores, comparison),
            "fresh score": _score(cell.scores, comparison),
            "unfinished seeds": unfinished(cell),
        }
        for cell, scores in zip(comparison.cells, tuning, strict=True)
    ]
    fresh = spans({seed.seed for cell in comparison.cells for seed in cell.record.seeds})
    notes = [
        _winner(verdicts),
        "Tuning score: the mean on the search's own seeds, which flatters a trial that was chosen for it.",
        f"Fresh score: the mean on seeds {fresh}, which the search never saw. Brackets are 95% intervals.",
        *interval_notes(comparison.cells),
    ]
    if any(1 < len(scores) < statistics.MIN_SEEDS for scores in tuning):
        notes.append("A trial has too few seeds for an interval, so their range is given in parentheses.")
    notes += scoring_notes(comparison)
    better = "higher" if comparison.maximise else "lower"
    title = f"Leading trials on unseen seeds: {comparison.score_name}, {better} is better"
    return Table(title, key_columns(comparison.cells), columns_of(rows, words=["unfinished seeds"]), notes)


def _score(scores: list[float], comparison: Comparison) -> str:
    if not scores:
        return ""
    text = statistics.mean(scores).text(comparison.places)
    if 1 < len(scores) < statistics.MIN_SEEDS:
        return (
            f"{text} ({rounded(min(scores), comparison.places)} to {rounded(max(scores), comparison.places)})"
        )
    return text


def _winner(verdicts: Verdicts) -> str:
    comparison = verdicts.comparison
    if comparison.unranked:
        return f"There is no winner. {comparison.unranked}"
    if not verdicts.leaders:
        return ""
    (leader,) = verdicts.leaders
    if leader.is_best:
        return f"Winner: {in_words(leader.cell.name)}."
    return f"There is no clear winner: {standing(leader, comparison)}"
