"""When a table is found wrong: dropping all that rests on it, so that a resume trains it again."""

import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from rewardlab.core.errors import InputError, TableRefuted
from rewardlab.core.notes import note
from rewardlab.core.secrets import hide_in_message
from rewardlab.mdp.dynamics import TabledProblem
from rewardlab.running.holding import hold
from rewardlab.running.planned import PlannedJob
from rewardlab.running.problems import Problems
from rewardlab.running.workers import CallFailed, Worker, WorkerDied
from rewardlab.store.folder import delete_reports
from rewardlab.store.job import Job
from rewardlab.store.job_files import JobFiles, job_folder
from rewardlab.store.policies import load_policy
from rewardlab.store.records import JobRecord
from rewardlab.store.table_uses import TABLE, TableUse, Void, table_uses

OUTDATED = "outdated"
"""Where the jobs of release 0.2.0 go, since today's enumeration may only be stricter than theirs."""


def declare_void(folder: Path, environments: Iterable[str], reason: str) -> None:
    """From here on, the folder shows nothing that rests on these environments' tables."""
    void, reason = Void.of(folder), hide_in_message(reason)
    if new := set(environments) - void.reasons.keys():
        replace(void, reasons=void.reasons | dict.fromkeys(new, reason), is_cleared=False).save(folder)
        delete_reports(folder)
        note(
            f"The environment's table cannot be trusted: {reason}. Its audit and exact scores are dropped, "
            "and what was trained on it is trained again on the real environment."
        )


def refute(folder: Path, refuted: TableRefuted) -> None:
    from rewardlab.mdp.tables import remember

    declare_void(folder, refuted.environments, refuted.reason)
    remember(refuted)


@dataclass
class Voiding:
    """For a claimed folder, while nothing trains."""

    folder: Path
    problems: Problems
    worker: Worker
    asked: Mapping[int, Job]
    """The command's jobs, by number."""
    make_trial: Callable[[Mapping[str, Any]], Job] | None
    """In a search: from a trial's parameters to its job."""
    delete_study: Callable[[], None]

    def job_of(self, number: int, swept: Mapping[str, Any], config: Mapping[str, Any]) -> Job:
        """Raises an `InputError` for a cell of an earlier command that its saved config cannot make."""
        if self.make_trial:
            return self.make_trial(swept)
        return self.asked.get(number) or Job.from_config(config)

    def review(self, will_train: bool) -> None:
        """Before anything is set beside the jobs of earlier commands, see that their tables still stand."""
        self.clear()
        reviewed: list[TableUse] = []
        for number, use in table_uses(self.folder).items():
            if use.is_held and (use in reviewed or not will_train):
                continue
            if Void.of(self.folder).reasons.keys() & use.environments:
                continue
            if record := JobFiles(self.folder, number).as_it_stands():
                with suppress(InputError, CallFailed, WorkerDied):  # the job cannot be made any more
                    self._review(record, use)
                    reviewed.append(use)
        self.clear()

    def _review(self, record: JobRecord, use: TableUse) -> None:
        job = self.job_of(record.number, record.swept, record.config)
        problem = self.problems.required(job, self.worker)
        if not (isinstance(problem, TabledProblem) and problem.use.is_of_same_table(use)):
            declare_void(self.folder, use.environments, "an earlier command used one that it no longer has")
        elif use.is_trained_on and not problem.is_proved:
            declare_void(self.folder, use.environments, "an earlier command trained on one that is not exact")
        elif not use.is_held:
            try:
                for path in job_folder(self.folder, record.number).glob("seed-*.safetensors"):
                    saved = load_policy(path)
                    self.worker.call(hold, job, problem, saved.arrays, saved.seed)
            except TableRefuted as refuted:
                refute(self.folder, refuted)
            else:
                replace(use, is_held=True).save(self.folder, record.number)

    def clear(self) -> None:
        """Can be cut off anywhere, and begun again."""
        void = Void.of(self.folder)
        self.problems.void = set(void.reasons)
        if void.is_cleared:
            return
        delete_reports(self.folder)
        uses = void.uncleared(self.folder)
        if self.make_trial:
            self._clear_search(uses)
        else:
            self._clear_cells(void, uses)
        shutil.rmtree(self.folder / ".dropped", ignore_errors=True)
        replace(void, is_cleared=True).save(self.folder)

    def _clear_search(self, uses: Mapping[int, TableUse]) -> None:
        """Each trial has steered the later ones, so none stays."""
        self.delete_study()
        self._drop(self.folder / "jobs", is_kept=not all(use.is_held for use in uses.values()))

    def _clear_cells(self, void: Void, uses: Mapping[int, TableUse]) -> None:
        for number, use in uses.items():
            files = JobFiles(self.folder, number)
            record = files.as_it_stands()
            if not use.is_trained_on:
                if record:
                    files.save(_without_table(record))
                (files.path / TABLE).unlink(missing_ok=True)
                continue
            if record and (seeds := {seed.seed for seed in record.seeds if seed.is_finished}):
                void.owed[str(number)] = {"swept": record.swept, "config": record.config, "seeds": [*seeds]}
                void.save(self.folder)
            self._drop(files.path, is_kept=not use.is_held)

    def _drop(self, path: Path, is_kept: bool) -> None:
        """At one stroke."""
        target = self.folder / (OUTDATED if is_kept else ".dropped") / path.relative_to(self.folder)
        if path.exists():
            shutil.rmtree(target, ignore_errors=True)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)
        if is_kept:
            note(f"What an earlier release made of it is now in {target}.")

    def owed(self, has_rounds: bool) -> list[PlannedJob]:
        """The dropped seeds that the command does not ask for. Its rounds choose their seeds anew."""
        jobs = []
        for key, cell in Void.of(self.folder).owed.items():
            number, seeds = int(key), set(cell["seeds"])
            if number in self.asked:
                seeds = set() if has_rounds else seeds.difference(self.asked[number].seed_numbers)
            try:
                job = self.job_of(number, cell["swept"], cell["config"])
            except InputError as error:
                note(f"Job {number} is trained again when a command asks for it. {error}")
                continue
            for run in _runs(sorted(seeds)):
                jobs.append(PlannedJob(number, cell["swept"], job.replace(seed=run[0], seeds=len(run))))
        return jobs

    def forget_owed(self) -> None:
        if (void := Void.of(self.folder)).owed:
            replace(void, owed={}).save(self.folder)


def _runs(seeds: list[int]) -> list[list[int]]:
    """Of consecutive numbers."""
    return [[seed for _, seed in run] for _, run in groupby(enumerate(seeds), lambda pair: pair[1] - pair[0])]


def _without_table(record: JobRecord) -> JobRecord:
    seeds = [
        replace(seed, metrics={name: value for name, value in seed.metrics.items() if name != "exact_score"})
        for seed in record.seeds
    ]
    return replace(record, seeds=seeds, audit=None)
