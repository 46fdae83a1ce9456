"""Where and how a command's jobs run: its folder, its launcher and W&B."""

from typing import Any

from omegaconf import OmegaConf

from rewardlab.cli.invocation import Invocation
from rewardlab.cli.overrides import Command
from rewardlab.core.errors import InputError
from rewardlab.running.cluster import ray_cluster
from rewardlab.running.workers import Launcher, local_processes, this_process
from rewardlab.sweeps.options import RunOptions
from rewardlab.tracking.settings import Wandb


def options_of(command: Command, hydra: Any, workers: int | None = None) -> RunOptions:
    invocation = Invocation.current()
    for key, default in (("run", "."), ("sweep", "${out}")):
        if OmegaConf.to_container(hydra[key])["dir"] != default:  # type: ignore[index, call-overload]
            raise InputError(f"hydra.{key}.dir has no effect in a YAML file. Set out in its place.")
    out = command.out or invocation.default_out
    return RunOptions(
        out=out,
        launcher=_launcher(hydra, workers),
        wandb=Wandb(**command.wandb),
        checkpoint_seconds=command.checkpoint_seconds,
        baseline=command.baseline,
        max_seeds=command.max_seeds,
        command=invocation.command(adding=[] if command.out else [f"out={out}"]),
        experiment=hydra.runtime.choices.get("experiment"),
        given=tuple(invocation.overrides()),
    )


def _launcher(hydra: Any, workers: int | None) -> Launcher:
    choice = hydra.runtime.choices["hydra/launcher"]
    if choice == "basic":
        return this_process
    if choice == "ray":
        launcher = ray_cluster(**OmegaConf.to_container(hydra.launcher.ray, resolve=True))  # type: ignore[arg-type]
        return (lambda most: launcher(min(most, workers))) if workers and workers > 0 else launcher
    if choice != "joblib":
        raise InputError(
            f"hydra/launcher={choice} needs hydra/sweeper=basic or optuna. Otherwise: joblib, ray, basic."
        )
    for key in Invocation.current().overrides():
        if key.startswith("hydra.launcher.") and key != "hydra.launcher.n_jobs":
            raise InputError(f"{key} has no effect: of the joblib launcher's options, only n_jobs is used.")
    return local_processes(hydra.launcher.n_jobs if workers is None else workers)
