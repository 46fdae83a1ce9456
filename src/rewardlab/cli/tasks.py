"""The tasks, from typed settings to what is printed."""

import math
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

import rewardlab
from rewardlab.cli.config import command_of, envs_that, job_of, resolved
from rewardlab.cli.failures import explained
from rewardlab.cli.invocation import Invocation
from rewardlab.cli.overrides import JOB_KEYS, Command, key_of
from rewardlab.cli.stock_sweepers import hide_secrets
from rewardlab.core.errors import InputError
from rewardlab.core.notes import note
from rewardlab.core.secrets import hide_in_override
from rewardlab.envs.base import Env
from rewardlab.envs.settings import Gym
from rewardlab.running.workers import local_processes, this_process
from rewardlab.store.job_files import job_folder
from rewardlab.store.records import Results
from rewardlab.sweeps.grids import Jobs
from rewardlab.sweeps.options import RunOptions
from rewardlab.tracking.settings import Wandb

_AUDITED = (
    "env",
    "bonus",
    "state_range",
    "experiment",
    "design",
    "score",
    "agent.gamma",
    "agent.config.gamma",
)
_USED = {
    "train": (*JOB_KEYS, "trials", "checkpoint_seconds", "baseline", "max_seeds"),
    "audit": _AUDITED,
    "repair": (*_AUDITED, "hold", "margin"),
    "play": (
        "checkpoint",
        "env",
        "bonus",
        "state_range",
        "seed",
        "episodes",
        "greedy",
        "score",
        "show",
        "window",
    ),
    "report": ("baseline",),
    "compare": ("runs", "baseline"),
}


@explained()
def run_one(config: DictConfig) -> float | None:
    """Hydra's task: a command without -m, or one job of a stock sweeper."""
    hydra: Any = HydraConfig.get()
    values, given = (
        resolved(config, hydra.runtime.choices),
        [key_of(override) for override in hydra.overrides.task],
    )
    command, stock = command_of(values), hydra.mode == RunMode.MULTIRUN
    refuse_unused(command, given)
    if stock:
        return _stock_job(command, values, hydra)
    for key in Invocation.current().overrides():
        if key == "trials" or key.startswith(("hydra.sweeper", "hydra/sweeper")):
            raise InputError(f"{key} has no effect without -m and something to sweep.")
    if command.task == "report":
        _report(command)
    elif command.task == "compare":
        _compare(command)
    elif command.task == "repair":
        from rewardlab.auditing.tasks import repair_job

        repair_job(job_of(values), command.hold, command.margin, options_of(command, hydra))
    elif command.task == "play":
        from rewardlab.cli.play import play

        play(command, values, given, options_of(command, hydra))
    else:
        job = job_of(values)
        if hydra.sweeper.get("params"):
            note(f"This is one cell of experiment={hydra.runtime.choices.experiment}. Add -m for all of it.")
        run_jobs(command, [({}, job)], None, options_of(command, hydra))
    return None


def run_jobs(command: Command, jobs: Jobs, tuning: Any, options: RunOptions, tolerated: float = 0) -> None:
    if command.task == "audit":
        from rewardlab.auditing.tasks import audit_jobs

        if not all(_can_be_audited(type(job.env)) for _, job in jobs):
            raise InputError(
                f"task=audit needs an environment with few states: {envs_that(_can_be_audited)}."
            )
        audit_jobs(jobs, options)
    else:
        from rewardlab.conduct import run_grid

        # An experiment's file may set these for its whole grid, of which the command runs a part.
        if len(jobs) == 1 and "baseline" not in options.given:
            options = options.replace(baseline=None)
        if jobs[0][1].seeds != "auto" and "max_seeds" not in options.given:
            options = options.replace(max_seeds=None)
        conclude(run_grid(jobs, tuning, options), options, tolerated)


def _can_be_audited(kind: type[Env]) -> bool:
    return kind.has_own_audit() or issubclass(kind, Gym)


def refuse_unused(command: Command, given: Collection[str]) -> None:
    task, used = command.task, ("out", *_USED[command.task])
    prefixes = tuple(f"{name}." for name in (*used, "task", "wandb", "env_axes"))
    for key in given:
        if not f"{key}.".startswith(prefixes) and not (task in ("audit", "repair") and key == "agent"):
            raise InputError(f"{key} has no effect with task={task}, which takes: {', '.join(used)}.")
    if task != "train" and command.wandb.get("mode") == "online":
        raise InputError(f"wandb.mode=online has no effect with task={task}: only training is logged.")
    if command.window and not command.show:
        raise InputError("window=true has no effect with show=0.")


def options_of(command: Command, hydra: Any, workers: int | None = None) -> RunOptions:
    invocation = Invocation.current()
    for key, default in (("run", "."), ("sweep", "${out}")):
        if OmegaConf.to_container(hydra[key])["dir"] != default:  # type: ignore[index, call-overload]
            raise InputError(f"hydra.{key}.dir has no effect in a YAML file. Set out in its place.")
    out = command.out or invocation.default_out
    return RunOptions(
        out=out,
        launcher=_launcher(hydra, workers),
        wandb=Wandb(**command.wandb),
        checkpoint_seconds=command.checkpoint_seconds,
        baseline=command.baseline,
        max_seeds=command.max_seeds,
        command=invocation.command(adding=[] if command.out else [f"out={out}"]),
        experiment=hydra.runtime.choices.get("experiment"),
        given=tuple(invocation.overrides()),
    )


def _launcher(hydra: Any, workers: int | None) -> Any:
    choice = hydra.runtime.choices["hydra/launcher"]
    if choice == "basic":
        return this_process
    if choice == "ray":
        launcher = rewardlab.ray_cluster(**OmegaConf.to_container(hydra.launcher.ray, resolve=True))  # type: ignore[arg-type]
        return (lambda most: launcher(min(most, workers))) if workers and workers > 0 else launcher
    if choice != "joblib":
        raise InputError(
            f"hydra/launcher={choice} needs hydra/sweeper=basic or optuna. Otherwise: joblib, ray, basic."
        )
    for key in Invocation.current().overrides():
        if key.startswith("hydra.launcher.") and key != "hydra.launcher.n_jobs":
            raise InputError(f"{key} has no effect: of the joblib launcher's options, only n_jobs is used.")
    if (count := hydra.launcher.n_jobs if workers is None else workers) == 0:
        raise InputError("n_jobs=0 is not allowed: it should be a number of workers, or -1 for all cores.")
    return local_processes(count)


def conclude(results: Results, options: RunOptions, tolerated: float = 0) -> None:
    """Print the table and what became of the command. `tolerated` is the share of jobs that may fail."""
    failed = [record for record in results.records if record.status == "failed"]
    seeds = [seed for record in results.records for seed in record.seeds]
    if failed and all(seed.error and not seed.metrics for seed in seeds):
        log = job_folder(options.out, failed[0].number) / "error.log"
        note(f"Error: every seed failed: {failed[0].seeds[0].error}\nSee {log}")
        raise SystemExit(1)
    if results.records:
        rewardlab.print_results(results)
    print(f"Results are in {options.out}")
    if not results.complete:
        note(f"Interrupted, so the results are partial. To resume:\n  {options.command}")
        raise SystemExit(130)
    if len(failed) > tolerated * len(results.records):
        raise SystemExit(1)


def _report(command: Command) -> None:
    if command.out is None:
        raise InputError("task=report needs out=, the folder of a run or sweep.")
    out = command.out.expanduser()
    results = rewardlab.report(out, baseline=command.baseline)
    if not results.records:
        raise InputError(f"out={out} holds no training results to report.")
    rewardlab.print_results(results)
    print(f"The report is {out / 'report.html'}")


def _compare(command: Command) -> None:
    invocation = Invocation.current()
    out = (command.out or invocation.default_out).expanduser()
    results = rewardlab.compare(
        command.runs, out=out, baseline=command.baseline, command=invocation.command()
    )
    rewardlab.print_results(results)
    print(f"The report is {out / 'report.html'}")


def _stock_job(command: Command, values: dict[str, Any], hydra: Any) -> float:
    from rewardlab.sweeps.study import value_of

    if command.task != "train":
        raise InputError(f"task={command.task} does not run under a stock sweeper.")
    if command.baseline is not None or command.max_seeds or values["seeds"] == "auto":
        raise InputError(
            "A stock sweeper compares no cells, so it takes no baseline, max_seeds or seeds=auto."
        )
    folder = hydra.runtime.output_dir
    if hydra.job.num == 0:  # at once, in case the sweep is killed
        hide_secrets(Path(folder).parent)
    typed: Any = OmegaConf.to_container(hydra.overrides.task)  # with ${oc.env:NAME} as it was written
    overrides = [text.lstrip("+") for text in typed if key_of(text) not in ("out", "trials")]
    line = shlex.join(["rewardlab", *map(hide_in_override, overrides), f"out={folder}"])
    results = rewardlab.run(
        job_of(values), out=folder, wandb=command.wandb, launcher=this_process, command=line
    )
    (record,) = results.records
    if record.status == "partial":
        raise KeyboardInterrupt
    if record.status == "failed":
        return math.nan  # Optuna takes this for a failed trial, and goes on
    return value_of(record, "score")
