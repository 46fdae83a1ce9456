"""Chooses the tables, warnings and commands that a folder's results call for."""

from collections import defaultdict
from statistics import fmean

from rewardlab.reports.comparison import Comparison
from rewardlab.reports.naming import heading
from rewardlab.reports.tables.agents import agreements
from rewardlab.reports.tables.audits import shortfall_table
from rewardlab.reports.tables.designs import diagnosis_table, term_table
from rewardlab.reports.tables.pendulum import pendulum_columns
from rewardlab.reports.tables.runs import settings_table
from rewardlab.reports.tables.scores import score_table
from rewardlab.reports.tables.table import Summary, Table
from rewardlab.reports.tables.tuning import edges, in_words, search_tables
from rewardlab.reports.tables.verdicts import opening, verdict_table
from rewardlab.reports.text import capped, counted, spans
from rewardlab.reports.verdicts import Verdicts
from rewardlab.store.records import JobRecord, Results

_MAX_ERRORS = 20


def summarise(results: Results, verdicts: Verdicts) -> Summary:
    comparison = verdicts.comparison
    warnings = _gaps(results) + _in_training(comparison) + _cuts(results) + _failures(results, comparison)
    if not results.records:
        return Summary("No results yet", warnings, [], [])
    if search := results.search:
        trials = [record for record in results.records if record.role == "trial"]
        leader = in_words(search.name_of(search.winner or 0))
        again = [(f"To train {leader} on the unseen seeds again", search.command)] if search.command else []
        found = search_tables(results, search, verdicts)
        return Summary(
            heading(comparison, trials), warnings, found, again, [opening(verdicts), *edges(results, search)]
        )
    rankings = agreements(comparison)
    columns, notes = pendulum_columns(comparison.cells) if results.experiment == "pendulum" else ({}, [])
    tables, commands = list[Table](), []
    for view in comparison.views:
        own_columns, own_notes = view.columns(results, comparison.cells)
        columns, notes = columns | own_columns, notes + own_notes
        tables += filter(None, view.tables(comparison))
        commands += view.commands(results)
    tables[:0] = filter(
        None,
        [
            score_table(verdicts, columns, notes),
            verdict_table(verdicts),
            *(ranking.table for ranking in rankings),
            settings_table(comparison) if results.kind == "compare" else None,
            shortfall_table(comparison),
            diagnosis_table(results, comparison),
            term_table(comparison),
        ],
    )
    findings = [opening(verdicts), *dict.fromkeys(ranking.sentence for ranking in rankings)]
    return Summary(heading(comparison, results.records), warnings, tables, commands, findings)


def _gaps(results: Results) -> list[str]:
    warnings = []
    if search := results.search:
        done, noun = sum(trial.state != "RUNNING" for trial in search.trials), "trial"
    else:
        done, noun = len(results.records), "cell"
    if done < results.planned:
        warnings.append(
            f"Incomplete: no results for {results.planned - done:,} of {counted(results.planned, noun)}."
        )
    partial = [seed for record in results.records for seed in record.seeds if seed.status == "partial"]
    if steps := [seed.steps for seed in partial if seed.metrics]:
        warnings.append(
            f"Partial: {counted(len(steps), 'seed')} stopped early, after {_reached(steps)} steps. "
            "The figures show them as they stood."
        )
    if mixed := [f"{package} {own}" for package, own in results.versions.items() if " / " in own]:
        warnings.append(f"The folders were made with different versions: {', '.join(mixed)}.")
    if results.changes:
        warnings.append(
            "An earlier release began this folder, and what it finished is unchanged. In the rest, "
            f"{'; '.join(results.changes)}."
        )
    return warnings


def _in_training(comparison: Comparison) -> list[str]:
    """Seeds that are running, waiting or were killed have curves at most."""
    steps, latest = [], []
    for cell in comparison.cells:
        seeds = [seed for seed in cell.record.seeds if seed.status == "partial" and not seed.metrics]
        steps += [seed.steps for seed in seeds]
        if scores := [score for seed in seeds if (score := seed.latest_score()) is not None]:
            latest.append(f"{fmean(scores):,.5g}" + (f" for {cell.name}" if cell.keys else ""))
    if not steps:
        return []
    curves = (
        f" Their curves end at a score of {'; '.join(capped(latest, 6, 'and {} more'))}." if latest else ""
    )
    return [f"Not yet evaluated: {counted(len(steps), 'seed')}, after {_reached(steps)} steps.{curves}"]


def _reached(steps: list[int]) -> str:
    return f"{min(steps):,}" + (f" to {max(steps):,}" if max(steps) > min(steps) else "")


def _cuts(results: Results) -> list[str]:
    limits = sorted({int(limit) for record in results.records for limit in record.metric("cut_at")})
    counts = [count for record in results.records for count in record.metric("episodes_cut")]
    if not counts:
        return []
    return [
        f"Cut short: {counted(int(sum(counts)), 'evaluation episode')} of {counted(len(counts), 'seed')} "
        f"had not ended after {' or '.join(f'{limit:,}' for limit in limits)} steps, and were stopped there. "
        "The environment has no time limit: set the one that you mean with env.episode_steps."
    ]


def _failures(results: Results, comparison: Comparison) -> list[str]:
    """A line for each distinct error, with the seeds that it ended."""
    names = {cell.record.number: cell.name for cell in comparison.cells}

    def place(record: JobRecord, seeds: list[int]) -> str:
        which = f"{'seed' if len(seeds) == 1 else 'seeds'} {spans(seeds)}"
        if results.planned == 1 and not results.search:
            return which
        return f"{which} of {names.get(record.number, f'trial {record.number}')}"

    places = defaultdict(list)
    for record in results.records:
        seeds = defaultdict(list)
        for seed in record.seeds:
            if seed.status == "failed":
                seeds[seed.error or "no error was recorded"].append(seed.seed)
        for error, numbers in seeds.items():
            places[error].append(place(record, numbers))
    lines = [
        f"Failed: {'; '.join(capped(where, 6, 'and seeds of {} more'))}: {error}"
        for error, where in places.items()
    ]
    return capped(
        lines, _MAX_ERRORS, "Failed: more seeds, with {} other errors; see the records under jobs/."
    )
