"""What ranks a folder's cells, and which way: as the command says, or else as the folder has it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rewardlab.core.errors import InputError
from rewardlab.running.driver import Driver
from rewardlab.running.evaluation import job_references
from rewardlab.store.comparing import is_score
from rewardlab.store.folder import Aim, stored_aim
from rewardlab.store.job import Job
from rewardlab.store.job_files import JobFiles, job_numbers
from rewardlab.sweeps.tuning import Tuning

_RETURNS = ("return_mean", "return_with_bonus")
"""Objectives of which more is better, whatever the score is."""


def aim_of(jobs: Sequence[Job], tuning: Tuning | None, folder: Path) -> Aim:
    """Of a command with these jobs on that folder."""
    tuning, stored = tuning or Tuning(), stored_aim(folder)
    objective = tuning.objective if "objective" in tuning.model_fields_set else stored.objective
    ranking = tuning.replace(objective=objective or "score")
    given = {ranking.directed(job).direction for job in jobs} - {None}
    if len(given) > 1:
        raise InputError("direction holds for a whole sweep. Give each direction a sweep of its own.")
    of_score = next(iter(given), stored.score_direction or jobs[0].own_direction())
    if is_score(ranking.objective, jobs[0].to_config()):
        return Aim(objective, of_score or "maximize", of_score)
    direction = tuning.direction or (stored.direction if objective == stored.objective else None)
    if direction is None and of_score == "minimize" and objective not in _RETURNS:
        raise InputError(
            f"direction=minimize is about the score, and the objective is {objective}. Say which way that "
            "is better, with hydra.sweeper.direction=maximize or minimize."
        )
    return Aim(objective, direction or "maximize", of_score)


def directed(job: Job, aim: Aim) -> Job:
    return job.model_copy(update={"direction": aim.score_direction})


def redirect_records(driver: Driver, aim: Aim, jobs: Mapping[int, Job]) -> bool:
    """Bring the records that were made for the other direction up to date. Returns whether there were any."""
    context, worker, is_any = driver.context, driver.workers[0], False
    for number in job_numbers(context.folder) if aim.score_direction else ():
        files = JobFiles(context.folder, number)
        old = files.as_it_stands()
        if old is None or (new := old.directed(aim.score_direction)) is old:
            continue
        if old.audit and (job := jobs.get(number)):
            _, new.audit = worker.call(job_references, job, context.problems.of(job, worker))
        files.save(new)
        is_any = True
    return is_any
