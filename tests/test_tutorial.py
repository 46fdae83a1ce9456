"""The tutorial, its notebook and the README's excerpt of it print what they show, at full size."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

from tests.test_docs import BLOCK, ROOT, TUTORIAL

PROJECT = ROOT / "examples/tutorial"
FILES = {title: text for _, title, text in BLOCK.findall(TUTORIAL.read_text("utf-8")) if title}


def commands_in(text):
    """Each shell block, with the output that the next block shows, if any."""
    blocks = BLOCK.findall(text)
    return [
        (command, shown if kind == "text" else "")
        for (language, _, command), (kind, _, shown) in zip(blocks, [*blocks[1:], ("", "", "")], strict=True)
        if language == "sh"
    ]


def mismatches(command, shown, printed):
    """A page may wrap lines in its own way, and puts a line of … where it leaves some out."""
    rest = f" {' '.join(printed.split())} "
    for excerpt in filter(str.strip, re.split("^…$", shown, flags=re.MULTILINE)):
        _, found, after = rest.partition(f" {' '.join(excerpt.split())} ")
        if not found:
            return [f"$ {command}--- The page shows:\n{excerpt.strip()}\n--- It printed:\n{printed}"]
        rest = f" {after}"
    return []


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with the files that the page has the reader write."""
    for title, text in FILES.items():
        (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / title).write_text(text, "utf-8")
    monkeypatch.setenv("WANDB_MODE", "offline")
    return tmp_path


def test_the_example_has_the_files_of_the_page():
    shipped = {
        path.relative_to(PROJECT).as_posix(): path.read_text("utf-8")
        for path in [*PROJECT.glob("*.py"), *PROJECT.glob("conf/*/*.yaml")]
        if path.name != "repaired.yaml"  # made by following the tutorial there
    }
    assert shipped == FILES


def test_the_readme_shows_what_the_audit_and_the_repair_print(project, cli):
    commands = commands_in((ROOT / "README.md").read_text("utf-8"))
    ours = [(command, shown) for command, shown in commands if "env=waiter" in command]
    assert [re.findall(r"task=(\w+)", command) for command, shown in ours if shown] == [["audit"], ["repair"]]
    wrong = []
    for number, (command, shown) in enumerate(ours):
        wrong += mismatches(command, shown, cli(command.removeprefix("rewardlab"), f"out{number}").out)
    assert not wrong, "\n".join(wrong)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("sh"), reason="The page's commands need a POSIX shell.")
def test_the_tutorial_prints_what_it_shows(project):
    program = shlex.join([sys.executable, "-c", "from rewardlab.cli.main import main; main()"])
    commands, wrong = commands_in(TUTORIAL.read_text("utf-8")), []
    assert sum(bool(shown) for _, shown in commands) == TUTORIAL.read_text("utf-8").count("```text") > 0
    for command, shown in commands:
        ran = subprocess.run(
            ["sh", "-ec", f'rewardlab() {{ {program} "$@"; }}\n{command}'],
            cwd=project,
            env=os.environ | {"PYTHONUTF8": "1", "PYTHONSAFEPATH": "1"},  # as for the installed script
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        assert ran.returncode == 0, f"{command}{ran.stderr}"
        wrong += mismatches(command, shown, ran.stdout)
    assert not wrong, "\n".join(wrong)
    assert {"curves.png", "report.html", "results.csv"} <= {
        path.name for path in (project / "outputs/verdict").iterdir()
    }


def outputs_of(notebook):
    """The text of each cell, and which other kinds of output it has. Pixels vary with the fonts."""
    return [
        (
            "".join(output.get("text", "") for output in cell.outputs).splitlines(),
            [sorted(output.get("data", [])) for output in cell.outputs if output.output_type != "stream"],
        )
        for cell in notebook.cells
        if cell.cell_type == "code"
    ]


@pytest.mark.slow
def test_the_notebook_prints_what_it_stores(project, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(project / "jupyter"))
    stored, fresh = (nbformat.read(PROJECT / "tutorial.ipynb", as_version=4) for _ in range(2))
    # With no folders of kernels to search, the kernel is this interpreter.
    kernel = AsyncKernelManager(ip="127.0.0.1", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    NotebookClient(fresh, kernel, timeout=300, record_timing=False).execute(cwd=project, cleanup_kc=True)
    for cell in fresh.cells:
        if cell.cell_type == "code":  # progress notes are not stored
            assert not any("Warning" in output.get("text", "") for output in cell.outputs), cell.outputs
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    fresh.metadata = stored.metadata
    nbformat.write(fresh, project / "tutorial.ipynb")
    assert outputs_of(fresh) == outputs_of(stored), f"If it is right, copy {project / 'tutorial.ipynb'} over."
