"""The two studies' published results, shown beside ours and used for nothing else.

knapsack_2020.csv holds the tables of the 2020 RLlib knapsack study (github.com/fits/try_samples,
blog/20201019). The Pendulum figures are from a keras-rl and Optuna tutorial on Q-learning.
"""

import csv
from collections import defaultdict
from importlib.resources import files

from rewardlab.reports.comparison import Cell, Comparison
from rewardlab.reports.tables.scores import listed_runs
from rewardlab.store.records import JobRecord, Results

_KNAPSACK_EXPERIMENTS = ("knapsack_single", "knapsack_all", "knapsack_small")
_KNAPSACK_CREDIT = "Published: the 2020 RLlib knapsack study (github.com/fits/try_samples, blog/20201019)."
_OPTIMUM = 770
_RANGES = {"a": (-10, 10), "b": (0, 5), "c": (0, 3)}
_BONUSES = {
    "0": [],
    "1": [(750, 100), (760, 100), (765, 100)],
    "2": [(750, 100), (760, 200), (765, 400)],
    "3": [(750, 200), (760, 400), (765, 800)],
    "small": [(375, 200)],
}
_SMALL: dict[tuple[str, ...], str] = {
    ("single", "a", "0"): "375",
    ("single", "a", "small"): "376 (957) once, else 375",
}
_PENDULUM = {"q_learning": "default", "q_published": "tuned; looked worse"}


def beside_published(results: Results, comparison: Comparison) -> tuple[list[str], list[str]]:
    """An entry for each cell, empty where the study has none, and the notes that go with them."""
    if results.experiment == "pendulum":
        return _pendulum(comparison.cells)
    if results.experiment in _KNAPSACK_EXPERIMENTS:
        return _knapsack(comparison.cells)
    return [""] * len(comparison.cells), []


def reproducing_commands(results: Results) -> list[tuple[str, str]]:
    """For a grid on a study's instance that other agents than the study's trained."""
    agents = {record.labels["agent"] for record in results.records if _study_instance(record)}
    if results.kind != "grid" or not agents or "ppo_2020" in agents:
        return []
    program = "python -m src.main" if "src.main" in results.command.split()[:4] else "rewardlab"
    command = f"{program} experiment=knapsack_single -m  # also knapsack_all, knapsack_small"
    return [("To reproduce the published tables, with the study's own agent", command)]


def _knapsack(cells: list[Cell]) -> tuple[list[str], list[str]]:
    published = _published_runs()
    entries, theirs = [], []
    successes = seeds = 0
    for cell in cells:
        instance, design = _study_instance(cell.record), _study_design(cell.record)
        if instance == "study" and (runs := published.get(design)):
            entries.append(listed_runs(runs))
            theirs += [value for value, _ in runs]
            successes, seeds = successes + (cell.successes or 0), seeds + len(cell.scores)
        else:
            entries.append(_SMALL.get(design, "") if instance == "small" else "")
    if not any(entries):
        return entries, ["No published results are shown: no cell has the study's instance and reward."]
    total = (
        f"{_OPTIMUM} was reached in {successes} of {seeds} runs here, "
        f"and in {theirs.count(_OPTIMUM)} of {len(theirs)} published runs."
    )
    return entries, [total if theirs else "", _KNAPSACK_CREDIT]


def _pendulum(cells: list[Cell]) -> tuple[list[str], list[str]]:
    labels = [cell.record.labels for cell in cells]
    entries = [_PENDULUM.get(own["agent"], "") if own["env"] == "pendulum" else "" for own in labels]
    note = (
        "Published: a keras-rl and Optuna tutorial on Q-learning for Pendulum. It gives no returns, only its "
        "best parameters (split_num 10, α 0.4762, γ 0.8901, tuned at ε 0.001) and the remark that the agent "
        "looked worse than the default when it was retrained once with them."
    )
    return entries, [note]


def _published_runs() -> dict[tuple[str, ...], list[tuple[float, float]]]:
    runs: dict[tuple[str, ...], list[tuple[float, float]]] = defaultdict(list)
    text = files("rewardlab.knapsack.tables").joinpath("knapsack_2020.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(text.splitlines()):
        design = (row["action_mode"], row["state_range"], row["bonus"])
        runs[design].append((float(row["value_mode"]), float(row["value_mode_count"])))
    return runs


def _study_instance(record: JobRecord) -> str | None:
    """`study` or `small`, if the items and their limits are the study's."""
    env = record.config["env"]
    changed = any(env.get(key) for key in ("file", "items", "capacity"))
    return None if changed or env.get("max_count") not in (None, "unbounded") else env.get("instance")


def _study_design(record: JobRecord) -> tuple[str, ...]:
    """The action mode, range and bonus; empty unless those names mean what they did in the study."""
    env, labels = record.config["env"], record.labels
    if not _study_instance(record) or labels["reward"] != "value":
        return ()
    limits = env["state_range"]
    as_published = (
        env["episode_steps"] in (None, 10)
        and env["burst"] == -100
        and (not limits or (limits["low"], limits["high"]) == _RANGES.get(labels["state_range"]))
        and [(rule["above"], rule["add"]) for rule in env["bonus"]["rules"]] == _BONUSES.get(labels["bonus"])
    )
    return (labels["action_mode"], labels["state_range"], labels["bonus"]) if as_published else ()
