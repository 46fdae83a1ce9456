"""Saved policies."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rewardlab.agents.base import Arrays
from rewardlab.core.errors import InputError
from rewardlab.core.extras import MissingExtra
from rewardlab.store.acting import LoadedPolicy
from rewardlab.store.files import read_arrays, write_arrays
from rewardlab.store.job import Job
from rewardlab.store.job_files import job_folder, job_numbers

if TYPE_CHECKING:
    from rewardlab.envs.problem import Problem

_RECORDS = "rewardlab.training_records"


@dataclass(frozen=True)
class SavedPolicy:
    """One seed's policy, as `load_policy` returns it.

    Attributes:
        path: Its file.
        arrays: Its weights or its table, by name.
        seed: The seed that it was trained with.
        steps: How long it was trained.
        partial: Whether that training was interrupted.
    """

    path: Path
    arrays: Arrays
    config: dict
    """The job's, as it was trained."""
    seed: int
    steps: int
    partial: bool
    training_records: np.ndarray | None = None
    """What the dynamics kept of the states met in training, which counts in a later evaluation too."""

    def save(self) -> None:
        status = "partial" if self.partial else "finished"
        header = {"job": self.config, "seed": self.seed, "steps": self.steps, "status": status}
        kept = self.training_records
        write_arrays(
            self.path, self.arrays | ({_RECORDS: kept} if kept is not None and kept.size else {}), header
        )

    def job(self) -> Job:
        """The job that trained it."""
        return Job.from_saved(self.config)

    def policy(self, job: Job | None = None, problem: "Problem | None" = None) -> LoadedPolicy:
        """Build the policy.

        Args:
            job: Whose agent and environment to use; by default those that trained it.
            problem: That environment's, if it is built already.

        Returns:
            A function of flat arrays, which also has `predict`.
        """
        # Acting takes neither the bonus nor the score, which may be functions that no file holds.
        bare = self.config | {"env": self.config["env"] | {"bonus": 0}, "score": None}
        job = job or replace(self, config=bare).job()
        problem = problem or job.env.problem()
        try:
            own = job.policy(problem, self.arrays)
        except MissingExtra:
            raise
        except (KeyError, ValueError) as error:
            raise InputError(f"checkpoint={self.path} does not fit this environment: {error}") from None
        return LoadedPolicy(own, problem, needs_masks=bool(self.config["env"].get("masks")))

    def predict(self, observation: Any, **options: Any) -> Any:
        """The same as `policy().predict`."""
        return self._loaded.predict(observation, **options)

    @cached_property
    def _loaded(self) -> LoadedPolicy:
        return self.policy()


def load_policy(checkpoint: Path | str, seed: int | None = None) -> SavedPolicy:
    """Read a trained policy.

    Args:
        checkpoint: A policy's file, or the folder of a run or of one job of a sweep.
        seed: Whose policy to take from a folder; by default the lowest seed's.

    Returns:
        The saved policy, whose `predict` gives actions.

    Example:
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=400, episodes=2)
        >>> quiet = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}}
        >>> _ = rl.run(job, out="trained", **quiet)
        >>> saved = rl.load_policy("trained", seed=1)
        >>> saved.seed, saved.steps, saved.job().agent.name
        (1, 400, 'q_learning')
        >>> saved.predict([1.0, 0.0, 0.0]).shape
        (1,)
    """
    path = Path(checkpoint).expanduser()
    if not path.exists():
        raise InputError(f"checkpoint={path} does not exist.")
    if path.is_dir():
        name = rf"seed-{'[0-9]+' if seed is None else seed}\.safetensors"
        folders = [path, *(job_folder(path, number) for number in job_numbers(path))]
        found = [file for folder in folders for file in folder.glob("*") if re.fullmatch(name, file.name)]
        if not found:
            raise InputError(
                f"checkpoint={path} holds no policy{'' if seed is None else f' of seed {seed}'}."
            )
        if len({file.parent for file in found}) > 1:
            raise InputError(
                f"checkpoint={path} is a sweep. Name one of its jobs, as in {min(found).parent}."
            )
        path = min(found, key=lambda file: (len(file.name), file.name))
    arrays, header = read_arrays(path)
    if not {"job", "seed", "steps", "status"} <= header.keys() or not {"env", "agent"} <= set(header["job"]):
        raise InputError(f"checkpoint={path} is not a policy. Policies are named like seed-0.safetensors.")
    records, partial = arrays.pop(_RECORDS, None), header["status"] != "finished"
    return SavedPolicy(path, arrays, header["job"], header["seed"], header["steps"], partial, records)
