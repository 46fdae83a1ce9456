"""A loaded policy: on flat arrays, and in the environment's own terms."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from rewardlab.agents.base import Policy
from rewardlab.core.errors import InputError
from rewardlab.envs.problem import Choices, Problem


class LoadedPolicy:
    """What `SavedPolicy.policy` returns. Call it on flat arrays, or use `predict`."""

    def __init__(self, own: Policy, problem: Problem, needs_masks: bool) -> None:
        self.own, self.problem, self.needs_masks = own, problem, needs_masks

    def __call__(
        self, observations: np.ndarray, random: np.random.Generator | None, masks: Any = None
    ) -> np.ndarray:
        """From flat [episodes, observations] to flat [episodes, action width]."""
        observations, width = np.asarray(observations, float), len(self.problem.observations)
        if observations.shape[1:] != (width,):
            raise InputError(
                f"The policy takes observations of the shape [episodes, {width}], and not "
                f"{list(observations.shape)}. For the environment's own observations, use predict."
            )
        if not self.problem.masked:
            return self.own(observations, random, None)
        if masks is None and self.needs_masks:
            raise InputError(
                "This policy was trained with action masks, and knows nothing of forbidden actions. Pass the "
                "masks too: policy.predict(observation, masks=...) or policy(observations, random, masks)."
            )
        if masks is None:
            masks = self.problem.masks_in(observations)
        elif np.shape(masks) != (shape := (len(observations), self.problem.mask_size)):
            raise InputError(f"The masks must have the shape {list(shape)}, and not {list(np.shape(masks))}.")
        return self.own(observations, random, np.asarray(masks, bool))

    def predict(
        self, observation: Any, *, masks: Any = None, random: np.random.Generator | None = None
    ) -> Any:
        """Choose what to give the environment's `step`, for one observation or many.

        Args:
            observation: As the environment returns it, with the wrappers that it was trained with. Many come
                as a list, or batched as by a vector environment.
            masks: The action mask of each, if the environment has masks and the observation lacks them.
            random: A NumPy generator to sample actions with. Without one, the policy acts greedily.

        Returns:
            An action of the environment's action space, or an array of them.

        Example:
            >>> import gymnasium
            >>> job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=400, episodes=2)
            >>> quiet = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}}
            >>> _ = rl.run(job, out="acting", **quiet)
            >>> policy, env = rl.load_policy("acting").policy(), gymnasium.make("Pendulum-v1")
            >>> observation, info = env.reset(seed=0)
            >>> env.action_space.contains(policy.predict(observation))
            True
        """
        from rewardlab.envs.gym.spaces import unbatched, unflattener

        observation_space, action_space, flatten = self._spaces
        many = unbatched(observation_space, observation)
        each = [observation] if many is None else many
        if not each:
            return np.zeros((0, *action_space.shape), action_space.dtype)
        try:
            flat = np.array([np.ravel(flatten(one, True)) for one in each], float)
        except ValueError as error:  # an InputError's advice is for the environment's author
            raise InputError(
                f"predict takes an observation of {observation_space}, or many, and not {observation!r:.200}."
            ) from error
        if not np.isfinite(flat).all():
            raise InputError(f"predict was given a NaN or an infinity: {observation!r:.200}.")
        if masks is None and isinstance(each[0], Mapping) and "action_mask" in each[0]:
            masks = [one["action_mask"] for one in each]
        elif masks is not None and many is None:
            masks = [masks]
        chosen = self(flat, random, self._flat_masks(masks, len(each)))
        actions = list(map(unflattener(action_space), chosen))
        return actions[0] if many is None else np.array(actions, action_space.dtype)

    @cached_property
    def _spaces(self) -> tuple[Any, Any, Any]:
        from rewardlab.envs.gym.spaces import flat_spaces, flattener

        observation_space, action_space = self.problem.gym_spaces or flat_spaces(self.problem)
        return observation_space, action_space, flattener(observation_space)

    def _flat_masks(self, masks: Any, count: int) -> np.ndarray | None:
        space, size = self.problem.actions, self.problem.mask_size
        if masks is None or not (size and isinstance(space, Choices)):
            return None
        try:
            flags = np.array([np.hstack(mask) for mask in masks], bool).reshape(count, size)
        except (TypeError, ValueError):
            raise InputError(f"masks must have {size} flags for each observation: {masks!r:.200}.") from None
        if not np.logical_or.reduceat(flags, space.starts, axis=1).all():
            raise InputError(f"One of the masks allows no action: {masks!r:.200}.")
        return flags
