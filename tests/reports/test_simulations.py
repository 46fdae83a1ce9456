"""Quick versions of benchmarks/verdicts.py. A bound allows for two standard errors of the simulation."""

import math

import numpy as np
import pytest

import rewardlab as rl
from benchmarks.verdicts import SHAPES, coverage, failing, false_verdicts, power, resampled, verdicts_of


def error(share, repeats):
    return 2 * math.sqrt(share * (1 - share) / repeats)


def assert_intervals_cover(draw):
    for seeds in (5, 10, 20):
        assert min(coverage(draw, seeds, 1500)) > 0.93 - error(0.93, 1500), seeds


def test_intervals_cover_normal_scores():
    assert_intervals_cover(SHAPES["normal"])


def test_intervals_cover_real_scores(tmp_path):
    job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=60, steps=40_000, episodes=10)
    (record,) = rl.run(job, out=tmp_path, launcher=rl.this_process, wandb={"mode": "disabled"}).records
    assert_intervals_cover(resampled(record.metric("score")))


def test_the_mean_of_seeds_that_can_fail_outright_is_covered_only_once_a_failure_is_seen():
    mean, iqm = coverage(failing, 10, 1000)
    assert mean == pytest.approx(1 - 0.9**10, abs=0.04) and iqm > 0.9


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("cells", "seeds", "repeats"), [(2, 8, 500), (2, "auto", 300), (10, 5, 150), (10, "auto", 60)]
)
def test_equal_cells_seldom_get_a_verdict(shape, cells, seeds, repeats):
    assert false_verdicts([SHAPES[shape]] * cells, seeds, repeats) <= 0.05 + error(0.05, repeats)


def test_a_rare_failure_that_evens_out_the_means_prevents_a_verdict_only_once_it_is_seen():
    draws = [lambda random, count: random.normal(-3, size=count), failing]
    assert false_verdicts(draws, 10, 400) == pytest.approx(0.9**10, abs=error(0.35, 400))


def test_rounds_find_a_difference_of_one_deviation_with_fewer_seeds_than_the_most():
    share, seeds = power(SHAPES["normal"], lambda random, count: random.normal(1, size=count), "auto", 400)
    assert share > 0.75 and seeds < 15.5  # a t-test on 20 seeds has 0.87


@pytest.mark.parametrize("seeds", [10, "auto"])
def test_a_differences_interval_covers_wherever_the_rounds_stop(seeds):
    draws, random = (
        [SHAPES["normal"], lambda random, count: random.normal(0.7, size=count)],
        np.random.default_rng(0),
    )
    intervals = [
        verdicts_of(draws, seeds, random).against_baseline[0].difference.interval for _ in range(400)
    ]
    assert np.mean([low < 0.7 < high for low, high in intervals]) > 0.95 - error(0.95, 400)
