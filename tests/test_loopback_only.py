import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "scripts" / "loopback_only.py"


def test_the_command_has_a_working_loopback_and_no_other_interface_up():
    code = """
import socket, psutil
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
print([name for name, interface in psutil.net_if_stats().items() if interface.isup])
raise SystemExit(3)
"""
    done = subprocess.run(
        [sys.executable, SCRIPT, sys.executable, "-c", code], capture_output=True, text=True
    )
    if done.returncode == 77:
        pytest.skip(done.stderr)
    assert (done.returncode, done.stdout) == (3, "['lo']\n")
