"""The solver against exact arithmetic: at γ = 1, near it, and with rewards of very different sizes."""

import itertools
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import rewardlab as rl
from benchmarks.tables import grid_table, random_table
from rewardlab.envs.problem import TERMINATED
from rewardlab.mdp.auditor import Auditor, solver_for
from rewardlab.mdp.model import Model
from rewardlab.mdp.regions import Box, regions
from rewardlab.mdp.solver import FiniteHorizon, best_totals
from tests.mdp.puzzles import puzzle

STATES, ACTIONS, LIMIT = 4, 2, 12
PAIRS = list(itertools.product(range(STATES), range(ACTIONS)))
ALMOST_ONE = 1 - Fraction(1, 10**60)
ODDS = [[1], [1], [1, 1], [1, 2], [7, 3], [1, 1, 1], [1, 99]]


class Exact:
    """A random problem in fractions. The state `STATES` is the end. Small whole rewards make many ties."""

    def __init__(self, seed, prize=1, step=1):
        draw, self.outcomes = random.Random(seed), {}
        for pair in PAIRS:
            odds, self.outcomes[pair] = draw.choice(ODDS), []
            for share in odds:
                target = draw.randrange(STATES + 1)
                score = draw.choice([0, 1, 1]) * prize if target == STATES else draw.choice([0, 0, -1]) * step
                bonus = draw.choice([0, 0, 0, 1, -1]) * step
                self.outcomes[pair].append((Fraction(share, sum(odds)), target, score, score + bonus))

    def table(self):
        rows = [self.outcomes[pair] for pair in PAIRS] + [[]] * ACTIONS
        chance, target, score, reward = np.array([each for row in rows for each in row], float).T
        return replace(
            random_table(STATES + 1),
            actions=np.arange(ACTIONS, dtype=float)[:, None],
            first=np.cumsum([0, *map(len, rows)]),
            probability=chance,
            next_state=target.astype(np.int32),
            ended=((target == STATES) * TERMINATED).astype(np.int8),
            columns=np.column_stack([score, score, np.ones(len(score)), score, reward - score]),
            limit=LIMIT,
        )

    def worth(self, pair, column, values, gamma):
        return sum(each[0] * (each[column] + gamma * values[each[1]]) for each in self.outcomes[pair])

    def values(self, policy, column, gamma):
        """By Gauss–Jordan elimination."""
        rows = []
        for state, action in enumerate(policy):
            rows.append(row := [Fraction(state == other) for other in range(STATES + 1)])
            for chance, target, *_ in self.outcomes[state, action]:
                row[target] -= gamma * chance
            row[STATES] = self.worth((state, action), column, [0] * (STATES + 1), gamma)
        for place in range(STATES):
            pivot = [number / rows[place][place] for number in rows[place]]
            rows = [[own - row[place] * other for own, other in zip(row, pivot, strict=True)] for row in rows]
            rows[place] = pivot
        return [row[STATES] for row in rows] + [0]

    def best(self, column, gamma):
        """The best pairs of state and action, from the values of every policy."""
        policies = itertools.product(range(ACTIONS), repeat=STATES)
        values = max((self.values(policy, column, gamma) for policy in policies), key=sum)
        return {pair for pair in PAIRS if self.worth(pair, column, values, gamma) == values[pair[0]]}

    def worst_score(self, pairs):
        values = [0] * (STATES + 1)
        for _ in range(LIMIT):
            worths = {pair: self.worth(pair, 2, values, 1) for pair in pairs}
            values = [min(worths[p] for p in pairs if p[0] == state) for state in range(STATES)] + [0]
        return values[0]


@pytest.mark.parametrize(
    ("gamma", "prize", "step"),
    [
        (1, 1, 1),
        (1, 10**6, Fraction(1, 1000)),
        (1, 1, Fraction(1, 10**9)),
        (1, Fraction(1, 10**20), Fraction(1, 10**21)),
        (1, 10**20, 10**20),
        (0.999999, 10**6, 1),
        (0.99, 10**6, 1),
        (0.5, Fraction(1, 10**20), Fraction(1, 10**26)),
    ],
)
def test_best_actions_and_findings_are_those_of_exact_arithmetic(gamma, prize, step, seeds=range(25)):
    exact_gamma = ALMOST_ONE if gamma == 1 else Fraction(str(gamma))
    for seed in seeds:
        problem = Exact(seed, prize, step)
        table, weights = problem.table(), np.ones(2)
        auditor = Auditor(Model(table, table), gamma)
        for_score, for_reward = problem.best(2, exact_gamma), problem.best(3, exact_gamma)
        assert set(map(tuple, np.argwhere(auditor.plain_actions))) == for_score, seed
        assert set(map(tuple, np.argwhere(auditor.choices(weights).best))) == for_reward, seed
        plain = problem.worst_score(for_score)
        assert auditor.plain_score == pytest.approx(float(plain), rel=1e-12, abs=1e-12 * step), seed
        learners = auditor.learners(weights)
        loss = plain - problem.worst_score(set(map(tuple, np.argwhere(learners.actions))))
        assert (learners.finding == "sound") == (loss <= 0) or 0 < loss < 1e-12 * prize, seed


@pytest.mark.parametrize("seed", range(8))
def test_without_a_discount_each_region_has_the_best_actions_of_its_points(seed):
    table = Exact(seed).table()
    auditor = Auditor(Model(table, table), 1)
    found = list(regions(Box.around(auditor, np.array([1.0, 0.3]), [1], 4)))
    assert sum(np.ptp(region.corners) for region in found) == pytest.approx(2)
    for region in found:
        ends = region.centre + 0.999 * (region.corners - region.centre)
        low, high = (auditor.choices(region.box.weights(end)).best for end in ends)
        assert (low == high).all()


@pytest.mark.parametrize("dimensions", [2, 3, 5])
def test_a_nearest_point_lies_in_its_region_and_no_corner_is_nearer(dimensions):
    """SciPy 1.15 misses some, since its `nnls` is faulty."""
    draw, table = np.random.default_rng(dimensions), random_table(6)
    table = replace(table, columns=draw.normal(size=(len(table.ended), 4 + dimensions)))
    auditor = Auditor(Model(table, table), 0.9)
    box = Box.around(auditor, np.ones(1 + dimensions), range(1, 1 + dimensions), 5)
    for region in itertools.islice(regions(box), 60):
        assert (region.faces @ [*region.nearest, 1]).max() < 1e-8
        assert ((region.corners - region.nearest) @ region.nearest).min() > -1e-8


@pytest.mark.parametrize("table", [grid_table(20), random_table(400)], ids=["slow mixing", "fast mixing"])
def test_large_tables_get_the_same_actions_by_iteration(table, monkeypatch):
    rewards = table.expected(table.columns[:, 0])
    factored = solver_for(table, 1).choices(rewards, abs(rewards))
    monkeypatch.setattr("rewardlab.mdp.chains._FACTORED", 0)
    assert (solver_for(table, 1).choices(rewards, abs(rewards)).best == factored.best).all()


def test_many_near_ties_settle_without_a_discount():
    table = grid_table(60)
    exact, near = (Auditor(Model(table, table), gamma).plain_score for gamma in (1, 1 - 1e-7))
    assert exact == pytest.approx(near)


def corridor(targets, odds, rewards):
    """The arrays are [cells, actions, outcomes]. The cell after the last is the end."""
    cells, actions, width = targets.shape
    return replace(
        random_table(cells + 1),
        actions=np.arange(actions, dtype=float)[:, None],
        first=np.minimum(np.arange((cells + 1) * actions + 1) * width, targets.size),
        probability=np.broadcast_to(odds, targets.shape).ravel(),
        next_state=targets.ravel().astype(np.int32),
        ended=((targets.ravel() == cells) * TERMINATED).astype(np.int8),
        columns=np.repeat(rewards.reshape(-1, 1), 4, 1),
    )


def test_values_far_below_the_largest_make_no_false_ties():
    cells, gamma = 500, 0.9
    for seed in range(6):
        draw = np.random.default_rng(seed)
        targets = (np.arange(cells)[:, None, None] + draw.integers(-1, 2, (cells, 3, 2))).clip(0, cells)
        targets[:, 0, 0] = np.arange(cells) + 1
        likely = draw.choice([0.5, 0.8, 0.95], (cells, 3))
        odds = np.stack([likely, 1 - likely], -1)
        rewards = 1.0 * (targets == cells)
        rewards[draw.integers(cells)] -= 1
        values = np.zeros(cells + 1)
        for _ in range(1500):
            worth = (odds * (rewards + gamma * values[targets])).sum(-1)
            values[:cells] = worth.max(1)
        losses = values[:cells, None] - worth
        table = corridor(targets, odds, rewards)
        best = Auditor(Model(table, table), gamma).plain_actions[:cells]
        assert not best[losses > 1e-6 * abs(values[:cells, None])].any(), seed
        assert best[losses == 0].all(), seed


@pytest.mark.parametrize("gamma", [0.5, 0.01])
@pytest.mark.parametrize("prize", [1.0, 1e-290])
def test_values_that_underflow_make_no_false_ties(gamma, prize):
    """The first action stays, and the other two go on."""
    cells = 1200
    targets = np.arange(cells)[:, None, None] + np.array([[0], [1], [1]])
    table = corridor(targets, 1.0, prize * (targets == cells))
    best = Auditor(Model(table, table), gamma).plain_actions[:cells]
    assert (best == [False, True, True]).all()


@pytest.mark.parametrize("gamma", [0.9999, 1])
def test_iteration_makes_no_false_ties_where_the_prize_is_very_unlikely(gamma, monkeypatch):
    """The first action gives up. The second goes on, or fails half of the time."""
    monkeypatch.setattr("rewardlab.mdp.chains._FACTORED", 0)
    cells = 100
    targets, rewards = np.full((cells, 2, 2), cells), np.zeros((cells, 2, 2))
    targets[:, 1, 0] = np.arange(cells) + 1
    rewards[-1, 1, 0] = 1
    table = corridor(targets, 0.5, rewards)
    assert (Auditor(Model(table, table), gamma).plain_actions[:cells] == [False, True]).all()


def test_a_huge_cost_that_is_avoided_hides_no_small_gain():
    """From the first cell, one step leads to a cell that pays nothing and nine to one that pays a little."""
    onwards = np.array([2, 2, 2, 4, 5, 6, 7, 8, 9, 10, 11, 11])
    targets = np.stack([onwards, onwards], 1)[:, :, None]
    targets[0, 1] = 3
    rewards = 0.005 * (targets == 11)
    rewards[1] = -1e12
    table = corridor(targets, 1.0, rewards)
    gains = table.expected(table.columns[:, 0])
    totals = best_totals(FiniteHorizon(table).transitions[:24, :12], gains[:12], 1000, never_ends=True)
    assert totals[0] == pytest.approx(0.005 * 992)


def paying(amount):
    return {"terms": {"each": rl.Term(function=lambda step: 1, weight=amount)}}


def test_a_tiny_cost_is_no_tie():
    found = rl.audit(rl.Gym(id="FrozenLake-v1", bonus=paying(-1e-6)), gamma=1)
    assert (found.finding, found.learner_score_low) == ("sound", pytest.approx(0.740165, abs=1e-6))


@pytest.mark.parametrize("prize", [1, 1e6, 1e15])
def test_no_prize_outweighs_endless_pay_without_a_discount(prize):
    found = rl.audit(puzzle("Icy", slip=0, prize=prize, bonus=paying(1e-3)), gamma=1)
    assert (found.finding, found.learner_score_high, found.plain_score) == ("unsound", 0, prize)


@pytest.mark.parametrize("gamma", [0.99, 1])
def test_a_large_prize_hides_no_small_loss(gamma):
    bonus = {"terms": {"risk": rl.Term(info="damage", weight=2)}}
    found = rl.audit(puzzle("Lanes", prize=1e6, damage=1e-4, bonus=bonus), gamma, "sum.worth")
    assert found.finding == "unsound" and found.plain_score - found.learner_score_high == pytest.approx(1e-4)


def test_the_standard_is_the_quickest_learner_where_every_policy_ends_at_the_goal():
    plain = rl.audit(puzzle("Icy"), gamma=1)
    assert plain.plain_score == pytest.approx(plain.best_score)
    assert rl.audit(puzzle("Icy", bonus=paying(0.1)), gamma=1).finding == "unsound"
    assert rl.audit(puzzle("Icy", bonus={"env_weight": 2}), gamma=1).finding == "sound"


def test_a_slower_way_to_the_same_reward_is_a_tie_if_it_loses_score():
    steps = rl.audit(puzzle("Icy"), 1, lambda step: -1)
    assert steps.finding == "tied" and rl.audit(puzzle("Icy"), 0.999, lambda step: -1).finding == "sound"


def test_episodes_too_long_to_compute_are_refused():
    with pytest.raises(rl.InputError, match=r"cannot be computed exactly\. Lower agent\.gamma"):
        rl.audit(puzzle("Icy", length=40, bonus=paying(0.1)), gamma=1)
