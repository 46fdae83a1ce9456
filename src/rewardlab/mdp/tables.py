"""Getting an environment's model: from the disk or by enumeration, and always checked before it is used."""

import hashlib
import math
from contextlib import closing, suppress
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import gymnasium
import numpy as np

import rewardlab
from rewardlab.core.digests import digest
from rewardlab.core.errors import TableRefuted
from rewardlab.core.inputs import inputs_noted
from rewardlab.core.secrets import hide_in_message
from rewardlab.designs.design import Design
from rewardlab.envs.gym.problem import GymProblem
from rewardlab.envs.problem import Choices, Problem
from rewardlab.envs.settings import Gym
from rewardlab.mdp import table_cache
from rewardlab.mdp.dynamics import TabledProblem, gym_fields
from rewardlab.mdp.enumeration.checking import Follower, check
from rewardlab.mdp.enumeration.fingerprints import fingerprint
from rewardlab.mdp.enumeration.holders import layers_of
from rewardlab.mdp.enumeration.interruptions import place_of
from rewardlab.mdp.enumeration.progress import reporting
from rewardlab.mdp.enumeration.search import Limits, enumerated
from rewardlab.mdp.enumeration.simulator import Simulator, Subject, quietly
from rewardlab.mdp.findings import left_out_note
from rewardlab.mdp.model import Model
from rewardlab.mdp.table import NoTable, Table, TooLarge
from rewardlab.store.job import Job
from rewardlab.store.table_uses import TableUse, environments_of

OUTCOMES_A_STATE, BYTES_A_STATE = 25, 10_000
"""These limits grow with env.max_states."""
CHEAP_NUMBERS = 2_000_000
"""In all the observations together."""
FEW_STEPS, QUICK_STEP_SECONDS = 3_000, 0.002
"""An enumeration that could outlast a seed's training takes no more steps, unless each is as quick."""
LEAST_CHECKED, MOST_CHECKED = 3_000, 20_000
"""Real steps."""


def subjects(problem: GymProblem, design: Design) -> tuple[Subject, Subject]:
    """Of training and of evaluation."""
    return Subject(*problem.training, design), Subject(*problem.evaluation, design, is_scored=True)


class _Found(NamedTuple):
    table: Table
    wrappers_end_episodes: bool
    origin: dict[str, list[str]]
    """As in `TabledProblem.origins`."""


def model_of(env: Gym, problem: GymProblem, design: Design) -> Model:
    """Raises `NoTable` if there is none."""
    return _model(env, problem, design, _limits(env))[0]


def _limits(env: Gym) -> Limits:
    most = env.max_states
    return Limits(most, OUTCOMES_A_STATE * most, max(BYTES_A_STATE * most, 10**9))


def _model(
    env: Gym, problem: GymProblem, design: Design, limits: Limits
) -> tuple[Model, dict[str, list[str]]]:
    """With its origins."""
    if not isinstance(problem.actions, Choices):
        raise NoTable("its actions are real numbers. A wrapper that offers a few of them would do")
    training, evaluation = subjects(problem, design)
    trained = _table(env, training, limits)
    is_same = training.recipe is evaluation.recipe and not trained.wrappers_end_episodes
    scored = trained if is_same else _table(env, evaluation, limits)
    model = Model(trained.table, scored.table)
    _ = model.counterparts  # which may refuse
    return model, trained.origin | scored.origin


def finite_if_cheap(job: Job, problem: Problem) -> Problem | None:
    """A `TabledProblem`; None if the table is refused; after any other error, the problem with a note."""
    env = job.env
    if not (isinstance(env, Gym) and isinstance(problem, GymProblem) and env.max_states) or problem.exclusive:
        return None
    try:
        return _tabled(job, env, problem)
    except NoTable:
        return None
    except Exception as error:  # ours or the user's; the real environment needs no table
        return with_failure(problem, f"{type(error).__name__}: {str(error).rstrip('.')}{place_of(error)}")


def with_failure(problem: Problem, failure: str) -> Problem:
    text = f"Making the environment's table failed, so agents train without it: {hide_in_message(failure)}."
    return replace(problem, notes=(*problem.notes, text))


def _tabled(job: Job, env: Gym, problem: GymProblem) -> TabledProblem:
    """The clock may cost a short job its audit, but never decides what agents train on."""
    states = min(env.max_states, CHEAP_NUMBERS // len(problem.observations))
    limits = replace(_limits(env), states=states, steps=job.enumeration_steps)
    is_short, is_worth_it = job.budget < job.enumeration_steps, True
    try:
        untimed = replace(limits, steps=FEW_STEPS) if is_short else limits
        model, origins = _model(env, problem, job.reward_design, untimed)
    except TooLarge:
        if not is_short:
            raise
        timed, is_worth_it = replace(limits, step_seconds=QUICK_STEP_SECONDS), False
        model, origins = _model(env, problem, job.reward_design, timed)
    table = model.training
    is_proved = not (env.ignore_state or table.is_rounded or model.evaluation.is_rounded)
    use = TableUse(
        environments_of(job.to_config()["env"]),
        table.states,
        highest_score=float(model.horizon.most(model.scores, model.evaluation.allowed)),
        is_trained_on=env.train_on_table and is_proved and is_worth_it,
    )
    tabled = TabledProblem(**gym_fields(problem), model=model, use=use, origins=origins, is_proved=is_proved)
    if not use.is_trained_on:
        return tabled
    note = f"Agents train on a table of its {table.states:,} states, and are scored on the real environment."
    if table.left_out:
        note += f" {left_out_note(table.left_out)}"
    return replace(tabled, notes=(*problem.notes, note))


def _table(env: Gym, subject: Subject, limits: Limits) -> _Found:
    """That a table is not cheap is kept too. So is that one was refuted, which holds under any limits."""
    origin, is_cheap = _fingerprint(env, subject), limits.steps < math.inf
    if refuted := table_cache.load(origin):
        raise NoTable(refuted.facts["refuted"])
    name = digest((origin, limits))
    if entry := table_cache.load(name):
        if "too_large" in entry.facts:
            raise TooLarge(entry.facts["too_large"])
        with suppress(NoTable):  # the environment has changed all the same
            table = _checked(subject, Table(**entry.arrays, **entry.facts["table"]))  # type: ignore[arg-type]
            return _Found(table, entry.facts["wrappers_end_episodes"], {origin: entry.inputs})
    try:
        with reporting(not is_cheap, limits.states) as progress, inputs_noted() as inputs:
            table, are_ended = enumerated(subject, limits, env.keep_state, env.ignore_state, progress)
    except TooLarge as error:
        if is_cheap:
            table_cache.save(name, {}, {"too_large": str(error)}, inputs)
        raise
    _checked(subject, table)
    parts = {field.name: getattr(table, field.name) for field in fields(table)}
    arrays = {key: parts.pop(key) for key, part in list(parts.items()) if isinstance(part, np.ndarray)}
    table_cache.save(name, arrays, {"table": parts, "wrappers_end_episodes": are_ended}, inputs)
    return _Found(table, are_ended, {origin: sorted(inputs)})


def remember(refuted: TableRefuted) -> None:
    """No command gets that table again, until the environment changes."""
    for origin, inputs in refuted.origins.items():
        table_cache.save(origin, {}, {"refuted": hide_in_message(refuted.reason)}, inputs)


def _checked(subject: Subject, table: Table) -> Table:
    with quietly(), closing(Follower(subject, table)) as follower:
        check(follower, min(max(len(table.ended) // 4, LEAST_CHECKED), MOST_CHECKED))
    return table


def _fingerprint(env: Gym, subject: Subject) -> str:
    """Of the code, and of all the data that it can reach. No weight and no γ counts."""
    design, recipe = subject.design, subject.recipe
    terms = [(term.info, bool(term.potential)) for term in design.bonus.terms.values()]
    with quietly(), closing(Simulator(subject)) as simulator:
        made = fingerprint(
            layers_of(simulator.copy.env), design.functions(), recipe.kwargs, recipe.reset_options
        )
    options = recipe.spec.id, subject.limit, subject.habits.masks, subject.is_scored
    choices = env.keep_state, env.ignore_state
    versions = _own_code(), gymnasium.__version__
    return digest((versions, env.digests(), made, terms, design.score_key, options, choices))


@cache
def _own_code() -> str:
    package = Path(rewardlab.__file__).parent
    files = sorted(file for part in ("mdp", "envs", "designs") for file in (package / part).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
