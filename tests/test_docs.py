"""Every command and example in the manual, at a tiny budget."""

import re
import shlex
from pathlib import Path

import pytest

from rewardlab import Job, this_process

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"  # test_tutorial.py runs it at full size
SLOW = {"designs.md", "extending.md", "python.md", "results.md", "rllib.md"}
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def shrunk(arguments):
    if {"task=audit", "task=repair", "task=report", "task=compare"} & {*arguments}:
        return arguments
    tiny = (
        {"episodes": 1}
        if "task=play" in arguments
        else {"episodes": 1, "seeds": 4 if "out=" in str(arguments) else 1}
    )
    if "seeds=auto" in arguments:
        tiny = {"episodes": 1, "max_seeds": 9}
    if re.search("interval|_tuning", str(arguments)):
        tiny |= (
            {"trials": 2}
            if "hydra/sweeper=optuna" in arguments
            else {"trials": 2, "hydra.sweeper.check_seeds": 1}
        )
    kept = [argument for argument in arguments if argument.partition("=")[0] not in tiny]
    return [f"{key}={value}" for key, value in tiny.items()] + kept


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] if page.name in SLOW else [])
        for page in PAGES
        if page != TUTORIAL and re.search("^```(sh|python)$", page.read_text("utf-8"), re.MULTILINE)
    ],
    ids=lambda page: page.name,
)
def test_its_examples_run(page, cli, tmp_path, monkeypatch, no_reports):
    monkeypatch.setattr(Job, "budget", property(lambda job: 200))
    monkeypatch.setattr("rewardlab.sweeps.options.local_processes", lambda: this_process)
    monkeypatch.setattr("rewardlab.tracking.tracker.Tracker.log_job", lambda *_: None)
    monkeypatch.setattr("rewardlab.tracking.tracker.Tracker.log_sweep", lambda *_: None)
    blocks, ran = BLOCK.findall(page.read_text("utf-8")), 0
    for _, title, text in blocks:
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(text, "utf-8")
    for language, title, text in blocks:
        if language == "python" and not title:
            exec(text, {})
            ran += 1
        for line in text.replace("\\\n", " ").splitlines() if language == "sh" else ():
            if line.startswith("python -m src.main"):
                ran += 1
                assert cli(shlex.join(shrunk(shlex.split(line, comments=True)[3:])), f"out{ran}").out
    assert ran


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("examples/*/README.md"))],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_its_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]+))?\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)$", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
