"""Terms and scores as machine code: the same as in Python, or left in Python with a note."""

import math
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import euclidean

import rewardlab as rl
from rewardlab.core.errors import TermsNeedPython
from rewardlab.envs.metered import metered, with_meter
from rewardlab.envs.trying import try_design

GOAL = np.array([0.1, 0.2, 0.3])
SCALE = 1.0


def distance(observation, power=2):
    return np.sum(np.abs(observation[:3] - GOAL) ** power)


def closer(step):
    return distance(step.next_observation) < distance(step.observation)


def everything(step):
    moved = step.next_observation[0] - step.observation[0]
    return math.sin(moved) * step.reward + np.sum(step.action) / 3 + 5 * step.terminated + 7 * step.truncated


def design_of(bonus, score=None):
    return rl.Job(env=rl.CartPole(bonus=bonus), agent=rl.QLearning(gamma=0.9), score=score).reward_design


def played(problem, steps=60):
    batch, random, rows = rl.Batch(problem, [0, 1], 2), np.random.default_rng(0), []
    for _ in range(steps):
        masks = None if batch.masks is None else batch.masks.reshape(4, -1)
        step = batch.step(problem.actions.sample(random, 4, masks))
        rows.append(np.concatenate([part.ravel() for part in (*step, batch.observations, *batch.tally)]))
    assert batch.tally.totals[:, -1].all()
    return np.array(rows)


@pytest.mark.parametrize(
    ("env", "score"),
    [
        (rl.CartPole(episode_steps=15), None),
        pytest.param(rl.Knapsack(episode_steps=7), everything, marks=pytest.mark.slow),
        pytest.param(rl.RandomKnapsack(size=6), None, marks=pytest.mark.slow),
    ],
)
def test_it_pays_what_the_python_meter_does_bit_for_bit(env, score):
    terms = {
        "near": {"potential": distance, "weight": -0.3},
        "closer": {"function": closer, "weight": 0.7},
        "first": {"potential": lambda observation: observation[0] / 3, "weight": 1.1},
        "everything": {"function": everything, "weight": 1 / 7},
    }
    bare, design = env.problem(), design_of({"terms": terms, "env_weight": 0.1}, score)
    fast = metered(bare, design)
    assert fast.compiled
    np.testing.assert_array_equal(played(fast), played(with_meter(bare, design, is_compiled=False)))


def late(step):
    """It is sound until the force is raised, and so in the trial."""
    if step.env.force == 10:
        return 0.0
    return step.observation[9] if step.env.force == 11 else (step.env.force - 13) * math.inf


@pytest.mark.parametrize(("force", "message"), [(12, "-inf"), (13, "nan"), (14, "inf"), (11, None)])
def test_a_bad_value_in_training_is_refused_by_name(force, message):
    errors = []
    for is_compiled in (True, False):
        batch = rl.Batch(with_meter(rl.CartPole().problem(), design_of(late), is_compiled), [0], 1)
        strong = batch.dynamics.inner._replace(force=float(force))
        if is_compiled:
            batch.dynamics = batch.dynamics._replace(inner=strong)
        else:
            batch.dynamics.meters[0].env = strong
        with pytest.raises(
            (rl.InputError, TermsNeedPython), match=r"^The term late (gives|raises)"
        ) as raised:
            batch.step(np.zeros(1))
        errors.append(str(raised.value))
    assert not message or errors == [f"The term late gives {message}, and must give one finite number."] * 2


def counting():
    count = 0

    def visits(step):
        nonlocal count
        count += 1
        return count

    return visits


def marks(step):
    GOAL[0] = 0.1
    return 0


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        (lambda step: step.info.get("fuel", 0), r"Unknown attribute 'info'"),
        (lambda step: np.random.rand(), "global random generator"),
        (lambda step: step.observation[:1], "it gives array"),
        (counting(), "changes the outer variable count"),
        (marks, "`GOAL[0] = 0.1`"),
        (lambda step: euclidean(step.observation, step.next_observation), "odd cannot be compiled"),
        (partial(closer), "it is a partial"),
        (lambda step: (step.action + 2) ** 70 > 2**62, "such as for an overflow"),
        (
            lambda step: np.isfinite(step.reward) + np.isfinite(step.reward),
            "other numbers when it is compiled",
        ),
    ],
)
def test_what_numba_cannot_compile_stays_in_python_with_a_note(term, cause):
    bare, design = rl.CartPole().problem(), design_of({"terms": {"odd": term}})
    (note,) = try_design(bare, design)
    assert cause in note and "runs in Python" in note and not metered(bare, design).compiled


def slow(step):
    return len(step.info)


@pytest.mark.usefixtures("no_reports")
def test_a_sweep_gives_that_note_once(cli):
    ran = cli(
        f"env=cartpole agent=q_learning bonus={__name__}:slow bonus.terms.slow.weight=1,2 "
        "seeds=2 steps=100 episodes=1 -m"
    )
    assert ran.err.count("The term slow cannot be compiled") == 1 and len(ran.rows()) == 4


def scaled(step):
    return SCALE * GOAL[0]


def test_a_constant_that_changes_in_a_notebook_is_seen(monkeypatch):
    def paid():
        problem = metered(rl.CartPole().problem(), design_of({"terms": {"scaled": scaled}, "env_weight": 0}))
        assert problem.compiled
        return rl.Batch(problem, [0], 1).step(np.zeros(1)).rewards.item()

    assert paid() == 0.1
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    assert paid() == 0.2


PAY = """
import numpy as np, rewardlab as rl, ideas
from rewardlab.envs import batch, metered
job = rl.Job(env=rl.CartPole(bonus=ideas.term), agent=rl.QLearning())
problem = metered.with_meter(job.env.problem(), job.reward_design, is_compiled=True)
reward = rl.Batch(problem, [0], 1).step(np.zeros(1)).rewards.item()
print(reward, sum(batch._step_all.stats.cache_misses.values()))
"""


@pytest.mark.slow
def test_the_disk_serves_a_term_until_its_helper_is_edited(tmp_path, monkeypatch):
    def paid():
        return subprocess.check_output([sys.executable, "-B", "-c", PAY], cwd=tmp_path, text=True).split()

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "ideas.py").write_text("import helpers\ndef term(step):\n    return helpers.amount()")
    (tmp_path / "helpers.py").write_text("def amount():\n    return 2")
    assert [paid(), paid()] == [["3.0", "1"], ["3.0", "0"]]
    (tmp_path / "helpers.py").write_text("def amount():\n    return 4")
    assert paid() == ["5.0", "1"]
