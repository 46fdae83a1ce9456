"""Getting jobs' problems. A user's environment is tried out in a worker, where a crash costs only its job."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import cloudpickle

from rewardlab.core.errors import InputError
from rewardlab.core.secrets import hide_in_message
from rewardlab.envs.base import Env
from rewardlab.envs.problem import Problem
from rewardlab.envs.settings import Gym
from rewardlab.mdp.dynamics import TabledProblem
from rewardlab.mdp.enumeration.fingerprints import fingerprint
from rewardlab.running.workers import CallFailed, Worker, WorkerDied
from rewardlab.store.job import Job


class Problems:
    """Jobs with the same environment share its trial episodes and, whatever their weights, its table."""

    def __init__(self) -> None:
        self._known: dict[Any, Problem | InputError | None] = {}
        self._designed: dict[Any, Problem] = {}
        self._tabled: dict[Any, Problem] = {}
        self.void: set[str] = set()
        """The keys of the environments that are to have no table."""

    def of(self, job: Job, worker: Worker) -> Problem | None:
        """Checked against the job's agent. None if the environment kills its worker."""
        if (key := (env := job.env.without_terms()).identity()) not in self._known:
            self._known[key] = _fetch(env, worker)
        problem = self._known[key]
        if isinstance(problem, InputError):
            raise problem
        if problem is None:
            return None
        job.check(problem)
        if (design := (key, fingerprint(job.reward_design.unweighted()))) not in self._designed:
            self._designed[design] = _designed(job, problem, worker)
        problem = self._designed[design]
        if not isinstance(job.env, Gym):
            return problem
        effort = design, job.enumeration_steps, job.budget < job.enumeration_steps
        if effort not in self._tabled:
            self._tabled[effort] = _tabled(job, problem, worker)
        tabled = self._tabled[effort]
        is_void = isinstance(tabled, TabledProblem) and self.void.intersection(tabled.use.environments)
        return problem if is_void else tabled

    def required(self, job: Job, worker: Worker) -> Problem:
        """The same, for work that cannot do without it."""
        if (problem := self.of(job, worker)) is None:
            raise WorkerDied("the worker process died in the environment's trial episodes")
        return problem

    def known(self, job: Job) -> Problem | None:
        """If `of` has found it."""
        problem = self._known.get(job.env.without_terms().identity())
        return None if isinstance(problem, InputError) else problem


def _designed(job: Job, problem: Problem, worker: Worker) -> Problem:
    """Try the job's terms and score."""
    if job.env.bonus.terms or job.score:
        from rewardlab.envs.trying import try_design

        if notes := in_worker(worker, try_design, problem, job.reward_design):
            problem = replace(problem, notes=(*problem.notes, *notes))
    return problem


def _tabled(job: Job, problem: Problem, worker: Worker) -> Problem:
    """Where it is cheap, the problem gains its table under the job's terms and score."""
    from rewardlab.mdp.tables import with_failure

    tabled = in_worker(worker, _with_any_table, job, problem)
    return tabled or with_failure(problem, "its worker process died")


def _with_any_table(job: Job, problem: Problem) -> Problem:
    from rewardlab.mdp.tables import finite_if_cheap

    return finite_if_cheap(job, problem) or problem


def _fetch(env: Env, worker: Worker) -> Problem | InputError | None:
    try:
        return in_worker(worker, trial) if (trial := env.trial()) else env.problem()
    except InputError as error:
        return error


def in_worker(worker: Worker, function: Callable[..., Any], *arguments: Any) -> Any:
    """For a check. Its `InputError` is raised here. None if it kills the worker, and then another."""
    for _ in range(2):
        try:
            answer = cloudpickle.loads(worker.call(_answer_or_refusal, function, *arguments))
            if isinstance(answer, InputError):
                raise InputError(hide_in_message(str(answer)))
            return answer
        except WorkerDied:
            continue
        except CallFailed as failure:
            raise InputError(
                hide_in_message(f"A worker cannot try the environment: {failure.args[0]}")
            ) from None
    return None


def _answer_or_refusal(function: Callable[..., Any], *arguments: Any) -> bytes:
    try:
        return cloudpickle.dumps(function(*arguments))  # it may hold a notebook's class
    except InputError as error:
        return cloudpickle.dumps(error)


def refuse_idle(given: Iterable[str], jobs: Sequence[tuple[Job, Problem | None]]) -> None:
    """Refuse a key that has no effect in any of the jobs."""
    idle = {key: "" for key in given if key.startswith(("env.", "agent.", "greedy"))}
    for job, problem in jobs:
        if not idle or problem is None:
            return
        reasons = job.env.idle_options() | job.agent.idle_options(problem)
        if job.greedy:
            reasons.pop("greedy", None)
        idle = {key: reasons[key] for key in idle if key in reasons}
    for key, reason in idle.items():
        raise InputError(f"{key} has no effect here: {reason}.")
