"""The entry point."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path

import hydra

from rewardlab.cli import stock_sweepers
from rewardlab.cli.failures import explained
from rewardlab.cli.invocation import Invocation
from rewardlab.cli.tasks import run_one

# What Hydra may call on a config's behalf. Users' own environments and agents do not go this way.
_WHITELIST = ("rewardlab.*", "hydra_plugins.*", "optuna.*", "logging.*")


@explained()
def main() -> None:
    gc.set_threshold(100_000)  # collecting among libraries as they load takes a fifth of a short run
    atexit.register(gc.freeze)  # and so would a last collection
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows has no γ, nor an item's name
    sys.path.append(str(Path.cwd()))  # for the user's own environments and agents
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then leaves errors to us
    invocation = Invocation.current()
    sys.argv[1:] = invocation.for_hydra() + stock_sweepers.extra_overrides(invocation)
    try:
        hydra.main("pkg://rewardlab.conf", "config", execution_whitelist=_WHITELIST)(run_one)()
    finally:
        stock_sweepers.gather(invocation)
