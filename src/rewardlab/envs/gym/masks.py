"""The conventions by which an environment says which actions are allowed."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

import gymnasium
import numpy as np

from rewardlab.core.errors import InputError
from rewardlab.envs.problem import Choices, Ranges

Convention = Literal["action_masks()", "info['action_mask']", "observation['action_mask']"]
_OFF = "To ignore its masks, set env.masks=false."


def convention_of(env: gymnasium.Env, observation: Any, info: Any) -> Convention | None:
    if env.has_wrapper_attr("action_masks"):
        return "action_masks()"
    if isinstance(info, Mapping) and "action_mask" in info:
        return "info['action_mask']"
    if isinstance(observation, Mapping) and "action_mask" in observation:
        return "observation['action_mask']"
    return None


def read_mask(
    convention: Convention,
    actions: Choices | Ranges,
    env: gymnasium.Env,
    observation: Any,
    info: Any,
    goes_on: bool,
) -> np.ndarray:
    """A flag for each option of each of the action's dimensions, one dimension after another."""
    if not isinstance(actions, Choices):
        raise InputError(f"The environment has {convention}, but real actions cannot be masked. {_OFF}")
    if convention == "action_masks()":
        mask = env.get_wrapper_attr("action_masks")
        mask = mask() if callable(mask) else mask
    else:
        mask = (info if convention == "info['action_mask']" else observation).get("action_mask")
    if mask is None:
        raise InputError(
            f"The environment gives {convention} only at times. Give it from reset and from every step that "
            f"does not end the episode. {_OFF}"
        )
    values = np.asarray(np.hstack(mask) if actions.width > 1 and isinstance(mask, tuple | list) else mask)
    flags, has_options = _flags(tuple(values.ravel().tolist()), actions.sizes)
    if flags is None:
        raise InputError(
            f"The environment's {convention} is {mask}. It must be a 1 (allowed) or a 0 for each of the "
            f"{sum(actions.sizes)} options of the action space. {_OFF}"
        )
    if goes_on and not has_options:
        raise InputError(
            f"The environment's {convention} allows no action, yet the episode goes on. End it there. {_OFF}"
        )
    return flags


@lru_cache(maxsize=1024)
def _flags(values: tuple[Any, ...], sizes: tuple[int, ...]) -> tuple[np.ndarray | None, bool]:
    """None unless they are a mask. Second, whether it leaves an option in each dimension."""
    if len(values) != sum(sizes) or not set(values) <= {0, 1}:
        return None, False
    flags = np.array(values, bool)
    return flags, bool(np.logical_or.reduceat(flags, Choices(sizes).starts).all())
