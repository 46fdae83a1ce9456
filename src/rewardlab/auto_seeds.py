"""seeds=auto: rounds of seeds, each for the cells that are still undecided and for their baselines."""

from collections.abc import Sequence
from dataclasses import replace

from rewardlab.core.errors import InputError
from rewardlab.core.notes import note
from rewardlab.reports.comparison import Comparison, comparison_of
from rewardlab.reports.sequential import DEFAULT_MOST, planned_rounds
from rewardlab.reports.text import counted
from rewardlab.reports.verdicts import Verdict, Verdicts
from rewardlab.running.driver import Driver
from rewardlab.running.planned import PlannedJob
from rewardlab.store.folder import ask_for_seeds, load_results
from rewardlab.store.job import Job
from rewardlab.store.records import JobRecord, Rounds


def rounds_for(jobs: Sequence[Job], max_seeds: int | None, earlier: Rounds | None) -> Rounds | None:
    """What the folder is to keep. A fixed number of seeds leaves its earlier rounds in place."""
    if not any(job.seeds == "auto" for job in jobs):
        if max_seeds is not None:
            raise InputError("max_seeds has no effect without seeds=auto.")
        return earlier and replace(earlier, most=None)
    if len({(job.seeds, job.seed) for job in jobs}) > 1:
        raise InputError("seeds=auto holds for a whole sweep, so no cell can have its own seeds or seed.")
    return planned_rounds(jobs[0].seed, max_seeds or DEFAULT_MOST, earlier)


def check_comparable(planned: Comparison) -> None:
    if not Verdicts(planned).pairs:
        why = planned.unranked or "Sweep something, with -m, or give a number of seeds."
        raise InputError(
            f"seeds=auto adds seeds until cells are told apart, and has no two to compare. {why}"
        )


def train_in_rounds(cells: Sequence[PlannedJob], driver: Driver, rounds: Rounds) -> list[JobRecord]:
    """Returns the cells' records.

    Each round follows from the records alone. So a resumed command passes through the rounds that are on
    disk, and ends where an unbroken one would.
    """
    folder, stop = driver.context.folder, driver.context.stop
    first, *later = (size for size in rounds.sizes if size <= (rounds.most or 0))
    ask_for_seeds(folder, {cell.number for cell in cells}, first)  # a void table starts the rounds anew
    driver.run_jobs([cell.with_seeds(first) for cell in cells], "Training")
    asked, results = {cell.number for cell in cells}, load_results(folder)
    for size in later:
        if stop.is_set() and not results.complete:
            break
        verdicts = Verdicts(comparison_of(results)).against_baseline
        undecided = [verdict for verdict in verdicts if _can_go_on(verdict, size, asked)]
        if not undecided:
            break
        wanted = {cell.record.number for verdict in undecided for cell in (verdict.cell, verdict.other)}
        ask_for_seeds(folder, wanted & asked, size)
        if any(len(verdict.cell.record.seeds) < size for verdict in undecided):
            note(f"{counted(len(undecided), 'comparison')} undecided: going on to {size} seeds.")
        more = [cell.with_seeds(size) for cell in cells if cell.number in wanted]
        driver.run_jobs(more, f"Training up to {size} seeds")
        results = load_results(folder)
    return [record for record in results.records if record.number in asked]


def _can_go_on(verdict: Verdict, size: int, asked: set[int]) -> bool:
    """Not if a cell's seeds have all failed, or if it lacks seeds and the command leaves it out."""
    return verdict.result == "undecided" and all(
        cell.finished_scores and (cell.record.number in asked or cell.first_scores(size) is not None)
        for cell in (verdict.cell, verdict.other)
    )
