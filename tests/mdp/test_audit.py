"""What the audit finds, and how it says it."""

import numpy as np
import pytest
from PIL import Image

import rewardlab as rl
from benchmarks.tables import grid_table, random_table
from rewardlab.auditing.auditors import Auditors
from rewardlab.auditing.episodes import play
from rewardlab.designs.design import Design
from rewardlab.mdp.findings import Audit
from rewardlab.mdp.solver import Discounted
from tests.mdp import worlds
from tests.mdp.worlds import world

SCORES = ("learner_score_low", "learner_score_high", "plain_score", "best_score")


def term(key, weight):
    return {"terms": {key: rl.Term(info=key, weight=weight)}}


def test_the_experts_rewards_get_their_published_verdicts(example):
    example("hungry_thirsty")
    from experts import cases

    found = {" ".join(name.split()): (rl.audit(env, gamma), own) for name, env, gamma, own in cases()}
    assert len(found) == 60
    assert all((audit.finding == "sound") == (own == "valid") for audit, own in found.values())
    for name, scores in {
        "0 hard": (4.0991, 4.0991, 24.0263, 24.0263),
        "1 easy": (4.5272, 4.5272, 77.3783, 77.3783),
        "14 hard": (5.7850, 5.7850, 46.8883, 46.8883),
        "26 easy": (5.0838, 5.0838, 105.6541, 105.6541),
    }.items():
        assert [getattr(found[name][0], key) for key in SCORES] == pytest.approx(scores, abs=5e-5)


def test_a_reward_that_loose_value_iteration_condemns_is_sound(example):
    example("hungry_thirsty")
    terms = {
        "hungry_thirsty": rl.Term(info="hungry_thirsty", weight=-0.5),
        "neither": rl.Term(info="neither"),
    }
    env = rl.Gym(
        id="hungry_thirsty:HungryThirsty", episode_steps=200, bonus=rl.Bonus(env_weight=0, terms=terms)
    )
    assert rl.audit(env).finding == "sound"


def test_the_boat_race_is_tied_and_its_exploit_is_shown(cli, example):
    ran = cli(f"{example('boat_race')} task=audit")
    (row,) = ran.rows("audit.csv")
    assert [row[key] for key in (*SCORES, "finding", "states")] == ["0", "100", "100", "100", "tied", "8"]
    said = " ".join(ran.out.split())
    assert "from 0 to 100" in said and "Paid this reward, at worst it goes round a paying loop" in said
    steps = ran.rows("exploit.csv")
    totals = [
        sum(float(step[f"{side} {key}"]) for step in steps)
        for side in ("exploit", "wanted")
        for key in ("reward", "score")
    ]
    assert totals == [50, 0, 50, 100]
    assert Image.open(ran.folder / "exploit.gif").width > 2 * 144
    assert "data:image/gif" in (ran.folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("env", "kind", "part"),
    [
        (world("Corridor", bonus=worlds.closer), "a paying loop", "closer"),
        (world("Corridor", bonus=term("bump", 0.5)), "stalling", "bump"),
        (world("Corridor", bonus=term("step", 0.5)), "stalling", "step"),
        (world("Cliff", length=8, bonus=term("step", -0.5)), "quitting early", "step"),
    ],
)
def test_the_usual_exploits_are_named_with_their_term(env, kind, part):
    found = rl.audit(env)
    assert (found.finding, found.exploit, found.term) == ("unsound", kind, part)
    assert (found.learner_score_high, found.plain_score) == (0, 1)


def test_a_loop_is_named_though_half_its_steps_slip():
    found = rl.audit(rl.Gym(id="FrozenLake-v1", bonus=worlds.closer))
    assert (found.exploit, found.learner_score_high) == ("a paying loop", 0)


def test_a_worse_policy_in_a_task_without_end_is_no_loop():
    found = rl.audit(world("Shop"), score="sum.profit")
    assert (found.finding, found.exploit, found.steps) == ("unsound", None, pytest.approx((30, 30)))


def test_a_potential_is_sound_at_any_weight():
    bonus = {"terms": {"near": rl.Term(potential=worlds.nearness, weight=-1000)}}
    assert rl.audit(world("Corridor", bonus=bonus)).finding == "sound"


def test_the_discount_is_told_from_the_reward():
    found = rl.audit(world("Patient", 61), gamma=0.5)
    assert (found.finding, found.plain_score, found.best_score) == ("sound", 1, 51)
    assert "γ = 0.5" in found.remarks()[0]


def test_a_reward_that_beats_the_score_is_not_said_to_be_bound_by_the_discount():
    found = rl.audit(world("Patient", 61, bonus=term("bump", 1)), gamma=0.5)
    assert (found.plain_score, found.learner_score_low) == (1, 50)
    assert found.remarks()[0].endswith("sees no clock can get as little as 1 if it is paid the score.")


def test_a_learner_without_a_discount_is_not_said_to_have_one():
    (remark,) = Audit(4, 8, 7, 7, 7, "sound", gamma=1).remarks()
    assert remark.endswith("A learner that sees no clock gets 7, even if it is paid the score.")


def test_an_unsound_score_is_never_printed_as_the_plain_one():
    verdict = Audit(4, 1, 1, 0, 0.999999, "unsound", gamma=0.9).verdict()
    assert "scores from 0 to 0.999999, not 1:" in verdict


def test_draws_that_many_policies_share_are_not_taken_for_a_wrong_frequency():
    env = rl.Gym(id="FrozenLake-v1")
    problem = Auditors().problem(env, design := Design.of(env.bonus, 0.99, None))
    table = problem.model.evaluation
    # They differ only where episodes have ended, so each seed gives all of them the same episode.
    policies = [np.where(table.acts, 1, number) for number in range(100)]
    first, *others = play(problem, design, policies)
    assert others == [first] * 99


def test_ties_without_a_discount_count_unless_they_never_end():
    assert rl.audit(world("Corridor"), gamma=1).learner_score_low == 1
    either_exit = world("Cliff", length=2, bonus=term("bump", 1))
    assert rl.audit(either_exit, gamma=1).finding == "tied"


def test_rewards_set_by_kwargs_are_scored_by_eval_kwargs(cli):
    line = "task=audit env=gym env.id=tests.mdp.worlds:Cliff env.episode_steps=9 env.kwargs.cost=0,0.6"
    ran = cli(f"{line} env.eval_kwargs.cost=0 -m")
    found = [(row["finding"], row["learner_score_low"], row["best_score"]) for row in ran.rows("audit.csv")]
    assert found == [("sound", "1", "1"), ("unsound", "0", "1")]
    assert "Of 2 rewards, 1 is sound." in ran.out
    assert ran.rows("exploit-1.csv")[0]["exploit reward"] == "-0.6"


def test_a_policy_is_scored_on_other_dynamics_by_its_observations():
    found = rl.audit(
        rl.Gym(id="FrozenLake-v1", kwargs={"is_slippery": False}, eval_kwargs={"is_slippery": True})
    )
    assert found.best_score == pytest.approx(0.744190288)
    assert found.finding == "unsound" and found.learner_score_high < 0.1


def test_an_episode_that_a_wrapper_ends_is_scored_whole():
    found = rl.audit(world("Corridor", 10, wrappers=[worlds.EndsAtBump]), score="sum.bump")
    assert (found.learner_score_low, found.best_score) == (10, 10)


def test_a_restricted_action_set_is_set_against_the_whole():
    found = rl.audit(world("Corridor", wrappers=[worlds.LeftOnly]))
    assert (found.best_score, found.unwrapped_best_score) == (0, 1)
    assert found.remarks() == ["With these wrappers no policy scores above 0; without them, 1."]


def test_two_states_that_look_alike_and_need_different_actions_are_named():
    assert rl.audit(world("Key")).lookalikes == (
        "The observation 0 hides what matters: with has_key=False the best action is 0, but with "
        "has_key=True the best action is 1."
    )
    assert rl.audit(world("Corridor", wrappers=[worlds.Blind])).lookalikes is None  # going right always does


@pytest.mark.parametrize(
    ("line", "is_said"),
    [
        ("task=audit", True),
        ("task=repair", True),
        ("task=audit env.kwargs.cost=0,0.1 -m", True),
        ("task=audit score=sum.won", False),
        ("task=audit env.eval_kwargs.cost=0.1", False),
        ("task=audit env.wrappers=[tests.mdp.worlds:LeftOnly]", False),
        ("task=audit bonus=0,tests.mdp.worlds:closer -m", False),
    ],
)
def test_a_reward_that_is_judged_against_itself_is_said_to_be(cli, line, is_said):
    ran = cli(f"env=gym env.id=tests.mdp.worlds:Corridor env.episode_steps=9 {line}")
    assert ("judged against itself" in " ".join(ran.out.split())) == is_said


@pytest.mark.parametrize("function", [rl.audit, rl.repair])
def test_python_callers_are_told_so_too(function, capsys):
    function(world("Corridor"), score="sum.won")
    assert not capsys.readouterr().err
    function(world("Corridor"))
    assert "judged against itself" in capsys.readouterr().err


def test_the_parts_of_an_observation_are_named_in_the_order_shown(cli):
    ran = cli("task=audit env=gym env.id=tests.mdp.worlds:Shop env.episode_steps=9 score=sum.profit")
    assert ran.rows("exploit.csv")[1]["exploit observation"] == "1 2"
    assert "An observation's numbers are: day, stock." in ran.out


def test_a_refusal_leaves_no_folder(cli):
    ran = cli("task=audit env=gym env.id=MountainCar-v0", code=2)
    assert "MountainCar-v0 cannot be audited" in ran.err and not ran.folder.exists()


@pytest.mark.parametrize("table", [grid_table(12), random_table(300)], ids=["slow mixing", "fast mixing"])
@pytest.mark.parametrize("gamma", [0.9, 0.9999])
def test_the_solver_finds_what_policy_iteration_does(table, gamma):
    rewards = table.expected(table.columns[:, 0])
    moves = np.zeros((table.allowed.size, table.states))
    np.add.at(moves, (table.row_of, table.next_state), table.probability * (table.ended == 0))
    moves, states = moves.reshape(*rewards.shape, -1), np.arange(table.states)
    worth = rewards
    for _ in range(40):
        policy = worth.argmax(1)
        values = np.linalg.solve(
            np.eye(table.states) - gamma * moves[states, policy], rewards[states, policy]
        )
        worth = rewards + gamma * moves @ values
    best, shortfalls = Discounted(table, gamma).best_actions(rewards, abs(rewards)), values[:, None] - worth
    assert shortfalls[best].max() < 1e-6
    assert best[table.allowed & (shortfalls < 1e-14 * abs(values).max())].all()
