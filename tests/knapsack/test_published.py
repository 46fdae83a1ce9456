import pytest

from rewardlab.knapsack.tables.published import _published_runs


@pytest.mark.parametrize(("mode", "successes", "runs"), [("single", 2, 27), ("all", 8, 36)])
def test_the_shipped_tables_have_the_studys_totals(mode, successes, runs):
    values = [value for key, cell in _published_runs().items() if key[0] == mode for value, _ in cell]
    assert (values.count(770), len(values)) == (successes, runs)


def test_an_experiment_shows_the_published_runs_beside_ours(make, printed):
    cells = [make.knapsack([770, 750, 750], name, "2") for name in "bc"]
    output = printed(make.results(cells, experiment="knapsack_single"))
    assert "c 770 (995) 750 (995) 750 (995) 765 (999) 765 (1000) 770 (999)" in output
    assert "in 2 of 6 runs here, and in 1 of 6 published runs" in output
    assert "fits/try_samples" in output
    assert "765 (999)" not in printed(make.results(cells))


@pytest.mark.parametrize(
    "change",
    [
        {"capacity": 60},
        {"max_count": 1},
        {"burst": 0},
        {"episode_steps": 5},
        {"instance": "small"},
        {"bonus": {"rules": [{"above": 700, "add": 1}]}},
        {"state_range": {"low": 0, "high": 9}},
    ],
)
def test_a_changed_problem_is_not_compared_with_the_study(make, printed, change):
    cell = make.knapsack([770])
    cell.config["env"] |= change
    assert "No published results are shown" in printed(make.results([cell], experiment="knapsack_single"))


def test_the_small_instance_has_its_one_published_run(make, printed):
    cell = make.knapsack([376], "a", instance="small")
    cell.labels["bonus"], cell.config["env"]["bonus"] = "small", {"rules": [{"above": 375, "add": 200}]}
    assert "376 (957)" in printed(make.results([cell], experiment="knapsack_small"))


def test_pendulum_has_only_the_published_parameters_and_remark(make, printed):
    cells = [make.control([-500], {"agent": name}, agent=name) for name in ("q_learning", "q_published")]
    output = printed(make.results(cells, experiment="pendulum"))
    assert "q_published -500.0 tuned; looked worse" in output
    assert "α 0.4762, γ 0.8901" in output


@pytest.mark.parametrize("program", ["python -m src.main", "rewardlab"])
def test_a_grid_of_another_agent_ends_with_the_reproducing_commands(make, printed, program):
    results = make.results([make.knapsack([770], name) for name in "ab"], command=f"{program} bonus=2 -m")
    last = printed(results, raw=True).splitlines()[-1]
    assert last == f"  {program} experiment=knapsack_single -m  # also knapsack_all, knapsack_small"


@pytest.mark.parametrize("change", [{"agent": "ppo_2020"}, {"file": "/data/trip.csv"}])
def test_the_studys_agent_and_own_instances_get_no_such_commands(make, printed, change):
    results = make.results([make.knapsack([770], name, **change) for name in "ab"])
    assert "knapsack_single" not in printed(results)
