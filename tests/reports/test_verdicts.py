import numpy as np
import pytest

import rewardlab as rl
from rewardlab.reports.baselines import check_baseline
from rewardlab.reports.comparison import comparison_of
from rewardlab.reports.sequential import planned_rounds
from rewardlab.store.records import SeedResult

NOISE = np.array([-3, 2, 0, 4, -1, -4, 1, 3, -2, 0.0])


@pytest.fixture
def grid(make):
    """A cell for each mean, at x = a, b, c…"""

    def build(*means, seeds=10, **fields):
        cells = [
            make.control(np.resize(NOISE, seeds) + mean, {"x": x})
            for x, mean in zip("abcdefghijk", means, strict=False)
        ]
        return make.results(cells, **fields)

    return build


@pytest.fixture
def crossed(make):
    """Each agent's means for the designs plain, near and far."""

    def build(baseline=None, **agents):
        cells = [
            make.control(NOISE + mean, {"agent": agent, "design": design}, agent=agent, design=design)
            for agent, means in agents.items()
            for design, mean in zip(("plain", "near", "far"), means, strict=False)
        ]
        return make.results(cells, baseline=baseline)

    return build


def results_of(results):
    return [row["result"] for row in rl.comparisons(results)]


def test_a_lead_inside_the_noise_is_undecided_and_not_best(grid, printed):
    output = printed(grid(100, 101))
    assert "steps x=b is undecided against x=a: the difference is 1.0 [-1.4, 3.5]." in output
    assert "It would take about 110 seeds a cell to settle a difference of that size. Score" in output
    assert "best" not in output


def test_each_cell_gets_its_verdict_and_only_a_clear_leader_is_best(grid, printed):
    output = printed(grid(100, 120, 80, 101))
    assert "Against x=a: x=b is better (difference 20.0 [" in output and "; x=c is worse (" in output
    assert "x=b is best: it beats every other cell." in output
    close = printed(grid(100, 120, 119))
    assert "x=b and x=c are better. x=b has the highest mean, but is not shown to beat x=c." in close
    assert "best" not in close
    assert "best" not in printed(grid(100, 120, 80, planned=4))


def test_lower_is_better_where_the_objective_says_so(grid):
    (row,) = rl.comparisons(grid(100, 80, direction="minimize"))
    assert (row["x"], row["difference"], row["seeds"], row["result"]) == ("b", -20, 10, "better")
    assert row["low"] < -20 < row["high"] < 0


def test_more_cells_make_each_verdict_stricter_and_so_do_those_still_to_come(grid):
    assert results_of(grid(0, 2.8)) == ["better"]
    assert results_of(grid(0, 2.8, *[0] * 8))[0] == results_of(grid(0, 2.8, planned=10))[0] == "undecided"


def test_too_few_seeds_say_how_many_a_verdict_takes(grid, printed):
    assert "A verdict takes 3 or more finished seeds a cell." in printed(grid(0, 1000, seeds=2))
    assert results_of(grid(0, 1000, seeds=3)) == ["better"]


def test_interrupted_seeds_decide_nothing(grid):
    results = grid(100, 0)
    for seed in results.records[1].seeds:
        seed.status = "partial"
    assert [(row["result"], row["difference"]) for row in rl.comparisons(results)] == [("undecided", None)]


def test_a_cell_whose_seeds_failed_is_not_best_on_the_rest(grid, printed):
    results = grid(0, 100, 1)
    results.records[1].seeds[0] = SeedResult(0, "failed", error="NaN")
    output = printed(results)
    assert "Failed seeds are left out." in output and "best" not in output


@pytest.mark.parametrize(
    "baseline", [0.001, "1e-3", "agent.lr=0.001", "agent.lr=1e-3, h=[8, 8]", "[8,8]", {"agent.lr": 1e-3}]
)
def test_a_baseline_is_named_by_a_value_or_by_its_keys(make, baseline):
    points = [{"agent.lr": 0.01, "h": "[4]"}, {"agent.lr": 0.001, "h": "[8, 8]"}, {"agent.lr": 1, "h": "[4]"}]
    results = make.results([make.control(NOISE, point) for point in points], baseline=baseline)
    check_baseline(comparison_of(results))
    assert [row["agent.lr"] for row in rl.comparisons(results)] == [0.01, 1]


@pytest.mark.parametrize(
    ("baseline", "message"), [(3, "names no cell.*x=0, y=0"), (1, "x=1 or baseline=y=1")]
)
def test_a_baseline_that_is_no_cell_or_could_be_several_keys_is_refused(make, baseline, message):
    cells = [make.control([0], {"x": x, "y": y}) for x in (0, 1) for y in (0, 1)]
    with pytest.raises(rl.InputError, match=message):
        check_baseline(comparison_of(make.results(cells, baseline=baseline)))


def test_a_value_of_one_axis_is_the_baseline_under_each_value_of_the_others(crossed):
    means = {"ppo": (0, 20), "dqn": (100, 80)}
    assert results_of(crossed(**means)) == ["better"] * 3
    rows = rl.comparisons(crossed("plain", **means))
    assert [(row["agent"], row["result"]) for row in rows] == [("ppo", "better"), ("dqn", "worse")]


@pytest.mark.parametrize(
    ("dqn", "sentence"),
    [
        ((100, 150, 120), "The designs rank alike under each agent."),
        ((100, 80, 50), "design=plain beats design=near under agent=dqn, and loses to it under agent=ppo."),
        ((100, 150, 151), "undecided: their means are in different orders"),
        ((100, 102, 101), "undecided: their means are in the same order"),
    ],
)
def test_a_sweep_says_whether_the_designs_rank_alike_under_each_agent(crossed, printed, dqn, sentence):
    output = printed(crossed(ppo=(0, 40, 20), dqn=dqn))
    assert sentence in output.split("Score (return) in evaluation")[0]
    assert "design=far #2 20.0" in output


def test_a_verdict_of_rounds_stands_at_the_round_that_decided_it(grid):
    results = grid(0, 20, seeds=12, rounds=planned_rounds(0, 20))
    (early,) = rl.comparisons(results)
    for seed in results.records[1].seeds[6:]:
        seed.metrics["score"] = -20
    assert rl.comparisons(results) == [early] and (early["seeds"], early["result"]) == (6, "better")


def test_rounds_widen_every_interval_until_a_fixed_number_of_seeds_passes_them(grid):
    rounds = planned_rounds(0, 20)
    fixed, sequential = grid(0, 1, seeds=20), grid(0, 1, seeds=20, rounds=rounds)
    assert rl.comparisons(sequential)[0]["low"] < rl.comparisons(fixed)[0]["low"]
    assert comparison_of(sequential).cells[0].level < 0.025
    rounds.most = None
    assert rl.comparisons(sequential) == rl.comparisons(fixed)
    assert rl.comparisons(grid(0, 1, seeds=14, rounds=rounds))[0]["seeds"] == 12


def test_a_search_has_a_winner_only_if_its_checks_show_one(make, printed):
    results = make.search()
    for seed, score in zip(results.records[5].seeds, (-520, -470, -410, -330, -310), strict=True):
        seed.metrics["return_mean"] = score
    output = printed(results)
    assert "trial 1 is undecided against untuned" in output
    assert "There is no clear winner: trial 1 has the highest mean" in output and "Winner" not in output
