"""Under Hydra's own sweepers, each job is a run in a numbered folder, and returns its mean return."""

import shlex
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser

from rewardlab.cli.invocation import Invocation
from rewardlab.errors import InputError
from rewardlab.experiments.files import write_csv
from rewardlab.experiments.folder import MANIFEST, load_results
from rewardlab.overrides import GROUPS, plain, quoted


def _choice(invocation: Invocation) -> str | None:
    choice = invocation.overrides().get("hydra/sweeper", "").partition("=")[2]
    return choice if choice not in ("", "rewardlab") else None


def _out(invocation: Invocation) -> Path:
    given = invocation.overrides().get("out")
    return (
        Path(plain(OverridesParser.create().parse_override(given).value()))
        if given
        else invocation.default_out
    )


def extra_overrides(invocation: Invocation) -> list[str]:
    choice, given, extra = _choice(invocation), invocation.overrides(), []
    out = _out(invocation) if choice else None
    if out and ((out / MANIFEST).exists() or ((out / "results.csv").exists() and not (out / "0").exists())):
        raise InputError(f"{out} holds other results, which would be overwritten. Choose another out=.")
    if choice and "out" not in given:
        extra.append(f"out={quoted(str(invocation.default_out))}")
    if choice == "optuna":
        extra.append("hydra.sweeper.n_trials=${trials}")
        extra += [] if "hydra.sweeper.direction" in given else ["hydra.sweeper.direction=maximize"]
    return extra


def gather(invocation: Invocation) -> None:
    """Join the jobs' results into one results.csv."""
    if not _choice(invocation):
        return
    out = _out(invocation)
    numbers = sorted(int(path.parent.name) for path in out.glob("[0-9]*/results.csv"))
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
    if rows:
        write_csv(out / "results.csv", rows)
        print(f"Results are in {out / 'results.csv'}")
    if any(row["status"] == "failed" for row in rows):
        raise SystemExit(1)
