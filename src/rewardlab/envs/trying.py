"""The check of a design's terms and score before training: some steps of random actions."""

from collections.abc import Iterator
from contextlib import closing
from types import CodeType
from typing import Any

import numpy as np

from rewardlab.core.errors import InputError
from rewardlab.designs.meter import Design
from rewardlab.envs.batch import Batch
from rewardlab.envs.metered import metered
from rewardlab.envs.problem import Problem

STEPS = 300


def try_design(problem: Problem, design: Design) -> None:
    """Raises an `InputError` that names the term. An error of the environment's own is left to training."""
    random = np.random.default_rng(0)
    with closing(Batch(metered(problem, design), [0], 1)) as batch:
        dynamics: Any = batch.dynamics
        if not hasattr(dynamics, "meters"):
            return
        meter = dynamics.meters[0]
        meter.keeps_info = True
        try:
            for _ in range(STEPS):
                batch.step(problem.actions.sample(random, 1, None if batch.masks is None else batch.masks[0]))
        except InputError:
            raise
        except Exception:
            return
    seen = {key.partition(".")[2] for key in (*meter.info(), *dynamics.info)}
    # A key that only the goal gives is in no trial step, but it is in the code.
    written = {
        text for kind in type(meter.env).__mro__ for member in vars(kind).values() for text in _texts(member)
    }
    for key, reader in design.info_keys().items():
        if key not in seen and key.rpartition(".")[2] not in written:
            given = f"Its numbers are: {', '.join(sorted(seen))}." if seen else "It holds no numbers."
            raise InputError(f"{reader} reads info[{key!r}], which the environment does not give. {given}")


def _texts(code: Any) -> Iterator[str]:
    code = getattr(code, "__code__", code)
    if isinstance(code, CodeType | tuple):
        for constant in code.co_consts if isinstance(code, CodeType) else code:
            yield from [constant] if isinstance(constant, str) else _texts(constant)
