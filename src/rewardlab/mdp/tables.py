"""Getting an environment's model: from the disk or by enumeration, and always checked before it is used."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

import rewardlab
from rewardlab.core.digests import digest
from rewardlab.core.errors import InputError
from rewardlab.core.inputs import fingerprint_of, inputs_noted
from rewardlab.designs.design import Design
from rewardlab.envs.gym.problem import GymProblem
from rewardlab.envs.gym.randomness import layers
from rewardlab.envs.problem import Choices, Problem
from rewardlab.envs.settings import Gym
from rewardlab.mdp.dynamics import FiniteProblem, with_model
from rewardlab.mdp.enumeration.checking import Follower, check
from rewardlab.mdp.enumeration.patching import variables_of
from rewardlab.mdp.enumeration.search import Limits, enumerated
from rewardlab.mdp.enumeration.simulator import Simulator, Subject, quietly
from rewardlab.mdp.findings import left_out_note
from rewardlab.mdp.model import Model
from rewardlab.mdp.table import NoTable, Table, TooLarge
from rewardlab.store.files import read_arrays, write_arrays
from rewardlab.store.job import Job

OUTCOMES_A_STATE, BYTES_A_STATE = 25, 10_000
"""These limits grow with env.max_states."""
CHEAP_NUMBERS, CHEAP_STEP_SECONDS = 2_000_000, 0.002
"""In all the observations together, and the slowest step that is worth the wait."""
LEAST_CHECKED, MOST_CHECKED = 3_000, 20_000
"""Real steps."""
CACHE_BYTES, _LEAST_BYTES = 10**9, 10**6
"""Each table counts as at least the second, which keeps their number down."""


def subjects(problem: GymProblem, design: Design) -> tuple[Subject, Subject]:
    """Of training and of evaluation."""
    return Subject(*problem.training, design), Subject(*problem.evaluation, design, is_scored=True)


def model_of(env: Gym, problem: GymProblem, design: Design, cheap_steps: int | None = None) -> Model:
    """Raises `NoTable` if there is none, or none that is cheap and can be had in `cheap_steps`."""
    if not isinstance(problem.actions, Choices):
        raise NoTable("its actions are real numbers. A wrapper that offers a few of them would do")
    most = env.max_states
    limits = Limits(most, OUTCOMES_A_STATE * most, max(BYTES_A_STATE * most, 10**9))
    if cheap_steps:
        states = min(most, CHEAP_NUMBERS // len(problem.observations))
        limits = replace(limits, states=states, steps=cheap_steps, step_seconds=CHEAP_STEP_SECONDS)
    training, evaluation = subjects(problem, design)
    table, wrappers_end_episodes = _table(env, training, limits)
    is_same = training.recipe is evaluation.recipe and not wrappers_end_episodes
    model = Model(table, table if is_same else _table(env, evaluation, limits)[0])
    _ = model.counterparts  # which may refuse
    return model


def finite_if_cheap(job: Job, problem: Problem) -> FiniteProblem | None:
    """For training, which goes on without a table whatever keeps the environment from having one."""
    env = job.env
    if not (isinstance(env, Gym) and isinstance(problem, GymProblem) and env.max_states) or problem.exclusive:
        return None
    try:
        model = model_of(env, problem, job.reward_design, job.enumeration_steps)
    except Exception:
        return None
    table = model.training
    note = f"Agents train on a table of its {table.states:,} states, and are scored on the real environment."
    if table.left_out:
        note += f" {left_out_note(table.left_out)}"
    finite = with_model(problem, model)
    return (
        replace(finite, is_for_training=True, notes=(*problem.notes, note)) if env.train_on_table else finite
    )


def _table(env: Gym, subject: Subject, limits: Limits) -> tuple[Table, bool]:
    """With whether wrappers end episodes of their own. That a table is not cheap is kept too."""
    path, is_cheap = _folder() / f"{_fingerprint(env, subject, limits)}.safetensors", limits.steps < math.inf
    header: dict[str, Any] = {}
    with suppress(InputError, OSError):  # it is not there, or the environment has changed all the same
        arrays, header = read_arrays(path)
        path.touch()
        if header["fingerprint"] != fingerprint_of(header["inputs"]):
            header = {}
        elif arrays:
            return _checked(subject, Table(**arrays, **header["table"])), header["wrappers_end_episodes"]  # type: ignore[arg-type]
    if "too_large" in header:
        raise TooLarge(header["too_large"])
    try:
        with _progress(is_shown=not is_cheap) as progress, inputs_noted() as inputs:
            table, are_ended = enumerated(subject, limits, env.keep_state, env.ignore_state, progress)
    except TooLarge as error:
        if is_cheap:
            _save(path, {}, {"too_large": str(error)}, inputs)
        raise
    _checked(subject, table)
    parts = {field.name: getattr(table, field.name) for field in fields(table)}
    arrays = {name: parts.pop(name) for name, part in list(parts.items()) if isinstance(part, np.ndarray)}
    _save(path, arrays, {"table": parts, "wrappers_end_episodes": are_ended}, inputs)
    return table, are_ended


def _checked(subject: Subject, table: Table) -> Table:
    with quietly(), closing(Follower(subject, table)) as follower:
        check(follower, min(max(len(table.ended) // 4, LEAST_CHECKED), MOST_CHECKED))
    return table


@contextmanager
def _progress(is_shown: bool) -> Iterator[Any]:
    console = Console(stderr=True)
    columns = "Enumerating", BarColumn(), MofNCompleteColumn(), "states", TimeElapsedColumn()
    hidden = not (is_shown and console.is_terminal)
    with Progress(*columns, console=console, transient=True, disable=hidden, redirect_stdout=False) as bar:
        task = bar.add_task("")
        yield lambda done, found: bar.update(task, completed=done, total=found)


def _fingerprint(env: Gym, subject: Subject, limits: Limits) -> str:
    """Of the code, and of the data that it holds once it has been reset. No weight and no γ counts."""
    design, recipe = subject.design, subject.recipe
    terms = [(term.info, bool(term.potential)) for term in design.bonus.terms.values()]
    code = design.functions()
    with quietly(), closing(Simulator(subject)) as simulator:
        simulator.reset(0)
        found = [layer for _, layer in layers(simulator.copy.env) if layer is not simulator.copy.tap]
        data = [{name: value for name, value in vars(layer).items() if name != "env"} for layer in found]
        made = digest((data, variables_of([*map(type, found), *code])))
    options = recipe.kwargs, recipe.reset_options, subject.limit, subject.habits.masks, subject.is_scored
    choices = env.keep_state, env.ignore_state, limits
    return digest((_own_code(), env.digests(), made, terms, design.score_key, code, options, choices))


@cache
def _own_code() -> str:
    package = Path(rewardlab.__file__).parent
    files = sorted(file for part in ("mdp", "envs", "designs") for file in (package / part).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _folder() -> Path:
    return platformdirs.user_cache_path("rewardlab") / "tables"


def _save(path: Path, arrays: dict[str, np.ndarray], header: dict[str, Any], inputs: set[str]) -> None:
    """The tables that were used longest ago make room. A failure only costs another enumeration."""
    total = 0
    with suppress(OSError):
        write_arrays(
            path, arrays, header | {"inputs": sorted(inputs), "fingerprint": fingerprint_of(sorted(inputs))}
        )
        for file in sorted(path.parent.iterdir(), key=lambda file: -file.stat().st_mtime):
            total += max(file.stat().st_size, _LEAST_BYTES)
            if total > CACHE_BYTES and file != path:
                file.unlink()
