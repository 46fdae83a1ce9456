import csv
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
import scipy.linalg  # noqa: F401 - so that its BLAS is limited too
from hypothesis import settings

from rewardlab.cli.invocation import Invocation
from rewardlab.cli.main import main
from rewardlab.reports import writing
from rewardlab.running.workers import one_thread
from tests.made_up import make, printed  # noqa: F401 - fixtures
from tests.waiting import assert_all_end, wait_until

ROOT = Path(__file__).parents[1]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
one_thread()


@dataclass
class Ran:
    code: int
    out: str
    err: str
    folder: Path

    def rows(self, name="results.csv"):
        return list(csv.DictReader((self.folder / name).read_text(encoding="utf-8").splitlines()))


def _arguments(line, folder, defaults):
    arguments = shlex.split(line)
    keys = {argument.partition("=")[0] for argument in arguments}
    return arguments + [
        f"{key}={value}" for key, value in ({"out": folder} | defaults).items() if key not in keys
    ]


@pytest.fixture
def no_reports(monkeypatch):
    """Leaves out the plots, report.html, table.md and table.tex, which take longer than a tiny run."""
    write_reports = writing.write_reports
    monkeypatch.setattr(writing, "write_reports", lambda *_, **__: None)
    return write_reports


@pytest.fixture
def with_reports(no_reports, monkeypatch):
    """For a test that needs them, in a file that has `no_reports` throughout."""
    monkeypatch.setattr(writing, "write_reports", no_reports)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, without W&B, in the folder `name` under tmp_path."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")
    monkeypatch.chdir(tmp_path)

    def run(line, name="out", code=0):
        defaults = {"hydra/launcher": "basic", "wandb.mode": "disabled"}
        monkeypatch.setattr(sys, "argv", ["main.py", *_arguments(line, tmp_path / name, defaults)])
        Invocation.current.cache_clear()
        capsys.readouterr()
        try:
            main()
            ended = 0
        except SystemExit as ending:
            ended = ending.code
        ran = Ran(ended, *capsys.readouterr(), tmp_path / name)
        assert ran.code == code, ran.err
        return ran

    yield run
    for name, module in list(sys.modules.items()):  # the next test's project may use the same names
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


class Program:
    """The real program in a process of its own."""

    def __init__(self, line, folder, prefix, module, environment):
        self.folder = folder
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-m", module, *_arguments(line, folder, {"wandb.mode": "disabled"})],
            cwd=ROOT,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def wait_for(self, pattern, count=1):
        """Until that many files of the folder match."""

        def are_there():
            has_ended, found = self.process.poll() is not None, len(list(self.folder.glob(pattern)))
            assert found >= count or not has_ended, self.process.communicate()
            return found >= count

        wait_until(are_there)

    def kill(self):
        """Kill the driver alone, and see that its workers follow."""
        children = psutil.Process(self.process.pid).children(recursive=True)
        self.process.kill()
        self.process.communicate(timeout=60)  # the workers hold its standard error open
        assert_all_end(children)

    def finish(self, code=0):
        out, err = self.process.communicate(timeout=240)
        assert self.process.returncode == code, err
        assert "Traceback" not in err
        return Ran(code, out, err, self.folder)


@pytest.fixture
def start(tmp_path):
    programs = []

    def begin(line, name="out", prefix=(), module="src.main", **environment):
        programs.append(Program(line, tmp_path / name, prefix, module, environment))
        return programs[-1]

    yield begin
    for program in programs:
        program.process.kill()
        program.process.wait()
