"""The examples in the docstrings, and that each public name has one."""

import doctest
import importlib
import inspect
from pathlib import Path

import pytest

import rewardlab as rl

PACKAGE = Path(rl.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in sorted(PACKAGE.rglob("*.py"))
    if "Example:" in path.read_text("utf-8")
]


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_print_what_they_show(module, tmp_path, monkeypatch, no_reports):
    monkeypatch.setattr("rewardlab.sweeps.options.local_processes", lambda: rl.this_process)
    monkeypatch.setenv("WANDB_MODE", "disabled")
    tests = doctest.DocTestFinder().find(
        importlib.import_module(module), globs={"rl": rl, "__name__": "__main__"}
    )
    runner = doctest.DocTestRunner()
    for test in tests:
        (tmp_path / test.name).mkdir()
        monkeypatch.chdir(tmp_path / test.name)
        runner.run(test)
    assert runner.tries and not runner.failures


@pytest.mark.parametrize("name", rl.__all__)
def test_a_public_name_has_an_example(name):
    assert ">>>" in inspect.cleandoc(getattr(rl, name).__doc__)
