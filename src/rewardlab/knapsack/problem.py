"""From a knapsack's settings to its problem."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rewardlab.designs.bonus import Bonus
from rewardlab.envs.problem import TERMINATED, Choices, CompiledProblem, Dimension, Ranges
from rewardlab.knapsack import picking
from rewardlab.knapsack.adjusting import Adjusting, value_all
from rewardlab.knapsack.instance import INFEASIBLE, TOLERANCE, Instance, numbered, tidy
from rewardlab.knapsack.policy import ItemWise
from rewardlab.knapsack.rewards import Rewards
from rewardlab.knapsack.settings import KnapsackSettings, RandomKnapsackSettings


@dataclass(frozen=True, kw_only=True)
class KnapsackProblem(CompiledProblem):
    dynamics: Adjusting | picking.Picking
    instance: Instance
    """For random knapsacks only the size and the capacity count; see `instance_in`."""
    ending: int = TERMINATED
    precision: type[np.floating] = np.float32

    def counts(self, state: np.ndarray) -> list[int]:
        return state[: len(self.instance.names)].astype(int).tolist()

    def instance_in(self, state: np.ndarray) -> Instance:
        """The instance that a state is packing."""
        if isinstance(self.dynamics, Adjusting):
            return self.instance
        table = state[: picking.PACKED_VALUE].reshape(picking.ROWS, -1).tolist()
        values, weights = tuple(table[picking.VALUE]), tuple(table[picking.WEIGHT])
        return replace(self.instance, values=values, weights=weights)

    def worth_exploring(self, observations: np.ndarray) -> np.ndarray:
        """The feasible states."""
        values = np.zeros(observations.shape[:-1])
        if isinstance(self.dynamics, Adjusting):
            value_all(self.dynamics, observations.reshape(values.size, -1), values.reshape(-1))
        return values > INFEASIBLE

    def masks_in(self, observations: np.ndarray) -> np.ndarray:
        return observations[:, : self.mask_size]

    def describe(self, state: np.ndarray, action: np.ndarray) -> str:
        state = state.copy()
        self.dynamics.step(state, action.astype(float), np.zeros(len(self.observations)))
        instance, counts = self.instance_in(state), self.counts(state)
        weight, value = tidy(np.dot(counts, instance.weights)), tidy(np.dot(counts, instance.values))
        listed = " ".join(map(str, counts))
        change = f"+ {instance.names[int(action[0])]}" if self.masked else f"counts {listed}"
        worth = f"value {value:.8g}" if min(counts) >= 0 and weight <= instance.weight_limit else "infeasible"
        return f"{change:<20}  weight {weight:.6g} of {instance.capacity:g}  {worth}"


def _rewards(improvement: bool, bonus: Bonus, burst: float) -> Rewards:
    thresholds = np.array([rule.above + abs(rule.above) * TOLERANCE for rule in bonus.rules], float)
    return Rewards(improvement, burst, thresholds, np.array([rule.add for rule in bonus.rules], float))


def knapsack_problem(env: KnapsackSettings) -> KnapsackProblem:
    instance, (low, high) = env.chosen_instance, env.count_bounds()
    rewards = _rewards(env.chosen_reward == "improvement", env.bonus, env.burst)
    most = np.minimum(high, instance.most())
    if env.chosen_mode == "pick":
        return _picking(instance, most, env.episode_steps, rewards, env.chosen_shaping, random=False)
    items = len(instance.names)
    observations = [Dimension(*fields, "integer") for fields in zip(instance.names, low, high, strict=True)]
    if rewards.improvement:
        ceiling = float(most @ np.maximum(instance.values, 0))
        whole = all(float(value).is_integer() for value in instance.values)
        observations.append(Dimension("best", 0, ceiling, "integer" if whole else "real"))
    single, limit = env.chosen_mode == "single", float(instance.weight_limit)
    return KnapsackProblem(
        dynamics=Adjusting(*_columns(instance), limit, low=low, high=high, single=single, rewards=rewards),
        instance=instance,
        observations=tuple(observations),
        actions=Choices((2 * items + 1,)) if single else Ranges((-1.0,) * items, (1.0,) * items),
        state_size=items + 1,
        blank_record=(INFEASIBLE,) + (0,) * (items + 1),
        episode_steps=env.chosen_episode_steps(),
        bookkeeping=int(rewards.improvement),
    )


def random_problem(env: RandomKnapsackSettings) -> KnapsackProblem:
    n = env.size
    instance = Instance(numbered(n), (1.0,) * n, (1.0,) * n, env.chosen_capacity, (1,) * n)
    return _picking(instance, np.ones(n), None, _rewards(True, Bonus(), 0.0), env.shaping, random=True)


def _columns(instance: Instance) -> tuple[Any, Any]:
    return np.array(instance.values, float), np.array(instance.weights, float)


def _picking(
    instance: Instance, most: np.ndarray, steps: int | None, rewards: Rewards, shaping: bool, random: bool
) -> KnapsackProblem:
    n, limit = len(instance.names), float(instance.weight_limit)
    names = (f"{feature}.{item}" for feature in picking.FEATURES for item in range(n))
    return KnapsackProblem(
        dynamics=picking.Picking(*_columns(instance), most, limit, random, shaping, rewards),
        instance=instance,
        observations=tuple(Dimension(name, -1, 1) for name in names),
        actions=Choices((n,)),
        state_size=picking.ROWS * n + 3,
        episode_steps=steps or int(most.sum()),
        blank_record=(INFEASIBLE,) + (0,) * (picking.ROWS * n + 3),
        architecture=ItemWise(n, is_scaled=True),
        eval_copies=max(4_000 // n, 1),
        masked=True,
        punishes_forbidden=True,
    )
