"""Folders of release 0.1.0 (commit 73c0611) that it trained or saved in ways that have changed since."""

import shutil
import sys
from pathlib import Path

import gymnasium
import pytest

from tests.store.stored import command_of

STORED = Path(__file__).parent / "format_1_changed"


@pytest.fixture
def old(tmp_path, cli):
    """Copies a folder, and gives its command without the out=."""
    shutil.copy(STORED.parent / "format_1/stored_envs.py", tmp_path)

    def copy(name):
        shutil.copytree(STORED / name, tmp_path / name)
        return command_of(STORED / name).replace(f" out={name}", "")

    yield copy
    sys.modules.pop("stored_envs", None)
    gymnasium.registry.pop("StoredDoors-v0", None)


def pairs(ran):
    return [(row["job"], row["result"]) for row in ran.rows("comparisons.csv")]


def said(ran):
    return " ".join(ran.out.split())


@pytest.mark.parametrize("typed", ["", "env.masks=false"])
def test_a_folder_that_ignored_masks_grows_without_them(cli, old, typed):
    ran = cli(f"{old('doors')} {typed}".replace("0.5,0.3", "0.5,0.4"), "doors")
    assert {row["score"] for row in ran.rows()} == {"50"}
    assert pairs(ran) == [("1", "undecided"), ("2", "undecided")]


def test_it_is_ranked_only_with_runs_that_ignore_them_too(cli, old):
    line = old("doors").replace("0.5,0.3", "0.5").replace(" -m", "")
    assert {row["score"] for row in cli(line, "masked").rows()} == {"10"}
    ran = cli("task=compare runs=[doors,masked]")
    assert pairs(ran) == [("1", "undecided")] and "0.1.0 ignored masks" in said(ran)
    cli(f"{line} env.masks=false", "unmasked")
    assert pairs(cli("task=compare runs=[doors,unmasked]")) == [("1", "undecided"), ("2", "undecided")]


def test_ppo_is_not_ranked_across_its_change_even_after_a_resume(cli, old, tmp_path):
    line = old("rates")
    cli(line, "rates")
    cli(line, "today")
    ran = cli("task=compare runs=[rates,today]")
    assert [job for job, _ in pairs(ran)] == ["1", "2", "4", "5"] and "normalised" in said(ran)
    shutil.copytree(STORED / "rates", tmp_path / "twin")
    assert len(pairs(cli("task=compare runs=[rates,twin]"))) == 5


def test_an_interrupted_grid_finishes_with_no_verdict_across_the_change(cli, old, tmp_path):
    line = old("rates")
    for job in "12":
        shutil.rmtree(tmp_path / "rates/jobs" / job)
    ran = cli(line, "rates")
    assert [row["status"] for row in ran.rows()] == ["finished"] * 3
    assert [(row["job"], row["baseline"]) for row in ran.rows("comparisons.csv")] == [("2", "agent.lr=0.02")]


def leaks(ran):
    files = [path for path in ran.folder.rglob("*") if path.is_file() and b"opensesame" in path.read_bytes()]
    return files + [text for text in (ran.out, ran.err) if "opensesame" in text]


def test_the_value_of_a_variable_is_not_copied_by_play(cli, old):
    old("variable")
    ran = cli("task=play checkpoint=variable show=0")
    assert ran.rows()[0]["score"] == "1" and not leaks(ran)
    assert "- SF" in (ran.folder / "config.yaml").read_text()


@pytest.mark.parametrize(("value", "is_ranked"), [("opensesame", True), ("abracadabra", False)])
def test_nor_by_compare_which_still_tells_whether_it_is_the_same(cli, old, monkeypatch, value, is_ranked):
    monkeypatch.setenv("LAKE", value)
    cli(old("variable"), "today")
    monkeypatch.delenv("LAKE")
    ran = cli("task=compare runs=[variable,today]")
    assert bool(pairs(ran)) == is_ranked and not leaks(ran)
