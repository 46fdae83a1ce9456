"""The settings of a search."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from rewardlab.core.errors import InputError
from rewardlab.core.settings import Settings
from rewardlab.designs.design import Direction
from rewardlab.store.comparing import is_score
from rewardlab.store.job import Job


def agreed_direction(of_job: Direction | None, of_sweeper: Direction | None) -> Direction | None:
    """Where the objective is the score."""
    if of_job and of_sweeper and of_job != of_sweeper:
        raise InputError(
            f"direction={of_job} and hydra.sweeper.direction={of_sweeper} contradict each other, since the "
            "objective is the score. Give only direction=."
        )
    return of_job or of_sweeper


class Tuning(Settings):
    """How `tune` searches. A grid uses only `objective`, `direction`, `storage` and `study_name`.

    Args:
        n_trials: How many trials. A larger number on the same folder adds to them.
        objective: A column of results.csv. A trial's value is its mean over the seeds.
        direction: "maximize" or "minimize". Where the objective is the score, this is the job's `direction`,
            and either sets both.
        sampler: Called with `seed=` for each trial, such as `optuna.samplers.RandomSampler`. By default
            TPE, with the options that it has on the command line.
        sampler_seed: The seed of the search itself.
        pruner: An Optuna pruner; by default the median pruner.
        warmup_steps: No trial is pruned before this many environment steps; by default 30% of its steps.
        custom_search_space: Called with each Optuna trial, to suggest further parameters.
        check_best: How many of the best trials are trained again on unseen seeds.
        check_seeds: How many such seeds each of them gets.
        sound_only: In a search over a reward's weights, train only the sound points, if the audit is cheap.
        storage: An Optuna storage URL; by default SQLite in the sweep's folder.
        study_name: The study's name in that storage; by default one that is unique to the folder.

    Example:
        >>> import optuna
        >>> tuning = rl.Tuning(n_trials=50, pruner=optuna.pruners.HyperbandPruner())
        >>> tuning.objective, tuning.check_best
        ('score', 3)
    """

    section: ClassVar[str] = "hydra.sweeper."

    n_trials: Annotated[int, Field(ge=1, le=100_000)] = 20
    objective: str = "score"
    direction: Direction | None = None
    sampler: Callable[..., Any] | None = None
    sampler_seed: Annotated[int, Field(ge=0)] = 0
    pruner: Any = None
    warmup_steps: Annotated[int, Field(ge=0)] | None = None
    custom_search_space: Callable[[Any], None] | None = None
    check_best: Annotated[int, Field(ge=1, le=100)] = 3
    check_seeds: Annotated[int, Field(ge=1, le=10_000)] = 10
    sound_only: bool = True
    storage: str | None = Field(default=None, repr=False)
    study_name: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.pruner is not None and (isinstance(self.pruner, type) or not hasattr(self.pruner, "prune")):
            raise InputError("pruner must be an Optuna pruner, such as optuna.pruners.MedianPruner().")
        return self

    def directed(self, job: Job) -> Job:
        """Where the objective is the score, its direction is the score's."""
        if self.direction in (None, job.direction) or not is_score(self.objective, job.to_config()):
            return job
        return job.replace(direction=agreed_direction(job.direction, self.direction))

    def plan(self) -> dict[str, Any]:
        """What decides a search's results, as plain values."""
        sampler = getattr(self.sampler, "func", self.sampler)
        parts = {
            "sampler": {"name": getattr(sampler, "__name__", None), **getattr(self.sampler, "keywords", {})},
            "pruner": {"name": type(self.pruner).__name__, **getattr(self.pruner, "__dict__", {})},
        }
        return self.model_dump(exclude={*parts, "custom_search_space", "storage"}) | {
            part: {
                key.lstrip("_"): value
                for key, value in fields.items()
                if isinstance(value, str | int | float)
            }
            for part, fields in parts.items()
        }
