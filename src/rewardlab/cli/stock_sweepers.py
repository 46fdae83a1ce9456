"""Under Hydra's own sweepers, each job is a run in a numbered folder, and returns its mean score."""

import math
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from hydra_plugins.hydra_optuna_sweeper.config import Direction
from omegaconf import DictConfig, OmegaConf

from rewardlab.cli.config import job_of
from rewardlab.cli.invocation import Invocation
from rewardlab.cli.overrides import GROUPS, Command, key_of, quoted
from rewardlab.core.errors import InputError
from rewardlab.core.extras import require
from rewardlab.core.secrets import hidden, hide_in_override
from rewardlab.running.workers import this_process
from rewardlab.store.files import write_csv, write_yaml
from rewardlab.store.folder import MANIFEST, load_results
from rewardlab.sweeps.tuning import agreed_direction


@contextmanager
def stock_sweep(invocation: Invocation, config: DictConfig | None) -> Iterator[list[str]]:
    """Yields the overrides that a stock sweeper needs, and afterwards joins its jobs' results."""
    if config is None or (choice := config.hydra.runtime.choices["hydra/sweeper"]) == "rewardlab":
        yield []
        return
    out = Path(str(config.out or invocation.default_out))
    _refuse_overwriting(out, choice)
    extra = [] if config.out else [f"out={quoted(str(out))}"]
    if choice == "optuna":
        if config.hydra.runtime.choices.get("hydra/sweeper/sampler") == "gp":
            require("torch", "hydra/sweeper/sampler=gp")
        direction = agreed_direction(config.direction, _direction(config.hydra.sweeper.direction))
        extra += ["hydra.sweeper.n_trials=${trials}", f"hydra.sweeper.direction={direction or 'maximize'}"]
        extra += [f"direction={direction}"] if direction != config.direction else []
    try:
        yield extra
    finally:
        _hide_secrets(out)
        if rows := _rows(out):
            write_csv(out / "results.csv", rows)
            print(f"Results are in {out / 'results.csv'}")
        if any(row["status"] == "failed" for row in rows):
            raise SystemExit(1)


def stock_job(command: Command, values: dict[str, Any], hydra: Any) -> float:
    from rewardlab.lab import run
    from rewardlab.sweeps.study import value_of

    if command.task != "train":
        raise InputError(f"task={command.task} does not run under a stock sweeper.")
    if command.baseline is not None or command.max_seeds or values["seeds"] == "auto":
        raise InputError(
            "A stock sweeper compares no cells, so it takes no baseline, max_seeds or seeds=auto."
        )
    folder = hydra.runtime.output_dir
    if hydra.job.num == 0:  # at once, in case the sweep is killed
        _hide_secrets(Path(folder).parent)
    typed: Any = OmegaConf.to_container(hydra.overrides.task)  # with ${oc.env:NAME} as it was written
    overrides = [text.lstrip("+") for text in typed if key_of(text) not in ("out", "trials")]
    line = shlex.join(["rewardlab", *map(hide_in_override, overrides), f"out={folder}"])
    results = run(
        job_of(values),
        out=folder,
        wandb=command.wandb,
        launcher=this_process,
        checkpoint_seconds=command.checkpoint_seconds,
        command=line,
    )
    (record,) = results.records
    if record.status == "partial":
        raise KeyboardInterrupt
    if record.status == "failed":
        return math.nan  # Optuna takes this for a failed trial, and goes on
    return value_of(record, "score")


def _hide_secrets(out: Path) -> None:
    """Hydra's basic sweeper saves the whole config and the command line."""
    if (path := out / "multirun.yaml").is_file() and "rewardlab.conf" in (text := path.read_text("utf-8")):
        config = yaml.safe_load(text)
        overrides = config["hydra"]["overrides"]
        overrides |= {kind: list(map(hide_in_override, texts)) for kind, texts in overrides.items()}
        config["hydra"]["job"].pop("override_dirname", None)
        write_yaml(path, hidden(config))


def _direction(given: Any) -> Any:
    if isinstance(given, Direction):  # the sweeper's own default; a user's value is text
        return None
    directions = list(given) if OmegaConf.is_list(given) else [given]
    if directions not in (["maximize"], ["minimize"]):
        raise InputError(
            f"hydra.sweeper.direction={given} is not allowed: a job has one value, its mean score. "
            "Choose maximize or minimize."
        )
    return str(directions[0])


def _refuse_overwriting(out: Path, choice: str) -> None:
    """A file that the sweep writes may be there only as an earlier stock sweep left it."""

    def holds(name: str, mark: bytes) -> bool:
        return (out / name).is_file() and mark in (out / name).read_bytes()

    ours = {MANIFEST: False, "results.csv": (joined := _is_joined(out))}
    if choice == "basic":
        ours["multirun.yaml"] = holds("multirun.yaml", b"rewardlab.conf")
    else:
        ours["optimization_results.yaml"] = joined and holds("optimization_results.yaml", b"name: optuna")
    for name, is_ours in ours.items():
        if (out / name).exists() and not is_ours:
            raise InputError(f"{out} has a {name} that no earlier stock sweep wrote. Choose another out=.")


def _is_joined(out: Path) -> bool:
    """Whether results.csv is just what the numbered folders give."""
    if not (out / "results.csv").is_file():
        return False
    with tempfile.TemporaryDirectory() as scratch:
        write_csv(joined := Path(scratch, "results.csv"), _rows(out))
        return joined.read_bytes() == (out / "results.csv").read_bytes()


def _rows(out: Path) -> list[dict[str, Any]]:
    folders = (path.parent for path in out.glob("*/results.csv") if (path.parent / MANIFEST).exists())
    numbers = sorted(int(folder.name) for folder in folders if folder.name.isdecimal())
    runs = [load_results(out / str(number)) for number in numbers]
    settings = [
        dict(word.split("=", 1) for word in shlex.split(run.command)[1:-1] if "=" in word) for run in runs
    ]
    keys = dict.fromkeys(key for setting in settings for key in setting if key not in GROUPS)
    swept = [key for key in keys if len({setting.get(key) for setting in settings}) > 1]
    rows = []
    for number, run, setting in zip(numbers, runs, settings, strict=True):
        (record,) = run.records
        record.number, record.swept = number, {key: setting.get(key, "").strip("'") for key in swept}
        rows += record.rows()
    return rows
