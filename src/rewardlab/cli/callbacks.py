"""Hydra's callbacks hear of each job from its launcher, which rewardlab's sweeper does without."""

import copy
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict, read_write

from rewardlab.cli.tasks import run_one
from rewardlab.store.job_files import job_folder
from rewardlab.store.records import JobRecord


class JobCallbacks:
    """An `Observer` that calls `on_job_start` and `on_job_end`, one call at a time."""

    def __init__(self, context: HydraContext, config: DictConfig, out: Path) -> None:
        self.callbacks, self.config, self.out = context.callbacks, config, out
        self._lock = threading.Lock()

    def started(self, number: int, job: Mapping[str, Any]) -> None:
        with self._lock:
            self.callbacks.on_job_start(config=self._config(number, job), task_function=run_one)

    def ended(self, record: JobRecord) -> None:
        with self._lock:
            config = self._config(record.number, record.config)
            result = JobReturn(
                overrides=[f"{key}={value}" for key, value in record.swept.items()],
                cfg=OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"]),
                hydra_cfg=OmegaConf.masked_copy(config, "hydra"),
                working_dir=str(Path.cwd()),
            )
            if record.status in ("finished", "pruned"):
                result.status, result.return_value = JobStatus.COMPLETED, record
            else:
                errors = (seed.error for seed in record.seeds if seed.error)
                error = RuntimeError(next(errors, "interrupted"))
                result.status, result.return_value = JobStatus.FAILED, error
            self.callbacks.on_job_end(config=config, job_return=result)

    def _config(self, number: int, job: Mapping[str, Any]) -> DictConfig:
        config = copy.deepcopy(self.config)
        with read_write(config.hydra), open_dict(config):
            config.update(job)
            config.hydra.job.num, config.hydra.job.id = number, str(number)
            config.hydra.runtime.output_dir = str(job_folder(self.out, number).absolute())
        return config
