"""Workers on a Ray cluster. All results come back to the driver, so the nodes need no shared disk."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rewardlab.errors import InputError
from rewardlab.experiments.workers import Launcher, Worker, WorkerDied, answer


class _Actor:
    def answer(self, request: bytes) -> bytes:
        return answer(request)


class _RayWorker(Worker):
    def __init__(self, actor_class: Any) -> None:
        self.actor_class, self.actor = actor_class, actor_class.remote()

    def _exchange(self, request: bytes) -> bytes:
        import ray

        try:
            return ray.get(self.actor.answer.remote(request))
        except ray.exceptions.RayError as error:
            self.actor = self.actor_class.remote()
            raise WorkerDied(f"the Ray worker died: {error}") from None


def ray_cluster(init: Mapping[str, Any] | None = None, remote: Mapping[str, Any] | None = None) -> Launcher:
    """`init` goes to `ray.init` and `remote` to `ray.remote`. Without an address, Ray starts on loopback."""

    @contextmanager
    def launch(most: int) -> Iterator[list[Worker]]:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        import ray

        options = {"logging_level": logging.ERROR, "log_to_driver": False, **(init or {})}
        if not (options.get("address") or os.environ.get("RAY_ADDRESS")):
            local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
            options = local | options | {"address": "local"}
        ours = not ray.is_initialized()
        try:
            if ours:
                ray.init(**options)
            needs = {"num_cpus": 1, "scheduling_strategy": "SPREAD", **(remote or {})}
            actor_class = ray.remote(**needs)(_Actor)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(f"hydra.launcher.ray: Ray could not start or connect: {error}") from None
        try:
            free = ray.available_resources()
            fitting = [free.get(kind, 0) // needs[key] for kind, key in _RESOURCES if needs.get(key)]
            yield [_RayWorker(actor_class) for _ in range(max(int(min([most, *fitting])), 1))]
        finally:
            if ours:
                ray.shutdown()

    return launch


_RESOURCES = (("CPU", "num_cpus"), ("GPU", "num_gpus"))
