"""Nothing is called best for being scored more generously, and pruning follows the objective."""

import pytest

pytestmark = pytest.mark.usefixtures("no_reports")
BANDIT = "env=gym env.id=tests.quirks:Bandit agent=q_learning seeds=5 steps=40 episodes=1 -m"
NO_TABLE = f"{BANDIT} env.max_states=0"
"""A table's check takes longer than training."""
SEARCH = "seeds=1 trials=10 hydra.sweeper.check_seeds=1 hydra/sweeper/sampler=random"
SEARCH += " hydra.sweeper.pruner.n_startup_trials=1"


def best_rows(ran):
    return [line.split()[0] for line in ran.out.splitlines() if line.endswith(" best")]


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        (f"{NO_TABLE} env.kwargs.hint=0,5", "env.eval_kwargs.hint"),
        (f"{NO_TABLE} env.kwargs.hint=0,5 env.eval_kwargs.other=1", "env.eval_kwargs.hint"),
        ("env=pendulum seeds=5 steps=40 episodes=1 env.episode_steps=5,50 -m", "env.eval_episode_steps"),
    ],
)
def test_cells_scored_on_different_environments_are_not_ranked(cli, line, cure, request):
    assert len(cli(f"{line} {cure}=1", "alike").rows("comparisons.csv")) == 1
    request.getfixturevalue("with_reports")
    ran = cli(line)
    assert (
        not best_rows(ran) and not ran.rows("comparisons.csv") and cure in ran.out and "No verdict" in ran.out
    )
    assert "beats another" not in (ran.folder / "report.html").read_text()


def test_the_true_reward_crowns_the_other_cell_and_a_score_that_the_argument_changes_does_not(cli):
    assert best_rows(cli(f"{BANDIT} env.kwargs.hint=5,0 env.eval_kwargs.hint=0")) == ["0"]
    assert best_rows(cli(f"{BANDIT} env.kwargs.hint=0,5 score=return", "declared")) == []


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        (f"{NO_TABLE} env.kwargs.hint=interval(0,5)", "env.eval_kwargs.hint"),
        ("env=pendulum env.episode_steps=int(interval(5,50)) -m", "env.eval_episode_steps"),
        ("env.burst=interval(-100,0) hydra.sweeper.objective=return_mean -m", "objective=value_mode"),
    ],
)
def test_such_a_search_is_refused_with_the_way_to_score_alike(cli, line, cure):
    ran = cli(line, code=2)
    assert cure in ran.err and not ran.folder.exists()


def test_a_grids_table_follows_the_objective_and_its_direction(cli):
    line = "env=cartpole agent=q_learning,random seeds=5 steps=5000 episodes=5 -m"
    line += " hydra.sweeper.objective=episode_length"
    assert best_rows(cli(line)) == ["q_learning"]
    ran = cli(f"{line} hydra.sweeper.direction=minimize")
    assert best_rows(ran) == best_rows(cli("task=report")) == ["random"]
    assert "Episode_length in evaluation, where lower is better" in ran.out


@pytest.mark.parametrize(
    ("more", "kept"),
    [
        ("env.eval_kwargs.hint=0", "0.5"),
        ("env.eval_kwargs.hint=0 hydra.sweeper.direction=minimize", "5"),
        ("env.eval_kwargs.hint=2", "5"),
    ],
)
def test_the_pruner_ends_the_trials_that_the_objective_ranks_last(cli, more, kept):
    line = BANDIT.replace("seeds=5 steps=40", "steps=200")
    ran = cli(f"{line} {SEARCH} env.kwargs.hint=0.5,5 agent.alpha=interval(0.4,0.6) {more}")
    assert {row["env.kwargs.hint"] for row in ran.rows("trials.csv") if row["state"] == "PRUNED"} == {
        "0.5",
        "5",
    } - {kept}


def test_an_episode_that_is_never_feasible_is_no_success(cli):
    ran = cli("env.burst=1000 state_range=a agent=ppo seeds=1 steps=40000 episodes=5 greedy=true")
    (row,) = ran.rows()
    assert (row["return_mean"], row["value_mode"]) == ("10000", "0") and " 0/1 " in ran.out
