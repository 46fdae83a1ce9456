import io
import subprocess
import sys

import pytest

from rewardlab.knapsack.env import RandomKnapsack
from rewardlab.reports.formats.console import WIDTH, print_results
from rewardlab.store.records import SeedResult


def test_a_grid_shows_what_is_shared_once_and_a_row_for_each_cell(make, printed):
    cells = [make.knapsack([770] * 8 + [765] * 2, "a"), make.knapsack([765] * 10, "b")]
    output = printed(make.results(cells))
    assert output.count("bonus=2") == 1
    assert "10 seeds × 1,000 steps" in output
    assert "a 770×8 765×2 8/10 [49%, 94%] 769.0 [766.8, 770.5] 770.0 [765.0, 770.0] best" in output
    assert "b 765×10 0/10 [0%, 28%] 765.0 (≤26% differ) 765.0 –" in output
    assert "b -4.0 [-5.0, -2.5] worse 10%" in output


def test_few_seeds_are_listed_as_in_the_study_and_get_no_interval(make, printed):
    output = printed(make.results([make.knapsack([765, 770, 750])]))
    assert "765 (995) 770 (995) 750 (995) 1/3 [6%, 79%] 761.7 In" in output
    assert "Too few seeds" in output
    assert "IQM" not in output


def test_a_long_tally_counts_what_it_leaves_out(make, printed):
    assert "770×2 769×1 768×1 +18 lower" in printed(make.results([make.knapsack([770, *range(750, 771)])]))


@pytest.mark.parametrize("columns", ["30", "300"])
def test_a_pipe_gets_every_figure_whole_within_the_width(make, printed, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", columns)
    cells = [make.knapsack([770, 765, 750, 745, 735] * 2, name * 25) for name in "ab"]
    output = printed(make.results(cells), raw=True)
    assert max(map(len, output.splitlines())) <= WIDTH
    assert output.count("770×2 765×2 750×2 745×2 735×2") == output.count("2/10 [6%, 51%]") == 2
    assert "\x1b" not in output


def test_a_swept_key_and_its_label_make_one_column(make, printed):
    cells = [make.control([1], {"env.id": name}, env_id=name) for name in ("Taxi-v3", "Acrobot-v1")]
    output = printed(make.results(cells))
    table = output.partition("Score (return) in evaluation")[2].partition("Against")[0]
    assert table.count("Taxi-v3") == table.count("env_id") == 1
    assert "env.id" not in output


def test_files_of_one_name_are_told_apart_by_their_paths(make, printed):
    cells = [make.control([1], {"env.file": f"{name}/items.csv"}, file="items.csv") for name in "xy"]
    assert "y/items.csv" in printed(make.results(cells))


def test_different_environments_are_not_compared(make, printed):
    cells = [make.control([1, 2, 3, 4, 5], {"env": name}, env=name) for name in ("pendulum", "cartpole")]
    assert "best" not in printed(make.results(cells))


def test_unequal_budgets_are_shown(make, printed):
    cells = [make.control([1], {"agent.lr": rate}) for rate in (0.1, 0.2)]
    cells[1].config["steps"] = 400_000
    assert "0.2 1.000 1.000 400,000" in printed(make.results(cells))


def test_each_miss_is_put_down_to_the_reward_or_the_learner(make, printed):
    cells = [
        make.knapsack([765, 765, 750], name, bonus, perfect)
        for name in "ab"
        for bonus, perfect in (("0", 765), ("1", 765), ("2", 770))
    ]
    output = printed(make.results(cells))
    assert "a 0 765 9760 760 reward 2, both 1" in output
    assert "a 2 770 9760 760 learner 3" in output
    assert "bonus=0 or 1: a perfect learner stops at 765, not 770" in output


def test_the_reward_is_not_blamed_for_an_optimum_out_of_reach(make, printed):
    cell = make.knapsack([745], perfect=745)
    cell.audit["bonus_needed"] = None
    assert "range or length 1" in printed(make.results([cell]))


def test_failed_partial_and_missing_results_are_marked(make, printed):
    cells = [make.knapsack([770] * 4, name) for name in "ab"]
    cells[0].seeds[1:3] = [SeedResult(k, "failed", error="the loss is NaN") for k in (1, 2)]
    cells[1].seeds[0].status, cells[1].seeds[0].steps = "partial", 400
    output = printed(make.results(cells, planned=3))
    assert "2 failed" in output
    assert "1 partial" in output
    assert "Failed: seeds 1–2 of state_range=a: the loss is NaN" in output
    assert "Partial: 1 seed stopped early, after 400 steps" in output
    assert "no results for 1 of 3 cells" in output


def test_users_text_is_neither_markup_nor_a_control_code(make, printed):
    cells = [make.control([1], {"agent.name": name}) for name in ("[/bold]:smile:", "a\x1b[2J\nb")]
    output = printed(make.results(cells), raw=True)
    assert "[/bold]:smile:" in output
    assert r"a\x1b[2J b" in output


def test_what_a_stream_cannot_encode_is_spelled_by_its_code(make, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", stream)
    print_results(make.results([make.knapsack([770] * 5, "水")]))
    stream.seek(0)
    assert r"state_range=\u6c34" in stream.read()


@pytest.mark.parametrize(("key", "sign"), [("optimum", ""), ("optimum_bound", "≤ ")])
def test_an_own_instance_lists_its_best_packing_beside_the_baselines(make, printed, key, sign):
    cell = make.knapsack([720, 760], file="/data/trip.csv")
    cell.reference = {key: 800, "best_ratio_first": 710}
    for seed, gap, packing in zip(cell.seeds, (10, 5), ([("map", 1)], [("tent", 1), ("水", 3)]), strict=True):
        seed.metrics |= {"gap_percent": gap, "random_search_best": 690 + gap}
        seed.details = {"packing": packing}
    output = printed(make.results([cell]))
    assert f"{sign}800 760 {sign}5.000% {sign}7.500% {sign}7.500% 710 700" in output
    assert "Packed for 760: tent, 3 × 水" in output


def test_random_instances_show_the_gaps_of_policy_and_heuristic(make, printed):
    cell = make.control([20.0], env="knapsack_random")
    cell.config["env"] = RandomKnapsack().to_config()
    gaps = {"gap_percent": 0.2, "multistart_gap_percent": 0.03}
    baselines = {f"best_ratio_first_{key}": 2 * gap for key, gap in gaps.items()}
    cell.seeds[0].metrics |= {"optimum_mean": 20.1} | gaps | baselines
    output = printed(make.results([cell]))
    assert "mean optimum policy's gap, % heuristic's gap, %" in output
    assert "20.100 0.200 0.400" in output and "0.030 0.060" in output


def test_a_search_shows_its_trials_and_both_scores(make, printed):
    results = make.search()
    output = printed(results)
    assert "4 2 1 1 1,500 of 8,000 (19%)" in output
    assert "trial 1 -300.0 (-400.0 to -200.0) -400.0 [-498.2, -301.8]" in output
    assert "trial 1 400.0 [300.0, 500.0] better 100%" in output
    assert "untuned – -800.0 (≤46% differ)" in output
    assert "Winner: trial 1." in output
    assert "seeds 0–1 of trial 3: the loss is NaN" in output
    assert printed(results, raw=True).splitlines()[-1].strip() == results.search.command


def test_a_search_that_minimises_prefers_the_lower_score(make, printed):
    results = make.search()
    results.search.direction, results.search.winner = "minimize", 5
    output = printed(results)
    assert "trial 1 400.0 [300.0, 500.0] worse 0%" in output
    assert "Winner: the untuned config" in output


def test_an_interrupted_search_says_that_nothing_was_checked(make, printed):
    results = make.search()
    del results.records[4:]
    results.planned = 9
    output = printed(results)
    assert "not checked on unseen seeds" in output
    assert "no results for 5 of 9 trials" in output


def test_importing_the_reports_loads_no_slow_library():
    code = (
        "import sys, rewardlab.reports.formats.console, rewardlab.reports.writing;"
        "sys.exit(bool({'scipy', 'matplotlib', 'numba', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_notebook_gets_the_tables_as_one_plain_text(make, printed, monkeypatch):
    results = make.results([make.control([1, 2])])
    expected, writes = printed(results, raw=True), []
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setenv("FORCE_COLOR", "1")  # as ipykernel does
    monkeypatch.setattr("sys.stdout.write", writes.append)
    printed(results)
    assert list(filter(None, writes)) == [expected]
