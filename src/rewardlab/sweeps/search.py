"""A search: ask for a trial, train it, prune it or tell its value; then check the best on unseen seeds."""

import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import optuna
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from rewardlab.core.errors import InputError
from rewardlab.core.notes import note
from rewardlab.running.driver import Driver, Task
from rewardlab.running.job_run import JobRun
from rewardlab.running.planned import PlannedJob
from rewardlab.running.problems import Problems
from rewardlab.running.training import RUNGS
from rewardlab.running.workers import Worker
from rewardlab.store.files import write_atomically, write_json
from rewardlab.store.folder import SEARCH
from rewardlab.store.job import MAX_SEEDS, Job
from rewardlab.store.job_files import job_folder, job_numbers, load_record, save_record
from rewardlab.store.plans import Plan
from rewardlab.store.records import JobRecord, Results, Search, SeedResult, Trial
from rewardlab.sweeps.pruning import make_pruner
from rewardlab.sweeps.sampling import ResumableSampler, make_sampler, suggest
from rewardlab.sweeps.screening import Screen, has_weights, plain_params
from rewardlab.sweeps.space import MakeJob, Space, check_space, ends, refuse_incomparable, required_params
from rewardlab.sweeps.study import open_study, quiet_optuna, storage_errors, value_of
from rewardlab.sweeps.tuning import Tuning

Describe = Callable[[Mapping[str, Any]], str]
"""From parameters to the command that trains them."""


class Candidate(NamedTuple):
    """For a check on unseen seeds."""

    trial: int | Literal["plain"] | None
    """As in `Search.checked`."""
    params: dict[str, Any]


class SearchRun:
    def __init__(
        self, make_job: MakeJob, space: Space, tuning: Tuning, describe: Describe | None, worker: Worker
    ) -> None:
        """Refuses a bad space or sampler, before any folder is taken."""
        quiet_optuna()
        make_sampler(tuning, tuning.sampler_seed)
        self.make_job, self.space, self.tuning, self.describe = make_job, space, tuning, describe
        self.problems, self._lock = Problems(), threading.Lock()  # SQLite takes one writer at a time
        self.sign = -1 if tuning.direction == "minimize" else 1
        self._note_once = cache(note)  # the search begins again if a table is voided
        self._plans: dict[str, Plan] = {}
        self.checked_jobs: dict[int, Job] = {}
        """Those of the checks on unseen seeds, by their numbers."""
        self.required = required_params(partial(self._plan_and_try, worker), space)
        self.plan = self._plans[repr(self.required)]
        self.base, *others = (make_job(self.required | end) for end in [{}, *ends(space)])
        if any(job.seeds == "auto" for job in (self.base, *others)):
            raise InputError(
                "seeds=auto is for grids. A search checks its trials on hydra.sweeper.check_seeds seeds."
            )
        check_space(make_job, space, self.required)
        self.extremes = [(job, self.problems.of(job, worker)) for job in (self.base, *others)]
        """The untuned job, and those at each parameter's ends, with their problems."""

    def _plan_and_try(self, worker: Worker, params: Mapping[str, Any]) -> None:
        job, sweep = self.make_job(params), {key: repr(kind) for key, kind in self.space.items()}
        self._plans.setdefault(repr(params), Plan("search", [job], {"sweep": sweep}, self.tuning))
        self.problems.of(job, worker)

    def prepare(self, header: Results, driver: Driver) -> None:
        """Open the study, and find what its trials are checked against."""
        self.driver, self.folder = driver, driver.context.folder
        self.is_old = header.first_format == 1
        """Whether earlier trials reported training returns, and not scores."""
        study = self.study = open_study(self.folder, header, self.tuning)
        lengths = [job.budget for job, _ in self.extremes[1:] if "steps" in self.space]
        study.sampler = self.sampler = ResumableSampler(study, self.space, self.tuning)
        is_screened = self.tuning.sound_only and not self.tuning.custom_search_space
        self.screen = (
            Screen(self.make_job, self.problems) if is_screened and has_weights(self.space) else None
        )
        self.references = list(self._references())
        study.pruner = make_pruner(self.tuning, max(lengths, default=self.base.budget))

    @property
    def checks(self) -> int:
        """How many configs are to be trained on unseen seeds."""
        return len(self.references) + min(self.tuning.check_best, self.tuning.n_trials)

    def run(self) -> None:
        with storage_errors(self.study.where):
            self._finish()

    def _finish(self) -> None:
        """Finish the study, and keep search.json up with it."""
        tuning, base = self.tuning, self.base
        if (warmup := tuning.warmup_steps or 0) > base.budget * (RUNGS - 1) / RUNGS:
            self._note_once(
                f"hydra.sweeper.warmup_steps={warmup} outlasts a trial's reports, so no trial can be pruned."
            )
        log_scaled = [key for key, distribution in self.space.items() if getattr(distribution, "log", False)]
        begun = len(self.study.get_trials(deepcopy=False))
        if not begun and load_record(self.folder, 0):
            raise InputError(
                f"{self.folder} has trials that its study lacks. Restore it, or choose another out=."
            )
        wanted = max(tuning.n_trials, begun)
        search = Search(tuning.objective, tuning.direction or "maximize", wanted, log_scaled, trials=[])
        for key, kind in self.space.items():
            if isinstance(kind, FloatDistribution | IntDistribution) and not kind.single():
                search.intervals[key] = kind.low, kind.high
        if wanted > begun:
            self._shelve_checks()
        self._save(search)
        try:
            self.driver.run(self._tasks(), "Tuning", wanted * base.budget * len(base.seed_numbers))
            if not self.driver.context.stop.is_set():
                self._check(search)
        finally:
            self._save(search)

    def _save(self, search: Search) -> None:
        search.trials, search.refuted = [], 0
        for trial in self.study.get_trials(deepcopy=False):
            search.refuted += trial.user_attrs.get("refuted", 0)
            # Optuna gives a pruned trial its last report as a value.
            value = trial.value if trial.state == TrialState.COMPLETE else None
            search.trials.append(Trial(trial.number, trial.state.name, value, trial.params))
        write_json(self.folder / SEARCH, asdict(search))

    def _tasks(self) -> Iterator[Task]:
        earlier = self.study.get_trials(deepcopy=False)
        unfinished = [trial for trial in earlier if not trial.state.is_finished()]
        self.driver.context.advanced(
            (len(earlier) - len(unfinished)) * self.base.budget * len(self.base.seed_numbers)
        )
        for trial in unfinished:
            yield partial(self._try, trial)
        for _ in range(len(earlier), self.tuning.n_trials):
            yield partial(self._try, None)

    def _ask(self, unfinished: FrozenTrial | None, worker: Worker) -> optuna.Trial:
        with self._lock:
            self.sampler.passes = partial(self.screen.passes, worker) if self.screen else None
            self.sampler.refuted = 0
            trial = self.study.resume(unfinished.number) if unfinished else self.study.ask()
            for key, distribution in self.space.items():
                suggest(trial, key, distribution)
            if self.tuning.custom_search_space:
                self.tuning.custom_search_space(trial)
            if self.sampler.refuted:
                trial.set_user_attr("refuted", self.sampler.refuted)
            return trial

    def _try(self, unfinished: FrozenTrial | None, worker: Worker) -> JobRecord | None:
        trial = self._ask(unfinished, worker)
        reported = set(unfinished.intermediate_values if unfinished else ())
        try:
            job = self.make_job(trial.params)
            if self.tuning.custom_search_space and not self.is_old:
                refuse_incomparable([self.base, job], self.tuning.objective, worker)
            self.problems.of(job, worker)
            cell = PlannedJob(trial.number, trial.params, job, "trial", self.tuning.objective)
        except InputError as error:
            record = self._refused(trial, str(error))
        else:
            run = JobRun(cell, self.driver.context)
            prunes = not (self.is_old or isinstance(self.study.pruner, optuna.pruners.NopPruner))
            should_prune = partial(self._should_prune, trial, job, reported) if prunes else None
            trained = run.train(worker, run.waiting, should_prune)
            assert trained is not None
            record = trained
        with self._lock:
            if record.status == "finished":
                self.study.tell(trial, value_of(record, self.tuning.objective))
            elif record.status != "partial":
                state = TrialState.PRUNED if record.status == "pruned" else TrialState.FAIL
                self.study.tell(trial, state=state)
        return record

    def _refused(self, trial: optuna.Trial, reason: str) -> JobRecord:
        """The record of a trial whose parameters do not go together."""
        planned = PlannedJob(trial.number, trial.params, self.base, "trial")
        record = planned.record(SeedResult(seed, "failed", error=reason) for seed in self.base.seed_numbers)
        write_atomically(job_folder(self.folder, trial.number) / "error.log", reason)
        save_record(self.folder, record)
        return record

    def _should_prune(
        self, trial: optuna.Trial, job: Job, reported: set[int], step: int, scores: list[float]
    ) -> bool:
        if not scores or step < max(reported, default=0):
            return False
        warmup = 0.3 * job.budget if self.tuning.warmup_steps is None else self.tuning.warmup_steps
        with self._lock:
            if step not in reported:  # a resumed trial may have been cut off between its report and its end
                trial.report(sum(scores) / len(scores), step)
            return step >= warmup and trial.should_prune()

    def _candidates(self) -> dict[int, Candidate]:
        """The references and all complete trials, the best first, by the job number of their check."""
        trials = self.study.get_trials(deepcopy=False)
        complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
        distinct: dict[str, Candidate] = {}
        for trial in sorted(complete, key=lambda trial: -self.sign * trial.values[0]):
            distinct.setdefault(repr(trial.params), Candidate(trial.number, trial.params))
        return dict(enumerate([*self.references, *distinct.values()] if distinct else [], start=len(trials)))

    def _references(self) -> Iterator[Candidate]:
        """What the trials are checked against: the untuned config, unless refuted, and the plain reward."""
        if self.required:
            return
        plain = plain_params(self.base) if has_weights(self.space) else None
        if plain and self.screen and not self.screen.passes(self.driver.workers[0], {}):
            self._note_once("The audit refutes the untuned weights, so they are not among the final checks.")
        else:
            yield Candidate(None, {})
        if plain:
            yield Candidate("plain", plain)

    def _shelf(self, candidate: Candidate) -> Path:
        name = (
            f"trial-{candidate.trial}" if isinstance(candidate.trial, int) else candidate.trial or "untuned"
        )
        return self.folder / "jobs" / f"check-of-{name}"

    def _shelve_checks(self) -> None:
        """Checks are numbered after the trials, and so make way for more of those."""
        for number, candidate in self._candidates().items():
            if (path := job_folder(self.folder, number)).exists():
                path.rename(self._shelf(candidate))

    def _check(self, search: Search) -> None:
        tuning = self.tuning
        unseen = {"seed": self.base.seed + MAX_SEEDS, "seeds": tuning.check_seeds}
        cells, begun = [], set(job_numbers(self.folder))
        for place, (number, candidate) in enumerate(self._candidates().items()):
            if place < tuning.check_best + len(self.references) or number in begun:
                if (shelved := self._shelf(candidate)).exists():
                    shelved.rename(job_folder(self.folder, number))
                job = self.checked_jobs[number] = self.make_job(candidate.params).changed(unseen)
                cells.append(PlannedJob(number, candidate.params, job, "check"))
                search.checked[str(number)] = candidate.trial
        self._save(search)
        records = self.driver.run_jobs(cells, "Checking on unseen seeds")
        finished = [record for record in records if record.status == "finished"]
        if finished and not self.driver.context.stop.is_set():
            winner = max(finished, key=lambda record: self.sign * value_of(record, tuning.objective))
            search.winner = winner.number
            unseen["seeds"] = len(winner.seeds)
            direction = {"direction": self.base.direction} if self.base.direction else {}
            search.command = self.describe(winner.swept | unseen | direction) if self.describe else None
