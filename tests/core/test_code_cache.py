import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow  # each compiles in several fresh processes

GAME = """
from typing import NamedTuple
import helpers
from helpers import scale

class Dynamics(NamedTuple):
    unused: float = 0.0

    def reset(self, state, key, observation):
        observation[0] = 0.0

    def step(self, state, action, observation):
        return scale({reward}) + helpers.offset(), 0.0, 0
"""
HELPERS = """
import os
import numba
import numpy as np
from rewardlab.core.compiling import compiled, inlined

TABLE = np.full(2000, 0.0)
TABLE[1000] = os.environ.get("OFFSET", 0)

@numba.njit
def factor():
    return {factor}

@compiled
def scale(x):
    return x * factor()

@inlined
def offset():
    return TABLE[1000]
"""
# Prints the reward of each module's dynamics, and how many times the loop was compiled.
PLAY = """
import importlib, json, sys
import numpy as np
from rewardlab.core.compiling import compiled, loop_for

@compiled
def play(dynamics, state):
    return dynamics.step(state, state, state)[0]

def main():
    games = [importlib.import_module(name).Dynamics() for name in sys.argv[1:]]
    rewards = [loop_for(play, game)(game, np.zeros(1)) for game in games]
    print(json.dumps([rewards, sum(play.stats.cache_misses.values())]))
"""
# Stops before the loop's first file is put in place, until its input ends.
PAUSE = """
import os, sys
replace = os.replace

def paused(source, target):
    ours = os.path.basename(target).startswith(("play-", "play.play-"))
    if ours:
        os.replace = replace
        print("saving", flush=True)
        sys.stdin.readline()
    replace(source, target)

os.replace = paused
"""


@pytest.fixture
def begin(tmp_path):
    (tmp_path / "play.py").write_text(PLAY)
    (tmp_path / "helpers.py").write_text(HELPERS.format(factor=1.0))
    for name, reward in (("one", 1.0), ("two", 2.0)):
        (tmp_path / f"{name}.py").write_text(GAME.format(reward=reward))

    def start(*games, first="", **environment):
        return subprocess.Popen(
            [sys.executable, "-B", "-c", f"{first}\nimport play; play.main()", *games],
            cwd=tmp_path,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    return start


def result(process):
    return json.loads(process.communicate(timeout=120)[0])


def test_environments_compiled_at_the_same_moment_each_keep_their_own_code(begin):
    processes = [begin(game, first=PAUSE) for game in ("one", "two")]
    assert [process.stdout.readline() for process in processes] == ["saving\n"] * 2
    assert [result(process) for process in processes] == [[[1], 1], [[2], 1]]
    assert result(begin("one", "two", "one")) == [[1, 2, 1], 0]


def test_an_edit_to_an_environment_or_to_what_it_uses_is_compiled(begin, tmp_path):
    assert result(begin("one")) == [[1], 1]
    (tmp_path / "one.py").write_text(GAME.format(reward=3.0))
    assert result(begin("one")) == [[3], 1]
    (tmp_path / "helpers.py").write_text(HELPERS.format(factor=2.0))
    assert result(begin("one")) == [[6], 1]
    assert result(begin("one", OFFSET="10")) == [[16], 1]
    assert result(begin("one")) == [[6], 0]


def test_a_second_run_compiles_nothing(start, tmp_path):
    def compiled_after(name):
        line = "env=pendulum agent=q_learning seeds=1 steps=10 episodes=1"
        start(line, name, NUMBA_CACHE_DIR=str(tmp_path / "cache")).finish()
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*.nbc")}

    assert compiled_after("first") == compiled_after("second") != {}


def test_a_deleted_environment_or_a_cut_file_harms_no_later_run(begin, tmp_path):
    assert result(begin("one", "two")) == [[1, 2], 2]
    (tmp_path / "one.py").unlink()
    assert result(begin("two")) == [[2], 0]
    for path in (tmp_path / "cache").rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:100])
    assert result(begin("two")) == [[2], 1]


def test_a_class_that_is_defined_again_as_in_a_notebook_runs_its_new_code(begin):
    cells = f"{GAME.format(reward=4.0)}\nimport sys, types\n"
    cells += f"sys.modules['old'] = types.SimpleNamespace(Dynamics=Dynamics)\n{GAME.format(reward=5.0)}"
    for _ in range(2):
        assert result(begin("old", "__main__", "old", first=cells)) == [[4, 5, 4], 2]
