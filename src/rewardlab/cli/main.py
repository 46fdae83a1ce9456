"""The entry point."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path

import hydra

from rewardlab.cli import extensions
from rewardlab.cli.failures import explained
from rewardlab.cli.invocation import Invocation
from rewardlab.cli.stock_sweepers import stock_sweep
from rewardlab.cli.tasks import run_one
from rewardlab.core.readings import readings_kept
from rewardlab.core.snapshots import files_frozen


@explained()
@files_frozen()
@readings_kept()
def main() -> None:
    gc.set_threshold(100_000)  # collecting among libraries as they load takes a fifth of a short run
    atexit.register(gc.freeze)  # and so would a last collection
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows has no γ, nor an item's name
    sys.path.append(str(Path.cwd()))  # for the user's own environments and agents
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then leaves errors to us
    invocation = Invocation.current()
    arguments = invocation.for_hydra()
    config = extensions.preview(arguments)
    whitelist = extensions.whitelist(config)
    with stock_sweep(invocation, config) as extra:
        sys.argv[1:] = arguments + extra
        hydra.main("pkg://rewardlab.conf", "config", execution_whitelist=whitelist)(run_one)()
