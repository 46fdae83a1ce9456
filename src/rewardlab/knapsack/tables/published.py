"""The tables of the 2020 RLlib knapsack study (github.com/fits/try_samples, blog/20201019), beside ours."""

import csv
from collections import defaultdict
from importlib.resources import files

from rewardlab.reports.comparison import Cell
from rewardlab.reports.text import exact
from rewardlab.store.records import JobRecord, Results

EXPERIMENTS = ("knapsack_single", "knapsack_all", "knapsack_small")
_CREDIT = "Published: the 2020 RLlib knapsack study (github.com/fits/try_samples, blog/20201019)."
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


def reproducing_commands(results: Results) -> list[tuple[str, str]]:
    """For a grid on a study's instance that other agents than the study's trained."""
    agents = {record.labels["agent"] for record in results.records if _study_instance(record)}
    if results.kind != "grid" or not agents or "ppo_2020" in agents:
        return []
    program = "python -m src.main" if "src.main" in results.command.split()[:4] else "rewardlab"
    command = f"{program} experiment=knapsack_single -m  # also knapsack_all, knapsack_small"
    return [("To reproduce the published tables, with the study's own agent", command)]


def listed_runs(runs: list[tuple[float, float]]) -> str:
    """The study's form, `765 (995)`, padded so that the runs line up."""
    return " ".join(f"{exact(value)} {f'({exact(count)})':<6}" for value, count in runs).rstrip()


def beside_published(cells: list[Cell]) -> tuple[dict[str, list[str]], list[str]]:
    """An entry for each cell, empty where the study has none, and the notes that go with them."""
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
        return {}, ["No published results are shown: no cell has the study's instance and reward."]
    total = (
        f"{_OPTIMUM} was reached in {successes} of {seeds} runs here, "
        f"and in {theirs.count(_OPTIMUM)} of {len(theirs)} published runs."
    )
    return {"published": entries}, [total if theirs else "", _CREDIT]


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
