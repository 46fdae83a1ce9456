"""The check of a design's terms and score before training: some steps of random actions."""

from collections.abc import Iterator
from contextlib import closing
from types import CodeType
from typing import Any

from rewardlab.core.errors import InputError
from rewardlab.designs.design import Design
from rewardlab.envs.batch import Batch
from rewardlab.envs.metered import why_in_python, with_meter
from rewardlab.envs.problem import Problem
from rewardlab.envs.random_steps import random_steps


def try_design(problem: Problem, design: Design) -> tuple[str, ...]:
    """Returns notes for the user, or raises an `InputError` that names the term."""
    if design.is_metered:
        _try_in_python(problem, design)
        if problem.compiled and (obstacle := why_in_python(problem, design)):
            return (f"{obstacle}. So the design runs in Python, which is slower.",)
    return ()


def _try_in_python(problem: Problem, design: Design) -> None:
    """An error of the environment's own is left to training."""
    with closing(Batch(with_meter(problem, design, is_compiled=False), [0], 1)) as batch:
        dynamics: Any = batch.dynamics
        meter = dynamics.meters[0]
        meter.keeps_info = True
        try:
            for _ in random_steps(batch):
                pass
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
