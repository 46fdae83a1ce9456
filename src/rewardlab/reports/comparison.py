"""What a report compares: its cells, what they share, what tells them apart, and what scores them."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from rewardlab.core.notes import plain
from rewardlab.reports.sequential import round_levels
from rewardlab.reports.statistics import SIGNIFICANCE
from rewardlab.reports.text import decimals, setting
from rewardlab.reports.view import View
from rewardlab.store.comparing import env_class, is_score, scored_on, task_key, why_incomparable
from rewardlab.store.records import JobRecord, Origin, Results, Rounds, Search, SeedResult


@dataclass
class Cell:
    record: JobRecord
    keys: dict[str, str]
    """What tells it from the other cells."""
    name: str
    scores: list[float]
    """One for each seed that was evaluated."""
    metric: str
    view: View
    rounds: Rounds | None = None
    """If its scores had a say in how many seeds it got."""
    digests: dict[str, str] = field(default_factory=dict)
    """Of the code and data that scored it, where cells are of several folders."""
    rules: str = ""
    """As `Results.rules_of` gives them."""
    task: Hashable = None
    """Equal for cells whose configs score them alike."""

    @cached_property
    def finished_scores(self) -> tuple[float, ...]:
        """Only these count for a verdict."""
        return self._finished(self.record.seeds)

    def first_scores(self, count: int) -> tuple[float, ...] | None:
        """Of those among its first seeds that finished; None until all of them have ended."""
        first = self.rounds.first_seed if self.rounds else self.record.seeds[0].seed
        ended = [
            seed
            for seed in self.record.seeds
            if first <= seed.seed < first + count and seed.status != "partial"
        ]
        return self._finished(ended) if len(ended) == count else None

    def _finished(self, seeds: list[SeedResult]) -> tuple[float, ...]:
        return tuple(
            seed.metrics[self.metric] for seed in seeds if seed.is_finished and self.metric in seed.metrics
        )

    @property
    def level(self) -> float:
        """Of its own intervals, which must hold at whichever round its seeds stopped."""
        levels = round_levels(self.rounds, SIGNIFICANCE) if self.rounds else {}
        return levels.get(len(self.record.seeds), SIGNIFICANCE)

    @cached_property
    def mean(self) -> float | None:
        return fmean(self.scores) if self.scores else None

    @property
    def optimum(self) -> float | None:
        return self.record.reference.get("optimum")

    @property
    def successes(self) -> int | None:
        """How many seeds reach the optimum, if that is known."""
        optimum, values = self.optimum, self.record.metric(self.view.metric)
        return None if optimum is None or not values else sum(is_same(value, optimum) for value in values)

    @cached_property
    def problem(self) -> str:
        """Scores can be compared only between cells that agree on this."""
        return repr((_env_target(self.record), self.task, sorted(self.digests.items()), self.rules))


_MakeCell = Callable[[JobRecord, dict[str, str], str, str], Cell]
"""From a record, its keys, its name and the metric."""


@dataclass
class Comparison:
    cells: list[Cell]
    shared: dict[str, str]
    """The labels and swept values that are the same in every cell."""
    axes: list[str]
    """The cells' keys that were swept; any others follow from these."""
    metric: str
    maximise: bool
    views: list[View]
    baseline: Any = None
    """As in `Results`."""
    missing: int = 0
    """How many more cells were asked for, and have no results yet."""
    is_judged: bool = True
    """False for a search's trials, whose scores chose them."""

    @property
    def top(self) -> str:
        """The word for the mean that is preferred."""
        return "highest" if self.maximise else "lowest"

    @cached_property
    def scored_alike(self) -> list[list[Cell]]:
        """The groups within which cells can be compared."""
        groups = defaultdict(list)
        for cell in self.cells:
            groups[cell.problem].append(cell)
        return list(groups.values())

    @property
    def score_name(self) -> str:
        if self.metric != "score":
            return {"return_mean": "return", self.view.metric: self.view.metric_name}.get(
                self.metric, self.metric
            )
        if self.is_own_score:
            return self.views[0].metric_name if len(self.views) == 1 else "score"
        score, *others = {str(cell.record.config.get("score")) for cell in self.cells}
        return "score" if others or "$object" in score else f"score ({score})"

    @property
    def is_own_score(self) -> bool:
        """Whether the environments chose the score, and not the user."""
        return not any(cell.record.config.get("score") for cell in self.cells)

    @cached_property
    def view(self) -> View:
        """That of the environment whose metric this is."""
        return next((view for view in self.views if view.metric == self.metric), View())

    @cached_property
    def places(self) -> int:
        """The decimals to which scores are shown."""
        return max((decimals(cell.mean or 0 for cell in cells) for cells in self.scored_alike), default=0)

    def leading(self, count: int) -> list[Cell]:
        """The cells with the best mean scores, the best first; the first ones, if they cannot be ranked."""
        return (self.cells if self.unranked else self.ranked(self.cells))[:count]

    def ranked(self, cells: list[Cell]) -> list[Cell]:
        sign = -1 if self.maximise else 1
        return sorted(cells, key=lambda cell: math.inf if cell.mean is None else sign * cell.mean)

    @cached_property
    def unranked(self) -> str:
        """If the cells were scored on different environments, a note that says so."""
        if len(self.scored_alike) < 2:
            return ""
        first, *others = (cells[0] for cells in self.scored_alike)
        ours, theirs = first.digests, others[0].digests
        changed = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
        reason = None
        if any(cell.task != first.task for cell in others):
            configs = [
                cell.record.config for cell in (first, *others) if cell is first or cell.task != first.task
            ]
            reason = why_incomparable(configs, self.metric)
        if not reason and (rules := first.rules or others[0].rules):
            reason = f"{rules}. To compare them, train them again in a new out=."
        reason = reason or f"{changed[0] if changed else 'the environment'} differs."
        return f"Cells are ranked only against those that were scored alike, and here {reason}"

    def shown(self, count: int) -> list[Cell]:
        """The leading cells, in the order of the table."""
        chosen = {id(cell) for cell in self.leading(count)}
        return [cell for cell in self.cells if id(cell) in chosen]


def is_same(value: float, target: float) -> bool:
    return math.isclose(value, target, rel_tol=1e-11)


def comparison_of(results: Results) -> Comparison:
    """The cells of a run or grid, or a search's checks on unseen seeds."""
    configs = {_env_target(record): record.config for record in results.records}
    views = {target: env_class(config).view() or View() for target, config in configs.items()}
    distinct = list({type(view): view for view in views.values()}.values())
    rounds = results.rounds_in_force

    def cell(record: JobRecord, keys: dict[str, str], name: str, metric: str) -> Cell:
        origin = results.origins.get(record.number) or Origin(rounds, {}, results.rules_of(record))
        return Cell(
            record,
            keys,
            name,
            scores=record.metric(metric),
            metric=metric,
            view=views[_env_target(record)],
            rounds=origin.rounds,
            digests=origin.digests,
            rules=origin.rules,
            task=_task(results, record, metric),
        )

    if results.search:
        return _of_search(results, results.search, distinct, cell)
    return _of_grid(results, distinct, cell)


def _task(results: Results, record: JobRecord, metric: str) -> Hashable:
    config, key = record.config, task_key(record.config, metric)
    if config.get("score") and is_score(metric, config):
        # A search has replayed the ends of its space before it began.
        key = "trials" if record.role == "trial" else results.replays.get(key, key)
    # In a folder of the first release, masks that had any effect are among its changes.
    return key, results.first_format > 1 and scored_on(config, metric).get("masks")


def _of_search(results: Results, search: Search, views: list[View], cell: _MakeCell) -> Comparison:
    """Until there are checks, its trials stand in for them."""
    checks = [record for record in results.records if record.role == "check"]
    named = ((record, search.name_of(record.number)) for record in checks or results.records)
    cells = [cell(record, {"config": name}, name, search.objective) for record, name in named]
    untuned = next((each.name for each in cells if each.name in ("untuned", "plain")), None)
    return Comparison(
        cells,
        shared=_shared([record.labels for record in results.records]),
        axes=["config"],
        metric=search.objective,
        maximise=search.direction == "maximize",
        views=views,
        baseline=results.baseline or untuned,
        missing=max(len(search.checked) - len(checks), 0),
        is_judged=bool(checks),
    )


def _of_grid(results: Results, views: list[View], cell: _MakeCell) -> Comparison:
    records, view = results.records, _ranking_view(results.records, views)
    metric = results.objective or view.metric
    swept = dict(_swept_column(key, records) for key in results.axes)
    described = []
    for index, record in enumerate(records):
        own = {name: values[index] for name, values in swept.items()}
        described.append(own | record.labels | own)  # the swept keys come first, and their values win
    shared, cells = _shared(described), []
    for record, description in zip(records, described, strict=True):
        keys = {key: value for key, value in description.items() if key not in shared}
        if "design" in keys:  # it stands for the labels that it sets
            keys = {key: keys[key] for key in ("design", *swept) if key in keys}
        name = ", ".join(f"{key}={value}" for key, value in keys.items() if value) or record.labels["agent"]
        cells.append(cell(record, keys, plain(name), metric))
    return Comparison(
        cells,
        shared=shared,
        axes=[name for name in swept if name not in shared],
        metric=metric,
        maximise=results.direction == "maximize" and (bool(results.objective) or view.maximise),
        views=views,
        baseline=results.baseline,
        missing=max(results.planned - len(cells), 0),
    )


def _ranking_view(records: list[JobRecord], views: list[View]) -> View:
    """The first whose metric every evaluated seed has, unless the user named a score."""
    evaluated = [seed.metrics for record in records for seed in record.seeds if seed.metrics]
    if not evaluated or any(record.config.get("score") for record in records):
        return View()
    return next((view for view in views if all(view.metric in seed for seed in evaluated)), View())


def _env_target(record: JobRecord) -> str | None:
    return record.config["env"].get("_target_")


def _swept_column(key: str, records: list[JobRecord]) -> tuple[str, list[str]]:
    """A swept key goes by its label's name and values, unless those would merge cells."""
    name = "env_id" if key == "env.id" else key.removeprefix("env.")
    values = [setting(record.swept.get(key)) for record in records]
    if not any(name in record.labels for record in records):
        return key, values
    labels = [
        record.labels.get(name, value if name == "bonus" else "")
        for record, value in zip(records, values, strict=True)
    ]
    return name, labels if len(set(labels)) >= len(set(values)) else values


def _shared(descriptions: list[dict[str, str]]) -> dict[str, str]:
    first = descriptions[0] if descriptions else {}
    return {key: value for key, value in first.items() if all(d.get(key) == value for d in descriptions)}
