"""Races to a score against the peers: python -m benchmarks.races [--only NAME] [ppo] [dqn] [sac]

How long does it take, from the command, to train and score ten seeds whose mean reaches a score? Each
contender gets both cores and the same settings. If it falls short, it starts again with twice the steps.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from statistics import mean

from benchmarks.compare import OURS, PEERS_PYTHON, Contender, Run, launch, module
from benchmarks.measuring import measure
from benchmarks.work import RACES, ReplayWork, Work
from rewardlab import load_results

Race = Work | ReplayWork
PATIENCE = 60
"""A contender that has fallen short in a run of so many seconds, less its compiling, gets no longer one."""
COMPILED = {"CartPole-v1": "env=cartpole", "Pendulum-v1": "env=pendulum"}


def run_contender(contender: Contender, work: Race, steps: int, variables: dict[str, str]) -> Run:
    return launch(contender, work.agent, work.seeds, variables | {"STEPS": str(steps)})


def run_baseline(library: str, work: Race, steps: int, variables: dict[str, str]) -> Run:
    command = module(PEERS_PYTHON, "baselines_ppo" if work.agent == "ppo" else "baselines_replay")
    return run_contender(Contender(library, command), work, steps, variables | {"LIBRARY": library})


def run_ours(work: Race, steps: int, variables: dict[str, str], is_compiled: bool = True) -> Run:
    """The whole command, with its plots and its offline W&B run."""
    env = COMPILED[work.env] if is_compiled else f"env=gym env.id={work.env}"
    line = f"{env} agent={work.agent} steps={steps} seeds={work.seeds} episodes={work.episodes}"
    with tempfile.TemporaryDirectory() as out:
        measured = measure([[sys.executable, "-m", "src.main", *line.split(), f"out={out}"]], variables)
        return Run(measured.seconds, measured.megabytes, load_results(out).records[0].metric("return_mean"))


def run_rejax(processes: int, work: Race, steps: int, variables: dict[str, str]) -> Run:
    command = module(PEERS_PYTHON, "rejax_ppo" if work.agent == "ppo" else "rejax_replay")
    return run_contender(Contender("Rejax", command, processes), work, steps, variables)


RUNNERS: dict[str, Callable[..., Run]] = {
    "rewardlab": run_ours,
    "rewardlab on Gymnasium": partial(run_ours, is_compiled=False),
    "Rejax, two processes": partial(run_rejax, 2),
    "Rejax, one process": partial(run_rejax, 1),
    "SBX": partial(run_baseline, "sbx"),
    "Stable-Baselines3": partial(run_baseline, "stable_baselines3"),
}
RUN_AGAIN = ("rewardlab", "Rejax, two processes", "Rejax, one process", "SBX")
"""With the cache that their first run has filled."""


def race(name: str, work: Race) -> None:
    steps = work.steps
    while True:
        with tempfile.TemporaryDirectory() as cache:
            variables = {"NUMBA_CACHE_DIR": cache, "JAX_COMPILATION_CACHE_DIR": cache}
            variables["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
            cold, warm = RUNNERS[name](work, steps, variables), None
            is_last = mean(cold.returns) >= work.score or cold.seconds - cold.compiling > PATIENCE
            if is_last and name in RUN_AGAIN:
                warm = RUNNERS[name](work, steps, variables)
            rate = run_contender(OURS, work, steps, variables).rate if name == OURS.name else cold.rate
        cells = [name, f"{steps:,}", f"{mean(cold.returns):.0f}", f"{cold.seconds:.1f}"]
        cells += [f"{warm.seconds:.1f}" if warm else "", f"{rate:,.0f}" if rate else ""]
        print(f"| {' | '.join(cells)} | {(warm or cold).megabytes:,.0f} |", flush=True)
        if is_last:
            return
        steps *= 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=", ".join(RACES))
    parser.add_argument("--only", action="append", choices=RUNNERS, help="by default every contender")
    arguments = parser.parse_args()
    for work in map(RACES.__getitem__, arguments.works or RACES):
        print(f"\n{work.agent} on {work.env}, to {work.score}\n")
        print("| Contender | Steps | Return | Cold, s | Warm, s | Steps/s | Peak MB |\n" + "|---" * 7 + "|")
        for name in arguments.only or RUNNERS:
            race(name, work)


if __name__ == "__main__":
    main()
