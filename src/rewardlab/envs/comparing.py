"""The user's compiled code beside its Python, step by step, on the episodes of a policy.

Each step starts from the compiled code's state, so that differences in rounding do not add up.
"""

import math
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rewardlab.core.errors import TermsNeedPython
from rewardlab.core.guards import NotLikePython
from rewardlab.core.streams import Purpose, draw, generator
from rewardlab.designs.design import Design
from rewardlab.envs.batch import LENGTH, Batch
from rewardlab.envs.metered import metered, with_meter
from rewardlab.envs.problem import RUNNING, Dynamics, Problem

LEAST_STEPS = 300
"""The episode that is under way then is played to its end."""
Policy = Callable[[np.ndarray, np.random.Generator | None, np.ndarray | None], np.ndarray]


def held_to_python(bare: Problem, design: Design, policy: Policy, seed: int, greedy: bool) -> Problem:
    """The problem itself, or else one whose terms run in Python, if compiled they give other numbers.

    Raises `NotLikePython` if the environment's own code does.
    """
    has_compiled_terms = bool(design.functions()) and metered(bare, design).compiled
    if not (has_compiled_terms or bare.in_python()):
        return bare
    random = None if greedy else generator(seed, Purpose.EVALUATION_ACTIONS)
    with closing(Batch(bare, [seed], 1, Purpose.EVALUATION)) as batch:
        steps = list(_compared_steps(batch, policy, random))
    if has_compiled_terms and not _terms_agree(bare, design, seed, steps):
        return replace(bare, compiles_terms=False)
    return bare


def compare_on_random_steps(problem: Problem) -> None:
    """Raises `NotLikePython`."""

    def policy(observations: np.ndarray, random: Any, masks: np.ndarray | None) -> np.ndarray:
        return problem.actions.sample(random, 1, masks)

    steps = _compared_steps(Batch(problem, [0], 1), policy, np.random.default_rng(0))
    for _ in zip(range(LEAST_STEPS), steps, strict=False):
        pass


def _compared_steps(
    batch: Batch, policy: Policy, random: np.random.Generator | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The state before each step, and the action."""
    python, totals = batch.problem.in_python(), batch.tally.totals[0]
    while totals[LENGTH] < LEAST_STEPS:
        state, masks = batch.copies.states[0].copy(), None if batch.masks is None else batch.masks[0]
        action = np.array(policy(batch.observations[0], random, masks), float).ravel()
        if python:
            _step_both(batch, python, action)
        else:
            batch.step(action)
        yield state, action


def _step_both(batch: Batch, python: Dynamics, action: np.ndarray) -> None:
    copies = batch.copies
    state, observation = copies.states[0].copy(), copies.observations[0].copy()
    if not copies.episode[0, LENGTH]:
        _run(python.reset, state, draw(copies.keys[0], copies.started[0] - 1), observation)
        _compare_states(batch, python, "reset", state, observation)
        state, observation = copies.states[0].copy(), copies.observations[0].copy()
    is_last = copies.episode[0, LENGTH] + 1 >= copies.episode_steps
    step = batch.step(action)
    reward, _, ended = _run(python.step, state, action.copy(), observation)
    _compare("step", "the reward", [step.rewards.item()], [reward])
    _compare("step", "the ending", [step.ended.item()], [ended or (copies.ending if is_last else RUNNING)])
    if step.ended.item() == RUNNING:
        _compare_states(batch, python, "step", state, observation)
    else:  # the batch has begun the next episode
        _compare("step", "the observation", step.final_observations.ravel().tolist(), observation.tolist())


def _compare_states(batch: Batch, python: Any, method: str, state: np.ndarray, seen: np.ndarray) -> None:
    copies = batch.copies
    _compare(method, "the state", copies.states[0, :-2].tolist(), state[:-2].tolist())
    _compare(method, "the observation", copies.observations[0].tolist(), seen.tolist())
    if batch.problem.masked:
        allowed = copies.masks[0].copy()
        _run(python.mask, copies.states[0].copy(), allowed)
        _compare("mask", "the flags", copies.masks[0].tolist(), allowed.tolist())


def _run(method: Callable[..., Any], *arguments: Any) -> Any:
    try:
        with np.errstate(all="ignore"):
            return method(*arguments)
    except Exception as error:  # the user's code may raise anything
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise NotLikePython(
            f"The environment's {method.__name__} goes on when it is compiled, but as Python it raises "
            f"{type(error).__name__}: {error}, at {Path(frame.filename).name}:{frame.lineno}, `{frame.line}`."
        ) from None


def _compare(method: str, what: str, compiled: list[float], python: list[float]) -> None:
    if not _are_close(compiled, python):
        one, other = (" ".join(f"{number:.9g}" for number in numbers) for numbers in (compiled, python))
        raise NotLikePython(
            f"The environment's {method} gives {what} {one:.200} when it is compiled, and {other:.200} as "
            "Python. One cause is a sum of comparisons, which NumPy takes as `or`: put int() around each. "
            "With NUMBA_DISABLE_JIT=1 it runs as Python."
        )


def _are_close(one: Sequence[float], other: Sequence[float]) -> bool:
    """NumPy keeps a float32 narrow where Numba widens it."""
    return one == other or all(
        math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-7) or (math.isnan(a) and math.isnan(b))
        for a, b in zip(one, other, strict=True)
    )


def _terms_agree(
    bare: Problem, design: Design, seed: int, steps: list[tuple[np.ndarray, np.ndarray]]
) -> bool:
    def paid(is_compiled: bool) -> list[float]:
        problem, numbers = with_meter(bare, design, is_compiled), []
        with closing(Batch(problem, [seed], 1, Purpose.EVALUATION)) as batch:
            for state, action in steps:
                problem.bare_state(batch.copies.states[0])[:] = state
                step = batch.step(action)
                numbers += [step.rewards.item(), step.scores.item()]
        return numbers

    in_python = paid(is_compiled=False)
    try:
        return _are_close(paid(is_compiled=True), in_python)
    except TermsNeedPython:
        return False
