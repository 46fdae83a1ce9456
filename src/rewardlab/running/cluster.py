"""Workers on a Ray cluster. All results come back to the driver, so the nodes need no shared disk."""

import logging
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from rewardlab.core.errors import InputError
from rewardlab.core.extras import require
from rewardlab.core.notes import note
from rewardlab.running.workers import (
    Launcher,
    Worker,
    WorkerDied,
    answer,
    closing_all,
    leave_signals_to_the_driver,
    refuse_prompts,
)

Resources = Mapping[str, float]
_QUIET_SECONDS = 15
"""How long Ray may take to start a worker before the user is told of the wait."""


class _Actor:
    def __init__(self) -> None:
        leave_signals_to_the_driver()
        refuse_prompts()

    def ready(self) -> None:
        pass

    def answer(self, request: bytes) -> bytes:
        return answer(request)


class _RayWorker(Worker):
    def __init__(self, actor_class: Any) -> None:
        self.actor_class, self.actor = actor_class, None

    def _exchange(self, request: bytes) -> bytes:
        import ray

        try:
            return ray.get((self.actor or self._start()).answer.remote(request))
        except ray.exceptions.RayError as error:
            self.actor = None
            raise WorkerDied(f"the Ray worker died: {error}") from None

    def _start(self) -> Any:
        import ray

        self.actor = actor = self.actor_class.remote()
        if not ray.wait([actor.ready.remote()], timeout=_QUIET_SECONDS)[0]:
            note("Waiting for Ray to find room for a worker. `ray status` shows what the cluster has free.")
        self._check_open()
        return actor

    def close(self) -> None:
        import ray

        super().close()
        if actor := self.actor:
            ray.kill(actor)


def ray_cluster(init: Mapping[str, Any] | None = None, remote: Mapping[str, Any] | None = None) -> Launcher:
    """A launcher whose workers are Ray actors. Ray is started or joined only when a run begins.

    It needs the `ray` extra.

    Args:
        init: For `ray.init`. Without an `address`, here or in RAY_ADDRESS, a cluster starts on loopback.
        remote: For `ray.remote`: what each worker needs, by default one CPU.

    Returns:
        A `launcher` for `run`, `sweep` or `tune`.

    Example:
        >>> launcher = rl.ray_cluster(init={"address": "auto"}, remote={"num_cpus": 2})
        >>> job = rl.Job(env=rl.CartPole(), agent=rl.PPO(), seeds=100)
        >>> results = rl.run(job, launcher=launcher)  # doctest: +SKIP
    """
    require("ray", "A Ray cluster")

    @contextmanager
    def launch(most: int) -> Iterator[list[Worker]]:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        options = {"logging_level": logging.ERROR, "log_to_driver": False, **(init or {})}
        if not (options.get("address") or os.environ.get("RAY_ADDRESS")):
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback, on Linux too
            options = {"include_dashboard": False} | options | {"address": "local"}
        import ray

        needs = {"num_cpus": 1, "scheduling_strategy": "SPREAD", **(remote or {})}
        try:
            actor_class = ray.remote(**needs)(_Actor)
        except (TypeError, ValueError) as error:
            raise InputError(f"hydra.launcher.ray.remote: {error}") from None
        with ExitStack() as stack:
            if not ray.is_initialized():
                try:
                    with _sigterm_blocked():
                        ray.init(**options)
                except (ConnectionError, ValueError, RuntimeError) as error:
                    raise InputError(f"hydra.launcher.ray: Ray could not start or connect: {error}") from None
                stack.callback(ray.shutdown)
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            count = worker_count(needs, nodes, ray.available_resources(), most)
            yield stack.enter_context(closing_all([_RayWorker(actor_class) for _ in range(count)]))

    return launch


@contextmanager
def _sigterm_blocked() -> Iterator[None]:
    """A local cluster inherits this, and so outlives a scheduler's SIGTERM until the last checkpoint."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def worker_count(remote: Mapping[str, Any], nodes: list[Resources], free: Resources, most: int) -> int:
    """How many actors with these options fit now, and at least one. Ray would queue the rest for ever."""
    asked = {"CPU": remote.get("num_cpus"), "GPU": remote.get("num_gpus"), "memory": remote.get("memory")}
    asked |= remote.get("resources") or {}
    if accelerator := remote.get("accelerator_type"):
        asked[f"accelerator_type:{accelerator}"] = 0.001  # the share that Ray asks for
    needs = {kind: amount for kind, amount in asked.items() if amount}

    def fitting(resources: Resources) -> int:
        return int(min([most, *(resources.get(kind, 0) / amount for kind, amount in needs.items())]))

    def listed(resources: Resources) -> str:
        return ", ".join(f"{kind}={resources.get(kind, 0):g}" for kind in needs)

    if not (room := sum(map(fitting, nodes))):
        raise InputError(
            f"hydra.launcher.ray.remote: a worker needs {listed(needs)}, and no node of the cluster has "
            f"that. The nodes have {'; '.join(dict.fromkeys(map(listed, nodes)))}. "
            "Ask for less, or start such a node."
        )
    return max(min(room, fitting(free)), 1)
