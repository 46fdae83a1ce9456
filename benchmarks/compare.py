"""rewardlab beside its peers on the same work: python -m benchmarks.compare [--repeats N] [WORK ...]"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

import numpy as np
import scipy.linalg  # noqa: F401 - the networks use its BLAS
import threadpoolctl

from benchmarks.measuring import Measured, measure
from benchmarks.work import WORKS
from rewardlab import load_results
from rewardlab.running.workers import ONE_THREAD

PEERS_PYTHON = Path(".venv-peers", "Scripts" if os.name == "nt" else "bin", "python")


@dataclass(frozen=True)
class Contender:
    name: str
    command: tuple[str, ...]
    processes: int = 2
    """Two with one thread and half of the seeds each, or one that may use both cores."""
    vectorised: bool = True
    """If not, it trains one seed after another, so one seed a process gives its rate."""
    variables: tuple[tuple[str, str], ...] = ()


def module(python: object, name: str, *wrapper: str) -> tuple[str, ...]:
    return (*wrapper, str(python), "-m", f"benchmarks.contenders.{name}")


OURS = Contender("rewardlab", module(sys.executable, "ours"))
REJAX = [
    Contender(f"Rejax, {n} process{'es' * (n > 1)}", module(PEERS_PYTHON, "rejax_ppo"), n) for n in (1, 2)
]
SB3 = Contender("Stable-Baselines3", module(PEERS_PYTHON, "sb3"), vectorised=False)
RLLIB = Contender(
    "RLlib, 10 iterations",
    module(sys.executable, "rllib", sys.executable, "scripts/loopback_only.py"),
    vectorised=False,
)
PEERS = {
    "study": [REJAX[1], SB3, RLLIB],
    "cartpole": [*REJAX, SB3],
    "knapsack": [*REJAX, SB3],
    "solve": [*REJAX, SB3],
    "acrobot": [
        SB3,
        Contender("The environment alone", module(sys.executable, "bare_env"), vectorised=False),
    ],
    "q_learning": [Contender("Python loop", module(sys.executable, "python_loop"))],
    "taxi": [
        Contender("rewardlab, in Python", OURS.command, variables=(("TABLE", "false"), ("STEPS", "200000")))
    ],
    "lake": [SB3],
}


def launch(
    contender: Contender, work: str, seeds: int, variables: dict[str, str], pinned: bool = False
) -> Measured:
    """If `pinned`, each of several processes keeps to a core of its own, which speeds JAX up a little."""
    numbers, processes = list(map(str, range(seeds))), contender.processes
    commands = [[*contender.command, work, *numbers[k::processes]] for k in range(processes)]
    if pinned and processes > 1:
        commands = [["taskset", "-c", str(core), *command] for core, command in enumerate(commands)]
    threads = ONE_THREAD | {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"} if processes > 1 else {}
    return measure(commands, threads | variables | dict(contender.variables))


def run(contender: Contender, work: str) -> dict[str, float]:
    whole = work == "solve"
    if whole and contender is OURS:
        with tempfile.TemporaryDirectory() as out:
            measured = measure([[sys.executable, "-m", "src.main", "env=cartpole", f"out={out}"]])
            parts = [{"returns": load_results(out).records[0].metric("return_mean")}]
    else:
        seeds = WORKS[work].seeds if contender.vectorised or whole else contender.processes
        measured = launch(contender, work, seeds, {"RAY_USAGE_STATS_ENABLED": "0"})
        parts = [json.loads(output.splitlines()[-1]) for output in measured.outputs]
    row = {"peak MB": measured.megabytes, "return": mean(x for part in parts for x in part["returns"])}
    if whole:
        return {"seconds": measured.seconds} | row
    compiling = mean(part["compiling"] for part in parts)
    return {
        "steps/s": sum(part["steps"] for part in parts) / max(part["seconds"] for part in parts),
        "start-up s": mean(part["first"] for part in parts) - measured.began - compiling,
        "compiling s": compiling,
    } | row


def compare(work: str, repeats: int) -> None:
    runs: dict[Contender, list[dict[str, float]]] = {contender: [] for contender in (OURS, *PEERS[work])}
    for _ in range(repeats):
        for contender, rows in runs.items():
            rows.append(run(contender, work))
    medians = {
        contender: {key: median(row[key] for row in rows) for key in rows[0]}
        for contender, rows in runs.items()
    }
    columns = list(medians[OURS])
    print(f"\n{work} (median of {repeats})\n\n| Contender | {' | '.join(columns)} | rewardlab is |")
    print("|---" * (len(columns) + 2) + "|")
    for contender, row in medians.items():
        ratio = (medians[OURS][columns[0]] / row[columns[0]]) ** (-1 if work == "solve" else 1)
        cells = [f"{value:,.1f}" if abs(value) < 1000 else f"{value:,.0f}" for value in row.values()]
        print(
            f"| {contender.name} | {' | '.join(cells)} | {'' if contender is OURS else f'{ratio:.2f}×'} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=", ".join(WORKS))
    parser.add_argument("--repeats", type=int, help="by default 3, and 1 for the long study runs")
    arguments = parser.parse_args()
    blas = [info.get("architecture", info["internal_api"]) for info in threadpoolctl.threadpool_info()]
    print(f"{os.cpu_count()} cores; NumPy {np.__version__} with BLAS kernels {', '.join(blas)}")
    run(OURS, "q_learning")  # a first use compiles
    for work in arguments.works or WORKS:
        compare(work, arguments.repeats or (1 if work == "study" else 3))


if __name__ == "__main__":
    main()
