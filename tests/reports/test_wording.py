"""Figures that could seem to contradict each other are told apart, in every format."""

import html
import re

import numpy as np
import pytest

from rewardlab.reports.comparison import comparison_of
from rewardlab.reports.formats.latex import to_latex
from rewardlab.reports.formats.markdown import to_markdown
from rewardlab.reports.formats.page import to_html
from rewardlab.reports.tables.audits import audit_table
from rewardlab.reports.tables.summary import summarise
from rewardlab.reports.verdicts import Verdicts
from rewardlab.store.records import Diagnosis

GREEDY, SAMPLED, FAR_WORSE = "valuation was greedy", "valuation sampled", "far worse in evaluation"


@pytest.fixture(params=["console", "html", "markdown", "latex"])
def shown(request, printed):
    """A format's words and figures, without its markup."""

    def text_of(results):
        if request.param == "console":
            return re.sub(" ─+", "", printed(results))
        summary = summarise(results, Verdicts(comparison_of(results)))
        text = {
            "html": lambda: html.unescape(re.sub("<.*?>", " ", to_html(results, summary, [], None))),
            "markdown": lambda: re.sub(r"\||:?---:?", " ", to_markdown(summary)),
            "latex": lambda: re.sub(r"&|\\midrule|\\par|[\\{}]", "", to_latex(summary)),
        }[request.param]()
        return " ".join(text.split())

    return text_of


def trained(make, scores, last, agent="PPO", env="CartPole", noise=0, **config):
    """A cell whose training episodes ended at a return of `last`."""
    cell = make.control(scores)
    cell.config |= {"env": {"_target_": f"rewardlab.{env}"}, "agent": {"_target_": f"rewardlab.{agent}"}}
    cell.config |= config
    for seed in cell.seeds:
        seed.curve["return"] = seed.curve["score"] = (last + noise * np.resize([1, -1], 20)).tolist()
    return cell


def test_the_policys_gap_stands_beside_that_of_the_best_packing_met(make, shown):
    cell = make.knapsack([693, 693], file="/data/trip.csv")
    for seed in cell.seeds:
        seed.metrics |= {"value_best": 770, "gap_percent": 0}
    text = shown(make.results([cell]))
    assert "policy reached 770" in text and "0/2" in text
    assert "the seeds whose most frequent value in evaluation is the optimum" in text
    assert "best met its gap mean gap, best met mean gap, policy heuristic 770 770 0% 0% 10.000% 720" in text
    assert "in any episode of training or evaluation, so a policy may not repeat it" in text


def test_ranking_by_the_best_packing_met_is_not_taken_for_the_policys_result(make, printed):
    text = printed(make.results([make.knapsack([770])], objective="value_best"))
    assert "value_best is of the best packing that a seed met, in training too." in text


def test_a_greedy_score_far_below_training_is_explained(make, shown):
    text = shown(make.results([trained(make, [10, 30, 480], last=490)]))
    assert GREEDY in text and "task=play greedy=false" in text
    assert f"2 of 3 seeds did {FAR_WORSE} than at the end of training, with a mean return of 20.0" in text
    assert "against 490.0" in text


def test_a_sampled_score_far_below_training_is_explained(make, shown):
    text = shown(make.results([trained(make, [10], last=490, greedy=False)]))
    assert SAMPLED in text and FAR_WORSE in text and "task=play greedy=true" in text


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, GREEDY),
        ({"env": "Knapsack"}, SAMPLED),
        ({"env": "Knapsack", "greedy": True}, GREEDY),
        ({"agent": "DQN", "greedy": False}, GREEDY),
        ({"agent": "QLearning", "greedy": False}, GREEDY),
        ({"agent": "RandomSearch"}, SAMPLED),
        ({"env": "Gone"}, None),
    ],
)
def test_a_table_says_how_the_policies_really_acted(make, printed, options, said):
    cell = trained(make, [500], last=500, **options)
    cell.config["env"] = make.knapsack([]).config["env"] | cell.config["env"]
    text = printed(make.results([cell]))
    assert [mode for mode in (GREEDY, SAMPLED) if mode in text] == [said] * bool(said)


def test_cells_that_acted_differently_are_named(make, printed):
    cells = [trained(make, [500], last=500, greedy=greedy) for greedy in (True, False)]
    for cell in cells:
        cell.swept = {"greedy": cell.config["greedy"]}
    text = printed(make.results(cells))
    assert f"greedy=true: e{GREEDY}" in text and f"greedy=false: e{SAMPLED}" in text


def test_an_agent_that_cannot_sample_is_not_told_to(make, printed):
    text = printed(make.results([trained(make, [10], last=490, agent="DQN")]))
    assert FAR_WORSE in text and "stuck" not in text and "greedy=false" not in text


def test_a_drop_that_is_small_or_within_the_noise_or_of_another_task_is_not_told(make, printed):
    longer = trained(make, [10], last=490)
    longer.config["env"]["eval_episode_steps"] = 10
    for cell in (trained(make, [400], last=490), trained(make, [10], last=490, noise=400), longer):
        assert FAR_WORSE not in printed(make.results([cell]))


def test_a_score_that_is_minimised_drops_upwards(make, printed):
    for score, is_told in ((490, True), (1, False)):
        cell = trained(make, [score], last=10, score="sum.cost")
        assert (FAR_WORSE in printed(make.results([cell], direction="minimize"))) == is_told


def test_a_search_says_how_its_checks_acted(make, printed):
    results = make.search()
    for record in results.records:
        record.config["greedy"] = True
    assert GREEDY in printed(results)


def test_neither_of_two_equal_means_is_called_the_highest(make, printed):
    cells = [make.knapsack([value] * 6, name) for name, value in zip("abc", (765, 770, 770), strict=True)]
    assert "state_range=b shares the highest mean with state_range=c." in printed(make.results(cells))


def test_a_difference_that_is_not_that_of_the_means_above_says_so(make, printed):
    cells = [make.knapsack([750, 770, 770], name) for name in "ab"]
    assert "leave out the partial seeds" not in printed(make.results(cells))
    cells[1].seeds[0].status = "partial"
    assert "leave out the partial seeds" in printed(make.results(cells))


def test_the_knapsacks_audit_tells_values_from_returns(make, shown):
    text = shown(make.results([make.knapsack([770], perfect=770)]))
    assert "perfect learner's value reward paid regret seeds that miss, by cause 770 9760 760 none" in text


def test_the_title_says_score_and_what_it_is(make, shown):
    assert "Score (return) in evaluation" in shown(make.results([make.control([1])]))
    assert "Score (sum.bump) in evaluation" in shown(make.results([trained(make, [1], 1, score="sum.bump")]))


def designed(make, name, scores, *terms):
    cell = make.control(scores, {"design": name}, design=name, bonus="custom")
    cell.config["env"]["bonus"] = {"terms": {term: {"weight": 1} for term in terms}}
    return cell


def test_a_bonus_without_a_name_goes_by_its_terms_if_the_cells_share_them(make, printed):
    first = designed(make, "a", [1], "fuel", "pace")
    assert "· bonus on fuel and pace ·" in printed(make.results([first]))
    assert "bonus" not in printed(make.results([first, designed(make, "b", [2], "fuel")]))


def test_a_diagnosis_repeats_no_figure_from_its_other_episodes(make, printed):
    cells = [designed(make, "a", [0.25], "fuel"), designed(make, "b", [1], "fuel")]
    cells[0].seeds[0].metrics["return_with_bonus"] = 4.745
    found = Diagnosis(0, 1, "reward", (0.249, 0.998), (4.744, 2.144), (3, 2), "fuel")
    text = printed(make.results(cells, diagnoses=[found]))
    assert "4.745" in text and "4.744" not in text and "0.250 vs 1.000 2.600 more the reward" in text


@pytest.mark.parametrize(
    ("finding", "high", "expected"),
    [("unsound", 0.999808, "0.999808"), ("tied", 0.999812, "0.999808 to 0.999812")],
)
def test_a_faulty_rewards_score_has_the_digits_that_show_it_falls_short(finding, high, expected):
    audit = {"best_score": 1, "plain_score": 0.999812, "learner_score_low": 0.999808}
    (row,) = audit_table([], [audit | {"finding": finding, "learner_score_high": high}]).rows
    assert row == (finding, "1.000000", "0.999812", expected)
