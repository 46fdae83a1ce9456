"""The conventions by which an environment says which actions are allowed."""

from collections.abc import Mapping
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
    convention: Convention, actions: Choices | Ranges, env: gymnasium.Env, observation: Any, info: Any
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
    flags = np.asarray(
        np.hstack(mask) if actions.width > 1 and isinstance(mask, tuple | list) else mask
    ).ravel()
    if len(flags) != sum(actions.sizes) or not set(flags.tolist()) <= {0, 1}:
        raise InputError(
            f"The environment's {convention} is {mask}. It must be a 1 (allowed) or a 0 for each of the "
            f"{sum(actions.sizes)} options of the action space. {_OFF}"
        )
    return flags.astype(bool)


def refuse_dead_end(convention: Convention, actions: Choices, flags: np.ndarray) -> None:
    if np.count_nonzero(np.logical_or.reduceat(flags, actions.starts)) < actions.width:
        raise InputError(
            f"The environment's {convention} allows no action, yet the episode goes on. End it there. {_OFF}"
        )
