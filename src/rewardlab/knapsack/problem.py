"""From a knapsack's settings to its problem."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rewardlab.envs.problem import TERMINATED, Choices, CompiledProblem, Dimension, Ranges
from rewardlab.knapsack import picking
from rewardlab.knapsack.adjusting import Adjusting
from rewardlab.knapsack.instance import TOLERANCE, Instance, numbered
from rewardlab.knapsack.rewards import Rewards
from rewardlab.knapsack.settings import Bonus, Knapsack, RandomKnapsack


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
        table = state[: picking.ROWS * self.items].reshape(picking.ROWS, self.items)
        values, weights = tuple(table[picking.VALUE].tolist()), tuple(table[picking.WEIGHT].tolist())
        return Instance(
            self.instance.names, values, weights, self.instance.capacity, self.instance.max_counts
        )


def _rewards(improvement: bool, bonus: Bonus, burst: float) -> Rewards:
    thresholds = np.array([rule.above + abs(rule.above) * TOLERANCE for rule in bonus.rules], float)
    return Rewards(improvement, burst, thresholds, np.array([rule.add for rule in bonus.rules], float))


def knapsack_problem(env: Knapsack) -> KnapsackProblem:
    instance, rewards = (
        env.chosen_instance,
        _rewards(env.chosen_reward == "improvement", env.bonus, env.burst),
    )
    low, high = env.count_bounds()
    if env.chosen_mode == "pick":
        most = np.minimum(high, instance.most())
        return _picking(instance, most, env.episode_steps, rewards, env.chosen_shaping, random=False)
    items = len(instance.names)
    observations = [Dimension(*fields, "integer") for fields in zip(instance.names, low, high, strict=True)]
    if rewards.improvement:
        ceiling = float(np.minimum(high, instance.most()) @ np.maximum(instance.values, 0))
        whole = all(float(value).is_integer() for value in instance.values)
        observations.append(Dimension("best", 0, ceiling, "integer" if whole else "real"))
    single = env.chosen_mode == "single"
    return KnapsackProblem(
        dynamics=Adjusting(
            *_columns(instance),
            float(instance.weight_limit),
            low=low,
            high=high,
            single=single,
            rewards=rewards,
        ),
        instance=instance,
        observations=tuple(observations),
        actions=Choices((2 * items + 1,)) if single else Ranges((-1.0,) * items, (1.0,) * items),
        state_size=items + 1,
        episode_steps=env.chosen_episode_steps(),
        bookkeeping=int(rewards.improvement),
    )


def random_problem(env: RandomKnapsack) -> KnapsackProblem:
    n = env.size
    instance = Instance(numbered(n), (1.0,) * n, (1.0,) * n, env.chosen_capacity, (1,) * n)
    return _picking(instance, np.ones(n), None, _rewards(True, Bonus(), 0.0), env.shaping, random=True)


def _columns(instance: Instance) -> tuple[Any, Any]:
    return np.array(instance.values, float), np.array(instance.weights, float)


def _picking(
    instance: Instance,
    most: np.ndarray,
    episode_steps: int | None,
    rewards: Rewards,
    shaping: bool,
    random: bool,
) -> KnapsackProblem:
    n = len(instance.names)
    return KnapsackProblem(
        dynamics=picking.Picking(
            *_columns(instance), most, float(instance.weight_limit), random, shaping, rewards
        ),
        instance=instance,
        observations=tuple(
            Dimension(f"{feature}.{item}", -1, 1) for feature in picking.FEATURES for item in range(n)
        ),
        actions=Choices((n,)),
        state_size=picking.ROWS * n + 3,
        episode_steps=episode_steps or int(most.sum()),
        items=n,
        masked=True,
        punishes_forbidden=True,
    )
