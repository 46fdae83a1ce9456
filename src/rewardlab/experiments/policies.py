"""Saved policies."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rewardlab.agents.base import Arrays, Policy
from rewardlab.errors import InputError
from rewardlab.experiments.files import read_arrays
from rewardlab.experiments.job import Job

if TYPE_CHECKING:
    from rewardlab.envs.problem import Problem


@dataclass(frozen=True)
class SavedPolicy:
    path: Path
    arrays: Arrays
    config: dict
    """The job's, as it was trained."""
    seed: int
    steps: int
    partial: bool

    def job(self) -> Job:
        return Job.from_config(self.config)

    def policy(self, job: Job | None = None, problem: "Problem | None" = None) -> Policy:
        """By default for the environment that it was trained on."""
        job = job or self.job()
        try:
            return job.agent.policy(problem or job.checked_problem(), self.arrays)
        except (KeyError, ValueError) as error:
            raise InputError(f"checkpoint={self.path} does not fit this environment: {error}") from None


def load_policy(checkpoint: Path | str, seed: int | None = None) -> SavedPolicy:
    """From a policy's file, or from the folder of a run or a job: that seed's, or else the lowest seed's."""
    path = Path(checkpoint).expanduser()
    if not path.exists():
        raise InputError(f"checkpoint={path} does not exist.")
    if path.is_dir():
        name = f"seed-{'[0-9]*' if seed is None else seed}.safetensors"
        found = [*path.glob(name), *path.glob(f"jobs/*/{name}")]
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
    return SavedPolicy(
        path, arrays, header["job"], header["seed"], header["steps"], header["status"] != "finished"
    )
