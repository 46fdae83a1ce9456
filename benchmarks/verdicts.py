"""Seeded simulations of what reports claim: the intervals' coverage, false verdicts and power.

python -m benchmarks.verdicts coverage [FOLDER ...]   on made-up scores, and on each run's real ones
python -m benchmarks.verdicts errors [NAME ...]       between cells of equal means; by default of every shape
python -m benchmarks.verdicts power FILE              a CSV file with a heading and two columns of scores
"""

import sys
from collections.abc import Callable, Sequence

import numpy as np
from scipy import stats

import rewardlab as rl
from rewardlab.reports import statistics
from rewardlab.reports.comparison import comparison_of
from rewardlab.reports.sequential import DEFAULT_MOST, planned_rounds
from rewardlab.reports.verdicts import Verdicts
from rewardlab.store.records import JobRecord, Results, SeedResult

Draw = Callable[[np.random.Generator, int], np.ndarray]
Seeds = int | str
SHAPES: dict[str, Draw] = {
    "normal": lambda random, count: random.normal(size=count),
    "skewed": lambda random, count: random.exponential(size=count),
    "two-peaked": lambda random, count: random.normal(size=count) + 10 * (random.random(count) < 0.5),
}
_CONFIG = {"env": {"_target_": "rewardlab.Pendulum"}, "steps": 1}


def failing(random: np.random.Generator, count: int) -> np.ndarray:
    """One seed in ten learns nothing, and ends 30 standard deviations below the others."""
    return random.normal(size=count) - 30 * (random.random(count) < 0.1)


def resampled(scores: Sequence[float] | np.ndarray) -> Draw:
    return lambda random, count: random.choice(scores, count)


def coverage(draw: Draw, seeds: int, repeats: int) -> tuple[float, float]:
    """How often the intervals hold the true mean, and the true interquartile mean."""
    random = np.random.default_rng(seeds)
    everyone = draw(random, 1_000_000)
    truths = {
        statistics.mean: everyone.mean(),
        statistics.interquartile_mean: stats.trim_mean(everyone, 0.25),
    }
    hits = np.zeros(2)
    for _ in range(repeats):
        scores = draw(random, seeds).tolist()
        intervals = ((estimator(scores).interval, truth) for estimator, truth in truths.items())
        hits += [bool(ends and ends[0] <= truth <= ends[1]) for ends, truth in intervals]
    return tuple(hits / repeats)


def verdicts_of(draws: Sequence[Draw], seeds: Seeds, random: np.random.Generator) -> Verdicts:
    """Of a grid with a cell for each draw.

    Under "auto" each cell has the most seeds. A verdict reads only those up to the round that decides it,
    and those are the ones that a sweep would have trained.
    """
    count, records = DEFAULT_MOST if seeds == "auto" else seeds, []
    for number, draw in enumerate(draws):
        scores = enumerate(draw(random, count).tolist())
        results = [SeedResult(seed, "finished", 1, {"score": score}) for seed, score in scores]
        records.append(JobRecord(number, "cell", {"cell": number}, {"agent": "none"}, _CONFIG, results))
    rounds = planned_rounds(0, count) if seeds == "auto" else None
    grid = Results("grid", "", "", None, ["cell"], len(draws), "", {}, rounds=rounds, records=records)
    return Verdicts(comparison_of(grid))


def false_verdicts(draws: Sequence[Draw], seeds: Seeds, repeats: int) -> float:
    """The share of sweeps in which any of these equally good cells is called better, worse or best."""
    random, wrong = np.random.default_rng(len(draws)), 0
    for _ in range(repeats):
        verdicts = verdicts_of(draws, seeds, random)
        is_decided = any(verdict.result != "undecided" for verdict in verdicts.against_baseline)
        wrong += is_decided or verdicts.leaders[0].is_best
    return wrong / repeats


def power(worse: Draw, better: Draw, seeds: Seeds, repeats: int) -> tuple[float, float]:
    """How often the better cell is called so, and the mean seeds of a cell."""
    random = np.random.default_rng(0)
    found = [verdicts_of([worse, better], seeds, random).against_baseline[0] for _ in range(repeats)]
    return np.mean([each.result == "better" for each in found]), np.mean([len(each.scores) for each in found])


def print_coverage(*folders: str) -> None:
    real = {folder: resampled(rl.load_results(folder).records[0].metric("score")) for folder in folders}
    for name, draw in (SHAPES | {"failing": failing} | real).items():
        shares = (coverage(draw, seeds, 10_000) for seeds in (5, 10, 20))
        print(name, *(f"mean {mean:.1%}, IQM {iqm:.1%}" for mean, iqm in shares), sep=" | ", flush=True)


def print_errors(*only: str) -> None:
    normal = SHAPES["normal"]
    unlike = {
        "unequal spreads": [normal, lambda random, count: 3 * normal(random, count)],
        "failing": [lambda random, count: normal(random, count) - 3, failing],
    }
    for cells, repeats in ((2, 10_000), (10, 2_000)):
        sweeps = {name: [draw] * cells for name, draw in SHAPES.items()} | (unlike if cells == 2 else {})
        for name, draws in sweeps.items():
            if only and name not in only:
                continue
            shares = (f"{n}: {false_verdicts(draws, n, repeats):.1%}" for n in (5, 10, 20, "auto"))
            print(f"{cells} cells", name, *shares, sep=" | ", flush=True)


def print_power(file: str) -> None:
    worse, better = map(resampled, sorted(np.loadtxt(file, delimiter=",", skiprows=1).T, key=np.mean))
    for seeds in (10, 20, "auto"):
        share, used = power(worse, better, seeds, 10_000)
        print(f"seeds={seeds}: power {share:.3f} with {used:.2f} seeds a cell", flush=True)
    for name, draw in (("worse", worse), ("better", better)):
        print(f"The {name} against itself: {false_verdicts([draw, draw], 'auto', 10_000):.1%} false verdicts")


if __name__ == "__main__":
    {"coverage": print_coverage, "errors": print_errors, "power": print_power}[sys.argv[1]](*sys.argv[2:])
