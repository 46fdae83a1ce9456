"""Under Hydra's own sweepers, each job is a run in a numbered folder, and returns its mean return."""

from functools import reduce
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser

from rewardlab.cli.invocation import Invocation
from rewardlab.config import GROUPS, plain, quoted
from rewardlab.experiments.files import write_csv
from rewardlab.experiments.folder import load_results
from rewardlab.lab import label


def _choice(invocation: Invocation) -> str | None:
    choice = invocation.overrides().get("hydra/sweeper", "").partition("=")[2]
    return choice if choice not in ("", "rewardlab") else None


def extra_overrides(invocation: Invocation) -> list[str]:
    choice, given, extra = _choice(invocation), invocation.overrides(), []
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
    parsed = {
        key: OverridesParser.create().parse_override(text) for key, text in invocation.overrides().items()
    }
    out = Path(plain(parsed["out"].value())) if "out" in parsed else invocation.default_out
    swept = [key for key, override in parsed.items() if override.is_sweep_override() and key not in GROUPS]
    rows = []
    for number in sorted(int(path.parent.name) for path in out.glob("[0-9]*/results.csv")):
        (record,) = load_results(out / str(number)).records
        record.number = number
        for key in swept:
            start = record.config["env"] if key.startswith(("bonus.", "state_range.")) else record.config
            record.swept[key] = label(reduce(lambda node, name: node[name], key.split("."), start))
        rows += record.rows()
    if rows:
        write_csv(out / "results.csv", rows)
        print(f"Results are in {out / 'results.csv'}")
    if any(row["status"] == "failed" for row in rows):
        raise SystemExit(1)
