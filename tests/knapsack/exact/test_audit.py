import itertools
import json
import subprocess
import sys
import time
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardlab.core.errors import InputError
from rewardlab.envs.problem import RUNNING
from rewardlab.knapsack.adjusting import value_of
from rewardlab.knapsack.env import Knapsack
from rewardlab.knapsack.exact.audit import audit, is_cheap
from rewardlab.knapsack.exact.verdict import Audit
from rewardlab.knapsack.instance import INFEASIBLE
from rewardlab.knapsack.picking import PACKED_VALUE

RANGES = {"a": {"low": -10, "high": 10}, "b": {"high": 5}, "c": {"high": 3}}
BONUSES = [(), (100, 100, 100), (100, 200, 400), (200, 400, 800)]


def rules(pairs):
    return {"rules": [{"above": above, "add": add} for above, add in pairs]}


def study(mode="single", bonus=0, state_range="c", **options):
    pairs = zip((750, 760, 765), BONUSES[bonus], strict=False)
    return Knapsack(action_mode=mode, bonus=rules(pairs), state_range=RANGES[state_range], **options)


def held(*values):
    return [*values, *[values[-1]] * (10 - len(values))]


@pytest.mark.parametrize("state_range", RANGES)
@pytest.mark.parametrize(
    ("mode", "bonus", "best_return", "path"),
    [
        ("single", 0, 6790, held(250, 500, 685, 765)),
        ("single", 1, 8190, held(250, 500, 685, 765)),
        ("single", 2, 9760, held(250, 370, 490, 610, 690, 770)),
        ("single", 3, 13260, held(250, 370, 490, 610, 690, 770)),
        *[("all", k, best, held(735, 755, 770)) for k, best in enumerate((7650, 10150, 13350, 19050))],
    ],
)
def test_the_study_cells(mode, bonus, best_return, path, state_range):
    env = study(mode, bonus, state_range)
    found = audit(env, gamma=0.99)
    assert (found.optimum, found.best_return, found.best_path_value) == (770, best_return, path[-1])
    assert found.path == found.discounted_path == path
    assert found.reaches_optimum == (path[-1] == 770)
    assert is_cheap(env)
    assert is_cheap(study(mode, bonus, state_range, reward="improvement"))


@pytest.mark.parametrize("state_range", RANGES)
@pytest.mark.parametrize(
    ("pairs", "best_return", "path"),
    [([], 3551, held(235, 340, 372)), ([(375, 200)], 4514, held(164, 238, 312, 344, 376))],
)
def test_the_small_instance(pairs, best_return, path, state_range):
    found = audit(Knapsack(instance="small", bonus=rules(pairs), state_range=RANGES[state_range]), 0.99)
    assert (found.optimum, found.best_return) == (376, best_return)
    assert found.path == found.discounted_path == path


@pytest.mark.parametrize(("mode", "steps"), [("single", 6), ("all", 3)])
def test_improvement_earns_the_optimum_by_a_shortest_path(mode, steps):
    found = audit(study(mode, state_range="a", reward="improvement"))
    assert (found.best_return, found.bonus_needed) == (770, 0)
    assert found.path[steps - 1 :] == [770] * (11 - steps)
    assert found.path_counts[-1] == [3, 0, 2, 0, 1, 0]


def test_max_count_changes_the_optimum_and_the_state_range_does_not():
    assert audit(study(max_count=1)).optimum == 745
    narrow = audit(Knapsack(state_range={"high": 1}))
    assert (narrow.optimum, narrow.bonus_needed) == (770, None)


@pytest.mark.parametrize(
    ("options", "gamma", "words"),
    [
        ({}, 0.99, "stops at 765, not 770; a bonus above 106 on the optimum would change that"),
        ({"bonus": 2}, 0.99, "reaches the optimum, 770"),
        ({"bonus": 2}, 0.5, "reaches the optimum, 770; at γ 0.5 it stops at 765, not 770"),
        (
            {"episode_steps": 2},
            1,
            "stops at 500, not 770; no path reaches the optimum in this state range and episode length",
        ),
        (
            {"state_range": "a", "burst": 1000, "episode_steps": 8},
            1,
            "stays infeasible, and never reaches 770; a bonus above 230 on the optimum would change that",
        ),
    ],
)
def test_verdicts(options, gamma, words):
    found = audit(study(**options), gamma)
    assert found.verdict() == f"a perfect learner {words}"
    assert Audit(**json.loads(json.dumps(asdict(found), allow_nan=False))) == found


def test_the_verdict_rounds_the_bonus_up():
    assert "above 33.3334 on" in replace(audit(study()), bonus_needed=100 / 3).verdict()


def test_reading_a_verdict_does_not_import_numba():
    code = "import sys, rewardlab.knapsack.exact.verdict; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


MANY_ITEMS = [(100 + k, 10 + k) for k in range(200)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": MANY_ITEMS, "capacity": 2000}, r"at least [\d,]+ packings.* 15,000\. Use fewer items"),
        ({"reward": "improvement", "episode_steps": 10_000}, r"[\d,]+ states.* 20,000,000.*episode_steps"),
        (
            {"action_mode": "all", "burst": 5, "state_range": RANGES["a"], "episode_steps": 100},
            r"36,288,000 states.*env\.burst",
        ),
    ],
)
def test_large_problems_are_refused(options, message):
    env = Knapsack(**options)
    assert not is_cheap(env)
    for refusing in (Knapsack.auditor, audit):
        with pytest.raises(InputError, match=message):
            refusing(env)


@pytest.mark.parametrize(
    "options",
    [
        {"reward": "improvement", "episode_steps": 100},
        {"episode_steps": 501},
        {"items": MANY_ITEMS, "capacity": 20},
    ],
)
def test_a_problem_can_be_allowed_but_not_cheap(options):
    env = Knapsack(**options)
    assert env.auditor()
    assert not is_cheap(env)


def test_a_slow_machine_gets_the_same_audit(monkeypatch):
    usual = audit(Knapsack())
    with monkeypatch.context() as patch:
        for clock in ("monotonic", "perf_counter", "process_time", "time"):
            patch.setattr(time, clock, itertools.count(step=3600.0).__next__)
        assert is_cheap(Knapsack())
        assert audit(Knapsack()) == usual


@pytest.mark.parametrize("gamma", [-0.1, 1.1, float("nan")])
def test_bad_gamma(gamma):
    with pytest.raises(InputError, match="from 0 to 1"):
        audit(study(), gamma)


def test_a_best_path_may_hide_in_negative_counts_to_put_off_a_penalty():
    options = {"items": [(1, 1), (10, 10)], "capacity": 31, "action_mode": "all", "reward": "improvement"}
    options |= {"bonus": rules([(0.5, -50), (25, 100)]), "episode_steps": 3, "max_count": 3}
    found = audit(Knapsack(**options, state_range={"low": -1, "high": 3}), gamma=0.9)
    assert found.discounted_path == [None, None, 30]
    assert found.discounted_return == pytest.approx(80 * 0.9**2)


def every_episode(env):
    """The rewards, values and counts along every distinct path of the real environment."""
    problem, n = env.problem(), len(env.chosen_instance.names)
    if env.chosen_mode == "all":
        actions = list(itertools.product((-1, 0, 1), repeat=n))
    else:
        actions = [(action,) for action in range(problem.actions.sizes[0])]
    start, observation = np.zeros(problem.state_size), np.zeros(len(problem.observations))
    problem.dynamics.reset(start, 0, observation)
    known = {}

    def moves(state):
        if (key := state.tobytes()) not in known:
            known[key] = {}
            for action in actions:
                after = state.copy()
                reward, _, ended = problem.dynamics.step(after, np.array(action, float), observation)
                value = after[PACKED_VALUE] if problem.masked else value_of(problem.dynamics, after)
                known[key][reward, value, tuple(problem.counts(after)), ended] = after
        return known[key].items()

    def extend(state, steps):
        for (*step, ended), after in moves(state):
            if ended != RUNNING or len(steps) + 1 >= problem.episode_steps:
                yield tuple(zip(*steps, step, strict=True))
            else:
                yield from extend(after, [*steps, step])

    return list(extend(start, []))


@st.composite
def tiny_options(draw):
    mode = draw(st.sampled_from(["single", "all", "pick"]))
    unit = draw(st.sampled_from([1, 10]))
    n = draw(st.sampled_from([2, 1] if mode == "all" else [2, 3, 1]))
    max_count = draw(st.sampled_from(["unbounded", 1, 2]))
    weights = st.integers(1 if max_count == "unbounded" else 0, 4)
    items = draw(st.lists(st.tuples(st.integers(1, 9), weights), min_size=n, max_size=n))
    thresholds = st.integers(-4, max(value for value, _ in items) - 1)
    pairs = draw(st.lists(st.tuples(thresholds, st.integers(-20, 9)), max_size=1))
    pairs += draw(st.lists(st.tuples(st.integers(0, 20), st.integers(-20, 20)), max_size=2 * len(pairs)))
    shaping = mode == "pick" and draw(st.booleans())  # which needs episodes that run to their end
    return {
        "items": [(value / unit, weight / unit) for value, weight in items],
        "capacity": draw(st.integers(4, 8)) / unit,
        "max_count": max_count,
        "action_mode": mode,
        "reward": draw(st.sampled_from(["value", "improvement"])),
        "shaping": shaping,
        "episode_steps": None if shaping else draw(st.sampled_from([4, 3, 2, 1])),
        "burst": draw(st.sampled_from([-100, -3, 0, 4, 12])) / unit,
        "bonus": rules((above / unit, add / unit) for above, add in pairs),
        "state_range": draw(
            st.none() | st.fixed_dictionaries({"low": st.integers(-3, 0), "high": st.integers(1, 4)})
        ),
    }


@settings(derandomize=True, deadline=None, max_examples=400)
@given(tiny_options(), st.sampled_from([0.5, 0.9, 0.99]))
def test_agrees_with_brute_force(options, gamma):
    env = Knapsack(**options)
    found, episodes = audit(env, gamma), every_episode(env)
    for discount, best_return, top, path in (
        (1, found.best_return, found.best_path_value, found.path),
        (gamma, found.discounted_return, found.discounted_path_value, found.discounted_path),
    ):
        returns = [sum(r * discount**t for t, r in enumerate(rewards)) for rewards, _, _ in episodes]
        highest = max(returns)
        best = [episode for episode, total in zip(episodes, returns, strict=True) if total > highest - 1e-11]
        assert best_return == pytest.approx(highest)
        assert top == pytest.approx(max(max(0, *values) for _, values, _ in best))
        assert top == max(value or 0 for value in path)
        assert path in [[None if v == INFEASIBLE else round(v, 9) for v in values] for _, values, _ in best]
        if discount == 1:
            assert tuple(map(tuple, found.path_counts)) in [counts for _, _, counts in best]

    break_even = []
    for rewards, values, _ in episodes:
        if visits := sum(value > found.optimum - 1e-9 for value in values):
            payments = visits if env.chosen_reward == "value" else 1
            break_even.append((found.best_return - sum(rewards)) / payments)
    assert found.bonus_needed == (pytest.approx(min(break_even), abs=1e-9) if break_even else None)
    assert found.reaches_optimum == (found.bonus_needed == 0)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(tiny_options())
def test_the_bonus_needed_is_the_tipping_point(options):
    options |= {"burst": min(options["burst"], 0)}  # a burst above the threshold would earn the rule too
    found = audit(Knapsack(**options))

    def reaches_with(bonus):
        more = [*options["bonus"]["rules"], {"above": found.optimum - 0.01, "add": bonus}]
        return audit(Knapsack(**options | {"bonus": {"rules": more}})).reaches_optimum

    if found.bonus_needed is None:
        assert not reaches_with(1e6)
    else:
        assert reaches_with(found.bonus_needed + 1e-6)
        assert found.reaches_optimum or not reaches_with(found.bonus_needed - 1e-6)
