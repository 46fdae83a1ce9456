"""How jobs are run, as against what they compute. None of this changes a seed's result."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from rewardlab.core.settings import NotNegative, Settings
from rewardlab.running.workers import Worker, local_processes
from rewardlab.store.folder import new_folder, read_manifest
from rewardlab.store.job import FIRST_ROUND, MAX_SEEDS, Job
from rewardlab.store.migrations import with_first_defaults
from rewardlab.tracking.settings import Wandb


class RunOptions(Settings):
    out: Annotated[Path, AfterValidator(Path.expanduser)] = Field(default_factory=new_folder)
    """The folder. If it has results, only what is missing is done."""
    launcher: Callable[[int], Any] | None = None
    """`local_processes(n)`, `ray_cluster(...)` or `this_process`; by default a process for each core."""
    wandb: Wandb = Field(default_factory=Wandb)
    checkpoint_seconds: NotNegative = 15
    baseline: bool | Any = None
    """The cell that a grid's others are compared with: a swept value, a cell's name, or keys with their
    values, as in {"agent.lr": 0.01, "bonus": 0}. By default the first."""
    max_seeds: Annotated[int, Field(ge=FIRST_ROUND, le=MAX_SEEDS)] | None = None
    """The most that seeds="auto" gives a cell; by default 20."""
    observer: Any = None
    """An `Observer` of the jobs."""
    command: str = ""
    """Saved with the results, like `experiment`."""
    experiment: str | None = None
    given: tuple[str, ...] = ()
    """The keys that the user typed. One that has no effect is refused."""

    def as_begun(self, swept: Iterable[str]) -> Callable[[Job], Job]:
        """Gives a job the defaults with which an earlier release began the folder."""
        header, stored = read_manifest(self.out)
        configs = [cell.config for cell in stored.cells] if stored and header.get("first_format") == 1 else []
        return partial(with_first_defaults, stored=configs, chosen={*self.given, *swept})

    def workers(self, most: int) -> AbstractContextManager[list[Worker]]:
        self.wandb.check()
        return (self.launcher or local_processes())(most)
