"""Whether jobs with other `env.kwargs` are scored on the same task, by replaying each one's episodes.

Arguments that change only the reward leave a named score alone: the same seeds and actions then give episodes
of the same length and score. Random actions may never reach a difference, so trained policies play too.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rewardlab.agents.base import Arrays, Policy
from rewardlab.core.errors import InputError
from rewardlab.core.notes import note
from rewardlab.core.readings import changed
from rewardlab.designs.bonus import Bonus
from rewardlab.designs.design import Design
from rewardlab.designs.meter import Meter
from rewardlab.envs.gym.dynamics import Copy
from rewardlab.envs.gym.problem import GymProblem
from rewardlab.envs.problem import RUNNING
from rewardlab.running.problems import in_worker
from rewardlab.running.workers import Worker
from rewardlab.store.comparing import differ_in_arguments, task_key
from rewardlab.store.folder import read_manifest
from rewardlab.store.job import Job
from rewardlab.store.job_files import JobFiles
from rewardlab.store.plans import digests_of
from rewardlab.store.policies import load_policy
from rewardlab.store.records import JobRecord, Results

EPISODES, STEPS = 20, 2_000
"""Each policy plays up to so many whole episodes, begun within so many steps."""
MOST_POLICIES, MOST_TASKS = 3, 20
"""Of a job; and how many different tasks a job is held against."""


class TrainedJob(NamedTuple):
    job: Job
    policies: Sequence[Path] = ()


class Episode(NamedTuple):
    seed: int
    actions: list[Any]
    """As the environment itself was given them, inside any wrappers."""


@dataclass
class Task:
    """One job's evaluation, with the episodes of all the jobs that have its arguments."""

    problem: GymProblem
    design: Design
    episodes: list[Episode]


def trained_jobs_of(folder: Path, results: Results, jobs: Mapping[int, Job]) -> Iterator[TrainedJob]:
    """The cells or checks. One that is not among `jobs` is left out unless its code is still at hand."""
    _, plan = read_manifest(folder)
    stored = {cell.number: cell.digests for cell in plan.cells} if plan else {}
    for record in results.records:
        if record.role == "trial" or not record.config.get("score"):
            continue
        job = jobs.get(record.number)
        if job is None and not changed(results.inputs):
            job = _unchanged_job(record, {} if results.search else stored[record.number])
        if job:
            files = JobFiles(folder, record.number)
            policies = [files.policy_file(seed.seed) for seed in record.seeds if seed.metrics]
            yield TrainedJob(job, policies[:MOST_POLICIES])


def _unchanged_job(record: JobRecord, digests: Mapping[str, str]) -> Job | None:
    with suppress(InputError):
        job = Job.from_saved(record.config)
        return job if digests.items() <= digests_of(job).items() else None
    return None


def replays_of(jobs: Iterable[TrainedJob], worker: Worker) -> dict[str, str]:
    """From each `task_key` to the first one that scores alike. A task that fails when played has none."""
    alike: dict[str, list[TrainedJob]] = defaultdict(list)
    configs = {}
    for trained in jobs:
        config = trained.job.to_config()
        alike[task_key(config)].append(trained)
        configs[task_key(config)] = config
    replays: dict[str, str] = {}
    firsts: dict[str, Task] = {}
    refusals = []
    for key, config in configs.items():
        if not any(differ_in_arguments(config, other) for other in configs.values()):
            continue
        try:
            task = _task(alike[key], worker)
        except InputError as refusal:
            refusals.append(str(refusal))
            continue
        if task is None:
            continue
        rivals = [first for first in firsts if differ_in_arguments(config, configs[first])][:MOST_TASKS]
        replays[key] = next((first for first in rivals if _agree(firsts[first], task, worker)), key)
        if replays[key] == key:
            firsts[key] = task
    for cause in dict.fromkeys(refusals):
        note(f"A job cannot be replayed, so it is not ranked with those of other env.kwargs. {cause}")
    return replays


def _task(jobs: Sequence[TrainedJob], worker: Worker) -> Task | None:
    tasks: list[Task] = []
    for job, files in jobs:
        if files or not tasks:
            tasks.append(in_worker(worker, _played, job, [load_policy(file).arrays for file in files]))
    if not all(tasks):
        return None
    return replace(tasks[0], episodes=[episode for task in tasks for episode in task.episodes])


def _agree(first: Task, second: Task, worker: Worker) -> bool:
    try:
        return bool(in_worker(worker, _score_alike, first, second))
    except InputError:  # one cannot take the other's actions
        return False


def _played(job: Job, trained: Sequence[Arrays]) -> Task:
    """With episodes of random actions, and of these policies."""
    problem = job.env.problem()
    assert isinstance(problem, GymProblem)
    design, random = Design.of(Bonus(), 1, job.score), np.random.default_rng(0)

    def at_random(observations: np.ndarray, _: Any, masks: np.ndarray | None = None) -> np.ndarray:
        return problem.actions.sample(random, 1, masks)

    episodes: list[Episode] = []
    with closing(Copy(*problem.evaluation, is_scored=True)) as copy:
        copy.tap.meter = recorder = _Recorder(design, copy.env.unwrapped, keeps_info=False)
        for policy in (at_random, *(job.policy(problem, arrays) for arrays in trained)):
            steps, last = 0, len(episodes) + EPISODES
            while steps < STEPS and len(episodes) < last:
                _play(copy, problem, policy, len(episodes), None if job.scored_greedily else random)
                episodes.append(Episode(len(episodes), recorder.actions))
                steps += len(recorder.actions)
    return Task(problem, design, episodes)


class _Recorder(Meter):
    def begin(self, observation: Any) -> None:
        super().begin(observation)
        self.actions: list[Any] = []

    def observe(self, action: Any, *outcome: Any) -> None:
        super().observe(action, *outcome)
        self.actions.append(deepcopy(action))


def _play(copy: Copy, problem: GymProblem, policy: Policy, seed: int, random: Any) -> None:
    observations, ended = np.zeros((1, len(problem.observations)), problem.precision), RUNNING
    copy.reset(seed, observations[0])
    while ended == RUNNING:
        (action,) = policy(observations, random, copy.mask[None] if problem.masked else None)
        *_, ended = copy.step(np.array(action, float), observations[0])


def _score_alike(first: Task, second: Task) -> bool:
    """A simulator may allow no second copy, so they take turns. Most differences show at once."""
    episodes = first.episodes + second.episodes
    return all(
        np.allclose(_outcomes(first, some), _outcomes(second, some), rtol=1e-9, atol=0)
        for some in (episodes[:1], episodes[1:])
    )


def _outcomes(task: Task, episodes: Sequence[Episode]) -> list[tuple[int, bool, float]]:
    """For each episode's seed and actions: how many steps are taken, whether that ends it, and the score."""
    recipe, habits = task.problem.evaluation
    outcomes = []
    with closing(Copy(replace(recipe, wrappers=()), replace(habits, masks=None))) as copy:
        tap = copy.tap
        tap.meter = meter = Meter(task.design, copy.env.unwrapped, keeps_info=False)
        for seed, actions in episodes:
            copy.streams.seed(seed, copy.env)
            copy.reset_env(seed)
            for action in actions:
                tap.step(deepcopy(action))
                if tap.terminated or tap.truncated:
                    break
            outcomes.append((tap.steps, tap.terminated or tap.truncated, meter.score + meter.last))
    return outcomes
