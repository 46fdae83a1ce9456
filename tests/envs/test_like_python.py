"""The user's compiled code gives what its Python gives, or stops."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import rewardlab as rl
from rewardlab.core.guards import NotLikePython
from rewardlab.core.user_code import compilable
from rewardlab.envs.metered import metered
from rewardlab.envs.trying import try_design
from rewardlab.running.training import Training

WHOLE = [0, 1, -1, 2, -3, 7, 62, 64, 70, 2**40, -(2**62) - 1]
REAL = [0.0, 0.5, -2.5, 3.0, 1e3, 1e300, -math.inf, math.nan]


def arithmetic(case, a, b):
    if case == 0:
        return a + a + b
    if case == 1:
        return -a - a - b
    if case == 2:
        a *= b
        return a
    if case == 3:
        return a / b
    if case == 4:
        return a // b
    if case == 5:
        return a % b
    if case == 6:
        return divmod(a, b)[0]
    if case == 7:
        return a ** min(70, b)
    if case == 8:
        return pow(a, min(70, b))
    if case == 9:
        return a**3
    return max(a, b)


def of_whole_numbers(case, a, b):
    if case == 0:
        return a << min(b, 70)
    if case == 1:
        return a >> b
    return 2**-a if a < 70 and a > -70 else 0


def of_real_numbers(case, a, b):
    if case == 0:
        return math.sqrt(a)
    if case == 1:
        return math.log(a)
    if case == 2:
        return math.exp(a)
    if case == 3:
        return math.acos(a) + math.sin(b)
    if case == 4:
        return math.pow(a, b)
    if case == 5:
        return int(a)
    if case == 6:
        return round(a)
    return math.floor(a) + math.ceil(b)


@pytest.mark.parametrize(
    ("function", "cases", "numbers"),
    [
        (arithmetic, 11, WHOLE),
        (arithmetic, 11, REAL),
        (of_whole_numbers, 3, WHOLE),
        (of_real_numbers, 8, REAL),
    ],
)
def test_each_operation_gives_pythons_result_or_stops(function, cases, numbers):
    compiled = compilable(function)
    for case in range(cases):
        given = 0
        for a, b in product(numbers, repeat=2):
            try:
                found = compiled(case, a, b)
            except NotLikePython:
                continue
            assert found == pytest.approx(function(case, a, b), rel=1e-14, nan_ok=True), (case, a, b)
            given += 1
        assert given >= 15, case


def of_array_items(case, a, b):
    if case == 0:
        return (a[0] > 0) + (b[0] > 1)
    if case == 1:
        return (a[0] > 7) + (abs(b[0]) > 0) + (a[0] + 1 > 2)
    if case == 2:
        return int(a[0] > 0) + (int(b[0]) > 1) + (float(a[0]) > 0)
    if case == 3:
        return a[0] * 2 * 3 - 1
    if case == 4:
        return a[0] - b[0]
    total = 0
    for _ in range(3):
        total += a[0]
        total += b[0] > 0
    return total


@pytest.mark.parametrize("dtype", ["u1", "i1", "i4", "f8"])
@np.errstate(over="ignore")
def test_booleans_and_narrow_numbers_give_numpys_result_or_stop(dtype):
    compiled = compilable(of_array_items)
    arrays = [np.array([number]).astype(dtype) for number in (0, 1, 2, 20, 100, 2**30 + 120)]
    for case in range(6):
        given = 0
        for a, b in product(arrays, repeat=2):
            try:
                found = compiled(case, a, b)
            except NotLikePython:
                continue
            assert found == of_array_items(case, a, b), (case, a, b)
            given += 1
        assert given >= (36 if case == 2 else 10), case


def sometimes_set(action, times):
    if action == 0:
        move = -1
    elif action == 1:
        move = 1
    for k in range(times):
        latest = k
    return move + latest if action < 3 else 0


def test_a_variable_that_was_never_set_stops_compiled_code_where_it_is_used():
    compiled = compilable(sometimes_set)
    assert [compiled(0, 1), compiled(1, 3), compiled(3, 0)] == [-1, 3, 0]
    for action, times in [(2, 1), (0, 0)]:
        with pytest.raises(NotLikePython, match=r"return move \+ latest.*has not been set"):
            compiled(action, times)


class Ladder(rl.CompiledEnv):
    """Only a trained agent reaches the top, since a wrong step starts it again."""

    episode_steps: int = 20
    digits: int = 2
    pits: tuple[int, ...] = (30, 40)
    lava: list[int] = (50, 60)
    cells: tuple[tuple[int, int], ...] = ((1, 2), (3, 4))

    def observations(self):
        return [rl.Dimension("rung", 0, 9, "category")]

    def actions(self):
        return rl.Choices((4,))

    def reset(self, state, random):
        pass

    def step(self, state, action, random):
        return climb(state, action)


def climb(state, action):
    state[0] = state[0] + 1 if action[0] == 3 else 0
    return 1.0 * (action[0] == 3), state[0] == 9


def paying(prize):
    """A ladder that pays `prize(self, state)` at the top."""

    def step(self, state, action, random):
        reward, is_over = climb(state, action)
        return (prize(self, state) if is_over else reward), is_over

    return type("Paying", (Ladder,), {"step": step, "__module__": __name__})()


@pytest.mark.parametrize(
    "prize",
    [
        lambda self, state: state[0] in self.pits + self.lava,
        lambda self, state: len(self.cells[0] * 2),
        lambda self, state: 1.0 if self.pits[:1] else 0.0,
        lambda self, state: 1 in self.cells,
    ],
)
def test_an_operator_that_means_something_else_for_an_array_is_refused_before_training(prize):
    with pytest.raises(rl.InputError, match=r"a list or a tuple is an array here.* at test_like_python.py"):
        paying(prize).problem()


def test_arithmetic_that_would_widen_a_narrow_array_is_refused_before_training():
    with pytest.raises(rl.InputError, match=r"whole numbers narrow.* at test_like_python.py"):
        paying(lambda self, state: (np.full(2, 100, np.int8) * 2)[0]).problem()


def test_what_suits_both_a_sequence_and_an_array_stays_allowed():
    def step(self, state, action, random):
        doubled = 2 * (np.zeros(2) + self.pits) + self.lava
        return doubled[0] + (40 in self.pits) + self.cells[1, 0] + self.lava.sum() + len(self.cells), False

    env = type("Mixed", (Ladder,), {"step": step, "__module__": __name__})().to_gymnasium()
    env.reset()
    assert env.step(0)[1] == 110 + 1 + 3 + 110 + 2


def total(one, other):
    """Compiled code cannot tell that its arguments would be NumPy's."""
    return one + other


def test_a_difference_that_random_steps_meet_is_refused_before_training():
    def step(self, state, action, random):
        return total(action[0] > 0, action[0] > 1), False

    with pytest.raises(rl.InputError, match="gives the reward 2 when it is compiled, and 1 as Python"):
        type("Summing", (Ladder,), {"step": step, "__module__": __name__})().problem()


def test_a_term_sees_a_tuple_as_a_tuple():
    def near(step):
        return len(step.env.pits + step.env.cells[0])

    job = rl.Job(env=Ladder(bonus={"terms": {"near": near}}), agent=rl.QLearning())
    bare = job.env.problem()
    (note,) = try_design(bare, job.reward_design)
    assert "a list or a tuple" in note
    assert rl.Batch(metered(bare, job.reward_design), [0], 1).step(np.zeros(1)).rewards.item() == 4


class Halving(Ladder):
    def step(self, state, action, random):
        reward, is_over = climb(state, action)
        return (10**-self.digits if is_over else reward), is_over


class Counting(Ladder):
    def step(self, state, action, random):
        _, is_over = climb(state, action)
        return 1.0 * total(state[0] > 0, state[0] > 8), is_over


TRAINED = "agent=q_learning agent.gamma=0.1 seeds=1 steps=20000 episodes=1"


@pytest.mark.usefixtures("no_reports")
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Halving", "if is_over else reward), is_over`, a whole number is raised to a negative power"),
        ("Counting", "gives the reward 2 when it is compiled, and 1 as Python"),
    ],
    ids=["stopped", "compared"],
)
def test_a_difference_that_only_a_trained_agent_meets_leaves_no_result(name, cause, cli):
    ran = cli(f"env={__name__}:{name} {TRAINED}", code=1)
    (row,) = ran.rows()
    assert row["status"] == "failed" and not row.get("score") and not list(ran.folder.rglob("seed-*"))
    assert cause in next(ran.folder.rglob("error.log")).read_text("utf-8")


def halved(step):
    return 2 ** -int(step.terminated)


def counted(step):
    return total(step.next_observation[0] > 0, step.next_observation[0] > 8)


@pytest.mark.usefixtures("no_reports")
@pytest.mark.parametrize(("name", "paid"), [("halved", 8.5), ("counted", 9)])
def test_a_term_that_differs_only_for_a_trained_agent_is_trained_again_in_python(name, paid, cli):
    ran = cli(f"env={__name__}:Ladder bonus={__name__}:{name} {TRAINED}")
    assert "again, with the design in Python" in ran.err
    played = cli(f"task=play checkpoint={ran.folder} show=1", "play")
    assert [float(each.rows()[0][f"term.{name}"]) for each in (ran, played)] == [paid, paid]


def test_seeds_that_began_with_their_terms_in_python_resume_so():
    job = rl.Job(env=Ladder(bonus=halved), agent=rl.QLearning(), steps=100)
    problem = job.env.problem()
    first = Training(job, replace(problem, compiles_terms=False), [0], None)
    first.advance(50, seconds=60)
    assert not Training(job, problem, [0], first.checkpoint()).trained.compiled
