"""The enumerator's table of a random program, held against the oracle."""

import importlib
import math
import sys
from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

import rewardlab as rl
from rewardlab.designs.design import Design
from rewardlab.envs.problem import RUNNING, TERMINATED
from rewardlab.mdp import tables
from rewardlab.mdp.table import RETURN, SCORE, NoTable
from tests.mdp.programs import program
from tests.mdp.programs_oracle import Graph, Oracle, figures

MAX_STATES = 600


class Judgement(NamedTuple):
    verdict: str
    """right, wrong or refused"""
    reason: str = ""


def judge(seed, folder):
    """The folder takes the program's file and its table. No real episodes check that table."""
    written = program(seed)
    with imported(written, f"program_{seed}", folder) as module:
        try:
            table = unchecked_table(module, written, folder)
        except NoTable as refusal:
            return Judgement("refused", str(refusal))
        if written.must_be_refused:
            return Judgement("wrong", "It has a table, though its rewards depend on earlier episodes.")
        return compared(graph_of(table), Oracle(module, written).graph())


def compared(graph, true_graph):
    found = figures(graph)
    for name, true in figures(true_graph).items():
        if not math.isclose(found[name], true, rel_tol=1e-9, abs_tol=1e-9):
            return Judgement("wrong", f"The {name} is {true:.12g}, and the table says {found[name]:.12g}.")
    return Judgement("right")


@contextmanager
def imported(written, name, folder):
    (folder / f"{name}.py").write_text(written.source, encoding="utf-8")
    importlib.invalidate_caches()
    with mock.patch.object(sys, "path", [str(folder), *sys.path]):
        try:
            yield importlib.import_module(name)
        finally:
            sys.modules.pop(name, None)


def unchecked_table(module, written, folder):
    env = rl.Gym(id=f"{module.__name__}:Program", episode_steps=written.limit, max_states=MAX_STATES)
    with (
        mock.patch.object(tables, "check", lambda *_, **__: None),
        mock.patch("platformdirs.user_cache_path", lambda *_: folder),
    ):
        return tables.model_of(env, env.problem(), Design(env.bonus, 1.0, written.score)).evaluation


def graph_of(table):
    state, action = divmod(table.row_of, len(table.actions))
    return Graph(
        limit=table.limit,
        start=table.start,
        observations=table.observations[:, 0].astype(int),
        state=state,
        action=action,
        probability=table.probability,
        next_state=table.next_state,
        terminated=table.ended == TERMINATED,
        ended=table.ended != RUNNING,
        score=table.columns[:, SCORE],
        reward=table.columns[:, RETURN],
    )
