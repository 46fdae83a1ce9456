"""The tables of a search: its trials, and the best of them on unseen seeds."""

from collections import Counter

from rewardlab.reports import statistics
from rewardlab.reports.comparison import Comparison, key_columns
from rewardlab.reports.tables.scores import interval_notes, unfinished
from rewardlab.reports.tables.table import Column, Table, columns_of
from rewardlab.reports.tables.verdicts import standing, verdict_table
from rewardlab.reports.text import exact, setting, spans
from rewardlab.reports.verdicts import Verdicts
from rewardlab.store.records import JobRecord, Results, Search

_MAX_UNCHECKED = 5
_UNCHECKED = "These were not checked on unseen seeds, and the best of many tuning scores flatters its trial."


def search_tables(results: Results, search: Search, verdicts: Verdicts) -> list[Table]:
    comparison = verdicts.comparison
    trials = {record.number: record for record in results.records if record.role == "trial"}
    tables = [_trial_table(search, list(trials.values()))]
    if any(cell.record.role == "check" for cell in comparison.cells):
        cells = comparison.cells
        tables += filter(None, [_check_table(search, verdicts, trials), verdict_table(verdicts)])
    else:
        cells = [cell for cell in comparison.leading(_MAX_UNCHECKED) if cell.scores]
        scores = Column("tuning score", [_score(cell.scores, comparison) for cell in cells])
        title = f"Leading trials: {comparison.score_name}"
        tables.append(Table(title, key_columns(cells), [scores], [_UNCHECKED]))
    tuned = [cell for cell in cells if cell.record.swept]
    parameters = ({key: setting(value, 4) for key, value in cell.record.swept.items()} for cell in tuned)
    tables.append(Table("Their parameters", key_columns(tuned), columns_of(parameters)))
    return [table for table in tables if table.figures]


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
        "interrupted": exact(states["RUNNING"]) if states["RUNNING"] else "",
        "steps saved by pruning": f"{saved:,} of {budget:,} ({saved / budget:.0%})" if budget else "",
    }
    return Table("Trials", [], columns_of([row]))


def _check_table(search: Search, verdicts: Verdicts, trials: dict[int, JobRecord]) -> Table:
    comparison = verdicts.comparison
    repeated = [(cell, search.checked.get(str(cell.record.number))) for cell in comparison.cells]
    tuning = [trials[trial].metric(comparison.metric) if trial in trials else [] for _, trial in repeated]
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
        f"Fresh score: the mean on seeds {fresh}, which the search never saw. Brackets are 95% intervals.",
        *interval_notes(comparison.cells),
    ]
    if any(1 < len(scores) < statistics.MIN_SEEDS for scores in tuning):
        notes.append("A trial has too few seeds for an interval, so their range is given in parentheses.")
    better = "higher" if comparison.maximise else "lower"
    title = f"Leading trials on unseen seeds: {comparison.score_name}, {better} is better"
    return Table(title, key_columns(comparison.cells), columns_of(rows, words=["unfinished seeds"]), notes)


def _score(scores: list[float], comparison: Comparison) -> str:
    if not scores:
        return ""
    text = statistics.mean(scores).text(comparison.places)
    if 1 < len(scores) < statistics.MIN_SEEDS:
        return f"{text} ({min(scores):z.{comparison.places}f} to {max(scores):z.{comparison.places}f})"
    return text


def _winner(verdicts: Verdicts) -> str:
    comparison = verdicts.comparison
    if comparison.unranked:
        return f"There is no winner. {comparison.unranked}"
    if not verdicts.leaders:
        return ""
    (leader,) = verdicts.leaders
    if leader.is_best:
        return f"Winner: {'the untuned config' if leader.cell.name == 'untuned' else leader.cell.name}."
    return f"There is no clear winner: {standing(leader, comparison)}"
