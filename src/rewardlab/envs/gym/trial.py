"""The one check of an environment before training: a few episodes of random actions."""

import math
import traceback
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils.passive_env_checker import check_action_space, check_observation_space

from rewardlab.core.errors import InputError
from rewardlab.core.secrets import hidden
from rewardlab.envs.gym import spaces
from rewardlab.envs.gym.dynamics import Copy, Habits
from rewardlab.envs.gym.making import Recipe
from rewardlab.envs.gym.masks import convention_of
from rewardlab.envs.gym.randomness import Draws, imports_random, module_states, own_generators
from rewardlab.envs.problem import RUNNING, Choices, Dimension, Ranges

CHECKED_STEPS = 200
EPISODES, EPISODES_STEPS, LONGEST = 10, 10_000, 50_000
"""Without a limit: up to so many episodes, begun within so many steps, of at most so many steps."""
LEAST_CUTOFF, MARGIN = 1_000, 4
Dimensions = tuple[Dimension, ...]


@dataclass(frozen=True)
class Findings:
    habits: Habits
    observations: Dimensions
    actions: Choices | Ranges
    spaces: tuple[gymnasium.Space, gymnasium.Space]
    renders: bool
    exclusive: bool
    notes: tuple[str, ...]


def try_out(recipe: Recipe, masks: bool, for_scoring: bool = False) -> Findings:
    """Raises an `InputError` for what training would trip over, or get wrong.

    Any other error after the first reset only ends the trial, with a note: if training meets it too, that
    logs its traceback. One for scoring would be met only after all the training, and is refused.
    """
    key = "env.eval_kwargs" if for_scoring else "env.kwargs"
    notes: list[str] = []
    with warnings.catch_warnings(action="ignore"):
        with _blamed(recipe, key, "when it is made"):
            first = Copy(recipe, Habits(Draws(), None, None))
        env, lengths = first.env, list[int]()
        with closing(first):
            with _blamed(recipe, key, "in reset"):
                observations = _check_reset(first, masks)
            with _blamed(recipe, key, "in a trial episode"), nullcontext() if for_scoring else _noted(notes):
                _check_step(first, masks)
                observations, lengths = _play(first, observations, endless=recipe.limit is None)
                first.habits = replace(first.habits, draws=_draws(first, len(observations)))
            habits = first.habits
            exclusive = not _opens_beside(recipe, habits)
        if recipe.limit is None:
            cutoff = math.ceil(MARGIN * max(lengths, default=0) / LEAST_CUTOFF) * LEAST_CUTOFF
            habits = replace(habits, cutoff=max(cutoff, LEAST_CUTOFF))
            with suppress(InputError):  # all designs get the same limit, unless only wrappers make it run
                if recipe.wrappers:
                    habits = replace(
                        habits, cutoff=try_out(replace(recipe, wrappers=()), masks).habits.cutoff
                    )
    if left_out := spaces.left_out(env.observation_space):
        notes.append(f"Agents see only numbers, so the observation's {' and '.join(left_out)} is left out.")
    if habits.masks:
        notes.append(f"Agents take only the actions that {habits.masks} allows.")
    own_spaces = env.observation_space, env.action_space
    renders = "rgb_array" in env.metadata.get("render_modes", ())
    return Findings(habits, observations, first.actions, own_spaces, renders, exclusive, tuple(notes))


@contextmanager
def _blamed(recipe: Recipe, key: str, when: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace("The environment", f"env.id={recipe.id}", 1)) from None
    except Exception as error:  # the user's code may raise anything
        given = f" with {key}={hidden(dict(recipe.kwargs))}" if recipe.kwargs else ""
        cause = str(error).partition(" was raised from the environment creator")[0]
        advice = " Set it with env.kwargs.NAME=VALUE." if "required positional argument" in cause else ""
        failure = f"env.id={recipe.id} fails {when}{given}"
        raise InputError(f"{failure}: {type(error).__name__}: {cause}{advice}") from error


@contextmanager
def _noted(notes: list[str]) -> Iterator[None]:
    """The error's message is left out, since it may quote a secret."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the user's code may raise anything
        place = traceback.extract_tb(error.__traceback__)[-1]
        notes.append(
            f"A trial episode ended with {type(error).__name__} at {Path(place.filename).name}:"
            f"{place.lineno}, before it showed which random generators the environment draws from. So steps "
            "are slower, and a seed may not repeat."
        )


def _check_reset(copy: Copy, masks: bool) -> Dimensions:
    """Returns the dimensions of an observation."""
    env = copy.env
    check_observation_space(env.observation_space)
    check_action_space(env.action_space)
    copy.streams.seed(0)
    with _interface():
        result = copy.reset_env(0)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict | None)):
        raise InputError("The environment's reset must return two things: `return observation, {}`.")
    copy.habits = replace(copy.habits, masks=convention_of(env, *result) if masks else None)
    dimensions = tuple(spaces.dimensions(env.observation_space))
    copy.reset(0, np.zeros(len(dimensions)))
    return dimensions


def _check_step(copy: Copy, masks: bool) -> None:
    env, action = copy.env, _any_action(copy, np.random.default_rng(0))
    with _interface():
        result = env.step(copy.unflatten(action))
    if not (isinstance(result, tuple) and len(result) == 5):
        raise InputError(_FIVE)
    if masks and not copy.habits.masks:
        copy.habits = replace(copy.habits, masks=convention_of(env, result[0], result[4]))


_FIVE = (
    "The environment's step must return five things: `return observation, reward, terminated, truncated, "
    "{}`. The old `done` is `terminated`, or `truncated` where a time limit ended the episode."
)


@contextmanager
def _interface() -> Iterator[None]:
    """Wrappers meet the old interface first, and Python's words for that name no cure."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if any(f"unexpected keyword argument '{name}'" in str(error) for name in ("seed", "options")):
            raise InputError(
                "The environment's reset must take a seed: `def reset(self, *, seed=None, options=None)`, "
                "starting with `super().reset(seed=seed)`."
            ) from None
        if "expected 5, got 4" in str(error):
            raise InputError(_FIVE) from None
        raise


def _any_action(copy: Copy, random: np.random.Generator) -> np.ndarray:
    masks = copy.mask[None] if copy.habits.masks else None
    return copy.actions.sample(random, 1, masks)[0].astype(float)


def _play(copy: Copy, dimensions: Dimensions, endless: bool) -> tuple[Dimensions, list[int]]:
    """The dimensions with the values seen in them, and the lengths of the episodes that ended."""
    observation, random = np.zeros(len(dimensions)), np.random.default_rng(0)
    low, high = np.full(len(dimensions), np.inf), np.full(len(dimensions), -np.inf)
    lengths: list[int] = []
    steps = 0
    while steps < CHECKED_STEPS or (endless and len(lengths) < EPISODES and steps < EPISODES_STEPS):
        copy.reset(len(lengths), observation)
        ended = RUNNING
        while ended == RUNNING and (copy.steps < LONGEST if endless else steps < CHECKED_STEPS):
            np.fmin(low, observation, out=low), np.fmax(high, observation, out=high)
            ended, steps = copy.step(_any_action(copy, random), observation)[-1], steps + 1
        if ended == RUNNING:
            break
        lengths.append(copy.tap.steps)
    seen = zip(low.tolist(), high.tolist(), strict=True)
    return tuple(replace(d, seen=span) for d, span in zip(dimensions, seen, strict=True)), lengths


def _draws(copy: Copy, width: int) -> Draws:
    """Play a little more, and watch which generators move and which outlive a reset."""
    env, observation, random = copy.env, np.zeros(width), np.random.default_rng(0)
    earlier = own_generators(env)
    copy.streams.seed(0)
    states: dict[str, Any] = module_states()
    copy.reset_env(0)
    moved = {name for name, state in module_states().items() if states.get(name) != state}
    copy.reset(0, observation)
    states = module_states()
    while copy.steps < 20 and copy.step(_any_action(copy, random), observation)[-1] == RUNNING:
        pass
    moved |= {name for name, state in module_states().items() if states.get(name) != state}
    paths = (path for path, generator in own_generators(env).items() if earlier.get(path) is generator)
    return Draws(tuple(sorted(moved | ({"random"} if imports_random(env) else set()))), tuple(paths))


def _opens_beside(recipe: Recipe, habits: Habits) -> bool:
    """Whether a second copy can be open at the same time, which many simulators do not allow."""
    try:
        Copy(recipe, habits).close()
    except Exception:
        return False
    return True
