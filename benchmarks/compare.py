"""rewardlab beside its peers on the same work: python -m benchmarks.compare [--avx2] [WORK ...]"""

import argparse
import json
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, median, stdev
from typing import NamedTuple

from llvmlite.binding import get_host_cpu_name

from benchmarks.measuring import measure
from benchmarks.work import WORKS
from rewardlab.running.workers import ONE_THREAD

PEERS_PYTHON = Path(".venv-peers", "Scripts" if os.name == "nt" else "bin", "python")
RELEASE = ".venv-peers/release"
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
"""With these, a processor that has AVX-512 stands in for one that lacks it."""


@dataclass(frozen=True)
class Contender:
    name: str
    command: tuple[str, ...]
    processes: int = 2
    """Two with one thread and half of the seeds each, or one that may use both cores."""
    runs_all_seeds: bool = True
    """If not, it is slow and trains one seed after another, so one seed a process gives its rate."""
    variables: tuple[tuple[str, str], ...] = ()


def module(python: object, name: str, *wrapper: str) -> tuple[str, ...]:
    return (*wrapper, str(python), "-m", f"benchmarks.contenders.{name}")


OURS = Contender("rewardlab", module(sys.executable, "ours"))
REJAX = [
    Contender(f"Rejax, {n} process{'es' * (n > 1)}", module(PEERS_PYTHON, "rejax_ppo"), n) for n in (1, 2)
]
SB3 = Contender("Stable-Baselines3", module(PEERS_PYTHON, "baselines_ppo"))
RLLIB = Contender(
    "RLlib, 10 iterations",
    module(sys.executable, "rllib", sys.executable, "scripts/loopback_only.py"),
    runs_all_seeds=False,
)
PEERS = {
    "study": [*REJAX, replace(SB3, runs_all_seeds=False), RLLIB],
    "cartpole": [*REJAX, replace(SB3, runs_all_seeds=False)],
    "knapsack": [*REJAX, SB3, Contender("rewardlab, evaluating", OURS.command, variables=(("CURVE", "1"),))],
    "acrobot": [
        SB3,
        Contender("The environment alone", module(sys.executable, "bare_env"), runs_all_seeds=False),
    ],
    "q_learning": [
        Contender("rewardlab 0.1.0", ("env", "-C", RELEASE, "PYTHONPATH=src", *OURS.command)),
        Contender("Python loop", module(sys.executable, "python_loop"), runs_all_seeds=False),
    ],
    "taxi": [
        Contender("rewardlab, in Python", OURS.command, variables=(("TABLE", "false"), ("STEPS", "200000")))
    ],
    "lake": [replace(SB3, runs_all_seeds=False)],
}


class Run(NamedTuple):
    seconds: float
    megabytes: float
    returns: list[float]
    compiling: float = 0
    rate: float = 0
    """Steps a second of training alone."""
    start_up: float = 0


def launch(contender: Contender, work: str, seeds: int, variables: dict[str, str]) -> Run:
    """Each of two processes keeps to a core of its own, which speeds JAX up by a third."""
    numbers, processes = list(map(str, range(seeds))), contender.processes
    commands = [[*contender.command, work, *numbers[k::processes]] for k in range(processes)]
    if processes > 1:
        commands = [["taskset", "-c", str(core), *command] for core, command in enumerate(commands)]
        flags = os.getenv("XLA_FLAGS", "") + " --xla_cpu_multi_thread_eigen=false"
        variables = variables | ONE_THREAD | {"XLA_FLAGS": flags.strip()}
    measured = measure(commands, variables | dict(contender.variables))
    parts = [json.loads(output.splitlines()[-1]) for output in measured.outputs]
    compiling = mean(part["compiling"] for part in parts)
    return Run(
        measured.seconds,
        measured.megabytes,
        [number for part in parts for number in part["returns"]],
        compiling,
        sum(part["steps"] for part in parts) / max(part["seconds"] for part in parts),
        mean(part["first"] for part in parts) - measured.began - compiling,
    )


def run(contender: Contender, work: str) -> dict[str, float]:
    seeds = WORKS[work].seeds if contender.runs_all_seeds else contender.processes
    ran = launch(contender, work, seeds, {"RAY_USAGE_STATS_ENABLED": "0"})
    return {
        "steps/s": ran.rate,
        "start-up s": ran.start_up,
        "compiling s": ran.compiling,
        "peak MB": ran.megabytes,
        "return": mean(ran.returns),
        "its standard error": stdev(ran.returns) / seeds**0.5,
    }


def compare(work: str, repeats: int, left_out: list[str]) -> None:
    peers = [peer for peer in PEERS[work] if not peer.name.startswith(tuple(left_out))]
    runs: dict[Contender, list[dict[str, float]]] = {contender: [] for contender in (OURS, *peers)}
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
        ratio = medians[OURS]["steps/s"] / row["steps/s"]
        cells = [f"{value:,.1f}" if abs(value) < 1000 else f"{value:,.0f}" for value in row.values()]
        print(
            f"| {contender.name} | {' | '.join(cells)} | {'' if contender is OURS else f'{ratio:.2f}×'} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=", ".join(WORKS))
    parser.add_argument("--repeats", type=int, help="by default 3, and 1 for the long study runs")
    parser.add_argument("--avx2", action="store_true", help="keep every contender from using AVX-512")
    parser.add_argument("--without", action="append", default=[], help="the start of a peer's name")
    arguments = parser.parse_args()
    os.environ.update(AVX2 if arguments.avx2 else {})
    print(f"{os.cpu_count()} cores of a {get_host_cpu_name()}" + ", kept to AVX2" * arguments.avx2)
    for work in arguments.works or WORKS:
        launch(OURS, work, 2, {"STEPS": "1"})  # a first use compiles
        compare(work, arguments.repeats or (1 if work == "study" else 3), arguments.without)


if __name__ == "__main__":
    main()
