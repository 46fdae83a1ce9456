"""Environments of a few lines, audited without the check against real episodes."""

import importlib
import itertools
import sys
from textwrap import dedent, indent

import pytest

import rewardlab as rl
from rewardlab.mdp import table_cache, tables

_SOURCE = """
import copy, datetime, enum, functools, heapq, itertools, math, os, random, time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from types import SimpleNamespace
import gymnasium
import numpy as np
{top}

class Snippet(gymnasium.Env):
    def __init__(self, **kwargs):
        self.observation_space = gymnasium.spaces.Discrete(50)
        self.action_space = gymnasium.spaces.Discrete(2)
        vars(self).update(kwargs)
{init}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rng = self.np_random
{reset}
        return 0, dict()

    def step(self, action):
        rng, seen, reward, done, cut, info = self.np_random, 0, 0, False, False, dict()
{step}
        return seen, reward, done, cut, info
"""
_numbers = itertools.count()


@pytest.fixture
def snippet(tmp_path, monkeypatch):
    """Makes an `rl.Gym` of the lines of a module, a constructor, a reset and a step."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(tables, "check", lambda *_: None)
    monkeypatch.setattr(table_cache, "folder", lambda: tmp_path / "tables")
    names = []

    def make(step, reset="", init="", top="", limit=10, **settings):
        names.append(name := f"snippet_{next(_numbers)}")
        bodies = {"init": init, "reset": reset, "step": step}
        bodies = {key: indent(dedent(body), " " * 8) for key, body in bodies.items()}
        (tmp_path / f"{name}.py").write_text(_SOURCE.format(top=dedent(top), **bodies))
        importlib.invalidate_caches()
        return rl.Gym(id=f"{name}:Snippet", episode_steps=limit, **settings)

    yield make
    for name in names:
        sys.modules.pop(name, None)


def case(name, expected, step, **parts):
    """`expected` is the best score, or words of the refusal."""
    return pytest.param(expected, {"step": step, **parts}, id=name)


def assert_right_or_refused(env, expected, score=None):
    if isinstance(expected, str):
        with pytest.raises(rl.InputError, match=expected):
            rl.audit(env, score=score)
    else:
        assert rl.audit(env, score=score).best_score == pytest.approx(expected, rel=1e-9)
