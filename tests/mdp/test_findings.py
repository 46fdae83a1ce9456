"""A finding lays each loss where it belongs: on the reward, on hidden state, or on the learner."""

import itertools
from dataclasses import asdict

import numpy as np
import pytest

import rewardlab as rl
from rewardlab.mdp.findings import Audit
from tests.mdp import puzzles
from tests.mdp.puzzles import puzzle

PUZZLE = "env=gym agent=q_learning env.episode_steps=15 env.id=tests.mdp.puzzles:"
SCORES = ("best_score", "plain_score", "learner_score_low", "learner_score_high")


def term(key, weight):
    return {"terms": {key: rl.Term(info=key, weight=weight)}}


def said(ran):
    return " ".join(ran.out.split())


@pytest.mark.parametrize("gamma", [0.99, 1])
@pytest.mark.parametrize("options", [{}, {"parting": 0.01}, {"truncates": False}])
def test_a_truncation_never_rewinds_a_hidden_clock(gamma, options):
    found = rl.audit(puzzle("Fading", **options), gamma, "sum.won")
    assert (found.finding, found.learner_score_low) == ("sound", pytest.approx(1))
    assert "depends on a clock that the agent cannot see: ticks." in " ".join(found.lines())


def test_a_learner_goes_on_after_a_truncation_by_a_hidden_clock():
    found = rl.audit(puzzle("Fading", bonus=term("alive", 0.1)), score="sum.won")
    assert (found.finding, found.learner_score_high) == ("unsound", 0)


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize(("score", "of_walking"), [("sum.moved", 1), ("last.place", 2), ("sum.quit", 0)])
def test_the_score_does_not_change_what_a_learner_of_the_reward_does(gamma, score, of_walking):
    found = rl.audit(puzzle("Ring", limit=5), gamma, score)
    assert found.learner_score_low == found.learner_score_high == of_walking


def test_a_score_of_hidden_state_leaves_a_truncation_what_it_is():
    assert rl.audit(puzzle("Ring", limit=5, counts=True), 0.9, "sum.parting").learner_score_high == 0


def test_a_last_score_does_not_hide_the_clock_from_a_learner_of_the_reward():
    found = rl.audit(puzzle("Fading", bonus=term("alive", 0.1)), score="last.early")
    assert found.learner_score_high <= 0
    assert "depends on a clock that the agent cannot see: ticks." in found.hidden_state


def test_a_last_score_does_not_keep_training_and_evaluation_from_being_matched():
    found = rl.audit(puzzle("Icy", eval_kwargs={"slip": 0}), score="last.place")
    assert (found.finding, found.learner_score_low) == ("sound", 4)


def test_hidden_state_that_only_training_has_is_refused_for_that():
    with pytest.raises(rl.InputError, match="or in what of that state matters"):
        rl.audit(puzzle("Treat", eval_kwargs={"worth": 0.0}))


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize(("amounts", "gambles"), [((-3, 1), 0), ((1, -3), 0), ((-1, 3), 1), ((3, -1), 1)])
def test_a_truncated_step_goes_on_to_each_of_its_hidden_successors(gamma, amounts, gambles):
    found = rl.audit(puzzle("Gamble", amounts=amounts), gamma, "sum.gambles")
    assert found.learner_score_low == found.learner_score_high == gambles


@pytest.mark.parametrize("parting", [0, 0.01])
def test_a_truncation_that_counts_as_an_end_is_said_to(parting):
    found = rl.audit(puzzle("Fading", parting=parting), score="sum.won")
    assert ("Some truncations count as ends" in found.lines()[-1]) == bool(parting)


def test_hidden_state_that_only_decides_a_truncation_bounds_the_score():
    found = rl.audit(puzzle("Fuse", limit=4))
    assert (found.best_score, found.observed_best_score) == (4, 2.5)


def test_a_learner_goes_on_after_a_truncation_that_gives_no_mask():
    assert rl.audit(puzzle("Unmasked"), score="sum.quit").learner_score_high == 0


@pytest.mark.parametrize("seed", range(11))
def test_a_clock_in_the_state_changes_no_figure(seed):
    """States near the end have the same few steps left, but are not the same to a learner that goes on."""
    envs = (puzzle("Tangle", seed=seed, keeps_clock=keeps) for keeps in (False, True))
    left_out, kept = (rl.audit(env, 0.9, "sum.score") for env in envs)
    for name in SCORES:
        assert getattr(kept, name) == pytest.approx(getattr(left_out, name))


def test_a_last_score_is_never_paid_whole_again_after_a_truncation():
    with pytest.raises(rl.InputError, match="comes only at the start"):
        rl.audit(puzzle("Purse"), score="last.coins")


def test_lookalikes_are_named_though_any_two_share_a_best_action():
    found = rl.audit(puzzle("Doors"))
    assert all(f"bad={door}" in found.lookalikes for door in range(3))
    assert (found.best_score, found.observed_best_score) == pytest.approx((1, 2 / 3))
    assert "No agent that sees only the observations can beat 0.66667." in found.remarks()[-1]


def best_listener(chances, steps):
    """By trying every history. `chances` are not normalised."""
    opening = chances.sum() - chances.min()
    if steps == 1:
        return opening
    heard = (chances * np.where(np.arange(3) == door, 0.8, 0.1) for door in range(3))
    return max(opening, sum(best_listener(each, steps - 1) for each in heard) - 0.01 * chances.sum())


def test_the_bound_is_exact_while_beliefs_are_few_and_stays_valid_beyond(monkeypatch):
    env, exact = puzzle("Doors", limit=5, can_listen=True), best_listener(np.full(3, 1 / 3), 5)
    assert rl.audit(env).observed_best_score == pytest.approx(exact, rel=1e-12)
    monkeypatch.setattr("rewardlab.mdp.beliefs.MOST_SPLITS", 5)
    assert exact < rl.audit(env).observed_best_score < 1


def test_a_reward_that_needs_hidden_state_is_not_the_learners_fault(cli):
    ran = cli(f"{PUZZLE}Treat score=sum.won seeds=2 steps=3000 episodes=1")
    remark = "The reward depends on something that the agent cannot see: treat."
    for row in ran.rows():
        assert (row["exact_score"], row["shortfall.hidden"], row["shortfall.learner"]) == ("0", "1", "0")
        assert remark in row["hidden_state"]
    assert remark in said(ran) and "lost to hidden state" in said(ran)
    cli("task=report")
    assert remark in (ran.folder / "report.html").read_text("utf-8")


def test_the_learner_is_held_to_what_its_observations_allow():
    def profit(day, holds):
        return -np.diff([0, *holds]) @ puzzles.Market.PRICES[day][:3]

    plans = list(itertools.product([0, 1], repeat=3))
    pairs = [
        (one, other) for one in plans for other in plans if one[0] == other[0]
    ]  # the first price is the same
    best = max((profit(0, one) + profit(1, other)) / 2 for one, other in pairs)
    found = rl.audit(puzzle("Market"))
    assert found.observed_learner_score == found.observed_best_score == best < found.best_score
    columns = rl.Gym.audit_columns(asdict(found), {"exact_score": best - 0.25})
    assert (columns["shortfall.hidden"], columns["shortfall.learner"]) == (found.best_score - best, 0.25)


@pytest.mark.parametrize(
    ("task", "table"),
    [
        ("task=audit", "audit.csv"),
        ("task=repair", "audit.csv"),
        ("task=audit bonus.terms.alive.weight=interval(0,1)", "ranges.csv"),
    ],
)
def test_every_output_carries_the_remark_on_hidden_state(cli, task, table):
    ran = cli(f"{PUZZLE}Market bonus=tests.mdp.puzzles:alive {task}")
    page = (ran.folder / "report.html").read_text("utf-8")
    for text in (said(ran), page, *(row["hidden_state"] for row in ran.rows(table))):
        assert "hides what matters: with day=0" in text


def test_an_older_audit_with_lookalikes_charges_the_learner_nothing():
    older = asdict(Audit(4, 1, 1, 1, 1, "sound", 0.9, lookalikes="Two states look alike."))
    del older["observed_learner_score"], older["hidden_state"]
    columns = rl.Gym.audit_columns(older, {"exact_score": 0})
    assert "shortfall.learner" not in columns and columns["hidden_state"] == "Two states look alike."


@pytest.mark.usefixtures("no_reports")
def test_a_reward_gets_one_finding(cli):
    line = f"{PUZZLE}Safe bonus=0,tests.mdp.puzzles:worse_exit seeds=5 steps=300 episodes=1 -m"
    assert "the reward is at fault" in said(cli(f"env.max_states=0 {line}", "unaudited"))
    ran = cli(line)
    assert {row["finding"] for row in ran.rows()} == {"sound"} and "reward is at fault" not in said(ran)


@pytest.mark.parametrize("options", [{}, {"tells_lane": True}, {"prize": 0, "tells_lane": True}])
def test_a_short_cut_to_the_goal_is_not_quitting(options):
    env = puzzle("Lanes", saved=4, bonus=term("damage", 1), **options)
    found = rl.audit(env, score="sum.worth")
    assert (found.finding, found.exploit, found.steps) == ("unsound", None, (2, 6))


def test_giving_up_is_quitting():
    found = rl.audit(puzzle("Lanes", quits=True, bonus=term("quit", 2)), score="sum.worth")
    assert found.exploit == "quitting early"


@pytest.mark.parametrize("weight", [-1, 0, 1])
def test_minimising_a_cost_is_maximising_its_negative(weight):
    env, key = puzzle("Icy", prize=0, bonus=term("steps", weight)), "bonus.terms.steps.weight"
    cost, gain = {"score": "sum.steps", "direction": "minimize"}, {"score": "sum.gain"}
    ours, mirror = rl.audit(env, **cost), rl.audit(env, **gain)
    assert ours.finding == mirror.finding == {-1: "sound", 0: "tied", 1: "unsound"}[weight]
    best, plain, low, high = (-getattr(mirror, name) for name in SCORES)
    assert [getattr(ours, name) for name in SCORES] == [best, plain, high, low]
    assert ours.exploit == mirror.exploit and "-" not in ours.verdict()
    assert rl.sound_ranges(env, {key: (-1, 1)}, **cost).stretches() == [(-1, 0)]
    assert rl.repair(env, **cost).weights == rl.repair(env, **gain).weights
    job = rl.Job(env=env, agent=rl.QLearning(), steps=1, **cost)
    assert rl.audit(job, 0.99).verdict() == ours.verdict()


@pytest.mark.usefixtures("no_reports")
def test_a_minimised_scores_losses_are_positive_and_its_reward_is_blamed(cli):
    line = f"{PUZZLE}Icy env.kwargs.slip=0 score=sum.steps direction=minimize seeds=4 steps=3000 episodes=1"
    ran = cli(f"{line} bonus=0,tests.mdp.puzzles:alive -m")
    losses = {(row["finding"], row["best_score"], row["shortfall.reward"]) for row in ran.rows()}
    assert losses == {("sound", "4", "0"), ("unsound", "4", "11")}
    (diagnosis,) = rl.load_results(ran.folder).diagnoses
    assert (diagnosis.job, diagnosis.finding, diagnosis.scores) == (1, "reward", [15, 4])


@pytest.mark.usefixtures("no_reports")
@pytest.mark.parametrize(("reward", "has_weights"), [("tests.mdp.puzzles:alive", True), ("0", False)])
def test_a_repair_is_offered_only_for_a_reward_that_has_terms(cli, reward, has_weights):
    score = "" if has_weights else "score=tests.mdp.puzzles:alive"
    ran = cli(f"{PUZZLE}Headless bonus={reward} {score} seeds=1 steps=100 episodes=1")
    assert "task=audit shows how" in said(ran) and ("task=repair" in said(ran)) == has_weights


def test_a_direction_that_an_audit_cannot_follow_is_refused():
    with pytest.raises(rl.InputError, match="direction"):
        rl.audit(puzzle("Icy"), direction="down")
    with pytest.raises(rl.InputError, match="Leave out direction=minimize"):
        rl.audit(rl.Knapsack(), direction="minimize")


@pytest.mark.usefixtures("no_reports")
@pytest.mark.parametrize(
    ("task", "folder"),
    [
        ("task=audit bonus=tests.mdp.puzzles:alive", "."),
        ("bonus=0,tests.mdp.puzzles:alive seeds=4 steps=3000 episodes=1 -m", "jobs/1"),
    ],
)
def test_a_crash_while_drawing_costs_only_the_picture(cli, task, folder):
    ran = cli(f"{PUZZLE}Headless {task}")
    assert "term alive" in said(ran) and "The exploit has no picture" in ran.err
    assert [path.name for path in (ran.folder / folder).glob("exploit.*")] == ["exploit.csv"]
