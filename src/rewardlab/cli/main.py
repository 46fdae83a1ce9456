"""The entry point."""

import os
import sys
from pathlib import Path
from typing import NoReturn

import hydra
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from rewardlab.cli import stock_sweepers
from rewardlab.cli.invocation import Invocation
from rewardlab.cli.tasks import Exit, run_one
from rewardlab.errors import InputError
from rewardlab.experiments.notes import note

# What Hydra may call on a config's behalf. Users' own environments and agents do not go this way.
_WHITELIST = ("rewardlab.*", "hydra_plugins.*", "optuna.*", "logging.*")


def main() -> None:
    sys.path.append(str(Path.cwd()))  # for the user's own environments and agents
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then leaves errors to this function
    try:
        invocation = Invocation.current()
        sys.argv[1:] = invocation.for_hydra() + stock_sweepers.extra_overrides(invocation)
        try:
            hydra.main("pkg://rewardlab.conf", "config", execution_whitelist=_WHITELIST)(run_one)()
        finally:
            stock_sweepers.gather(invocation)
    except Exit as ending:
        sys.exit(ending.code)
    except KeyboardInterrupt:
        _fail("Interrupted.", 130)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(
            f"Error: {where}{error.strerror or error}. What was finished is kept; the same command resumes.",
            1,
        )
    except (InputError, HydraException, OmegaConfBaseException) as error:
        _fail(f"Error: {_explain(error)}", 2)


def _explain(error: BaseException) -> str:
    if isinstance(error.__cause__, InputError):
        return str(error.__cause__)
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        return f"{group}={option} is not an option. The options are: {', '.join(error.options)}."
    if isinstance(error, OverrideParseException):
        return f"{error.override.lstrip('+')} cannot be read as key=value: {str(error).splitlines()[0]}"
    text = str(error) or str(error.__context__)
    if text.startswith("Ambiguous value") or "requires --multirun" in text:
        override = text.splitlines()[0].split("'", 1)[1].rsplit("'", 1)[0].lstrip("+").replace("'", "")
        return f"{override} is a sweep, so it needs -m. For a list, write key=[a,b]."
    return text.split("Config search path")[0].strip()


def _fail(message: str, code: int) -> NoReturn:
    note(message)
    sys.exit(code)
