"""The tasks, from typed settings to what is printed."""

from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

import rewardlab
from rewardlab.cli.config import command_of, envs_that, job_of, resolved
from rewardlab.cli.failures import explained
from rewardlab.cli.invocation import Invocation
from rewardlab.cli.overrides import Command, key_of, refuse_unused
from rewardlab.cli.run_options import options_of
from rewardlab.cli.stock_sweepers import stock_job
from rewardlab.core.errors import InputError
from rewardlab.core.notes import note
from rewardlab.designs.design import Direction
from rewardlab.envs.base import Env
from rewardlab.envs.settings import Gym
from rewardlab.store.job_files import job_folder
from rewardlab.store.records import Results
from rewardlab.sweeps.grids import Jobs
from rewardlab.sweeps.options import RunOptions
from rewardlab.sweeps.tuning import Tuning, agreed_direction


@explained()
def run_one(config: DictConfig) -> float | None:
    """Hydra's task: a command without -m, or one job of a stock sweeper."""
    hydra: Any = HydraConfig.get()
    values = resolved(config, hydra.runtime.choices)
    command, given = command_of(values), [key_of(override) for override in hydra.overrides.task]
    refuse_unused(command, given)
    if hydra.mode == RunMode.MULTIRUN:
        return stock_job(command, values, hydra)
    for key in Invocation.current().overrides():
        is_of_sweeps = key == "trials" or key.startswith(("hydra.sweeper", "hydra/sweeper"))
        if is_of_sweeps and key != "hydra.sweeper.direction":
            raise InputError(f"{key} has no effect without -m and something to sweep.")
    if direction := _sweepers_direction(hydra):
        values["direction"] = agreed_direction(values["direction"], direction)
        given.append("direction")
    if command.task == "report":
        _report(command, values["direction"])
    elif command.task == "compare":
        _compare(command, values["direction"])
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


def _sweepers_direction(hydra: Any) -> Direction | None:
    """If it is that of the score."""
    is_ours = hydra.runtime.choices["hydra/sweeper"] == "rewardlab"
    if not is_ours or hydra.sweeper.objective not in (None, "score"):
        return None
    return Tuning(direction=hydra.sweeper.direction).direction


def run_jobs(
    command: Command, jobs: Jobs, tuning: Tuning | None, options: RunOptions, tolerated: float = 0
) -> None:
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


def _report(command: Command, direction: Direction | None) -> None:
    if command.out is None:
        raise InputError("task=report needs out=, the folder of a run or sweep.")
    out = command.out.expanduser()
    results = rewardlab.report(out, baseline=command.baseline, direction=direction)
    if not results.records:
        raise InputError(f"out={out} holds no training results to report.")
    rewardlab.print_results(results)
    print(f"The report is {out / 'report.html'}")


def _compare(command: Command, direction: Direction | None) -> None:
    invocation = Invocation.current()
    out = (command.out or invocation.default_out).expanduser()
    results = rewardlab.compare(
        command.runs, out=out, baseline=command.baseline, direction=direction, command=invocation.command()
    )
    rewardlab.print_results(results)
    print(f"The report is {out / 'report.html'}")
