"""How jobs are run, as against what they compute. None of this changes a result."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from rewardlab.core.settings import NotNegative, Settings
from rewardlab.running.workers import Worker, local_processes
from rewardlab.store.folder import new_folder
from rewardlab.tracking.settings import Wandb


class RunOptions(Settings):
    out: Annotated[Path, AfterValidator(Path.expanduser)] = Field(default_factory=new_folder)
    """The folder. If it has results, only what is missing is done."""
    launcher: Callable[[int], Any] | None = None
    """`local_processes(n)`, `ray_cluster(...)` or `this_process`; by default a process for each core."""
    wandb: Wandb = Field(default_factory=Wandb)
    checkpoint_seconds: NotNegative = 15
    observer: Any = None
    """An `Observer` of the jobs."""
    command: str = ""
    """Saved with the results, like `experiment`."""
    experiment: str | None = None
    given: tuple[str, ...] = ()
    """The keys that the user typed. One that has no effect is refused."""

    def workers(self, most: int) -> AbstractContextManager[list[Worker]]:
        self.wandb.check()
        return (self.launcher or local_processes())(most)
