"""Real episodes beside a table whose numbers differ from theirs by rounding."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import rewardlab as rl
from rewardlab.mdp.enumeration.checking import Follower, check
from rewardlab.mdp.table import NoTable
from rewardlab.mdp.tables import model_of, subjects


def lake(**options):
    job = rl.Job(env=rl.Gym(id="FrozenLake-v1", **options), agent=rl.QLearning())
    problem = job.env.problem()
    return subjects(problem, job.reward_design)[0], model_of(job.env, problem, job.reward_design).training


def hold(subject, table):
    with closing(Follower(subject, table)) as follower:
        check(follower, 3000)


def test_outcomes_that_differ_only_by_rounding_are_one():
    subject, table = lake(bonus={"terms": {"slip": {"info": "prob", "weight": -0.25}}})
    columns = table.columns.copy()
    columns[::2] *= 1 + 1e-15
    hold(subject, replace(table, columns=columns))


def test_other_odds_are_still_refused():
    subject, _ = lake()
    with pytest.raises(NoTable, match="an outcome with the probability"):
        hold(subject, lake(kwargs={"success_rate": 0.6})[1])


@pytest.mark.parametrize("part", ["observations", "columns"])
@pytest.mark.parametrize(
    ("is_rounded", "last_places", "is_right"), [(True, 3, True), (False, 3, False), (True, 100, False)]
)
def test_a_rounded_table_may_be_off_by_float32_rounding(part, is_rounded, last_places, is_right):
    subject, table = lake()
    numbers = getattr(table, part)
    error = last_places * np.finfo(np.float32).eps * abs(numbers).max(0)
    signs = np.random.default_rng(0).choice([-1, 1], numbers.shape)
    changed = replace(table, is_rounded=is_rounded, **{part: numbers + error * signs})
    if is_right:
        hold(subject, changed)
    else:
        with pytest.raises(NoTable, match="never did"):
            hold(subject, changed)
