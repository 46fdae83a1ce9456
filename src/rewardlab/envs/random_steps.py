"""The steps on which an environment or a design is tried before training."""

from collections.abc import Iterator

import numpy as np

from rewardlab.envs.batch import Batch, Transitions

STEPS = 300


def random_steps(batch: Batch) -> Iterator[Transitions]:
    """Of a batch of one copy, always with the same actions."""
    random, actions = np.random.default_rng(0), batch.problem.actions
    for _ in range(STEPS):
        yield batch.step(actions.sample(random, 1, None if batch.masks is None else batch.masks[0]))
