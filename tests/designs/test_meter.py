"""What a design pays, and that the score stays the environment's own."""

from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rewardlab as rl
from rewardlab.envs.metered import metered
from rewardlab.envs.problem import TERMINATED
from rewardlab.running.evaluation import evaluate
from rewardlab.running.training import Training
from rewardlab.store.files import read_arrays, write_arrays
from rewardlab.store.records import SeedResult
from tests import ideas
from tests.ideas import corridor
from tests.probes import outcome

GAMMA = 0.9
NEAR = {"terms": {"near": {"potential": ideas.nearness, "weight": 3}}}


def steps(env, actions, **job):
    """The reward, score and ending of each step of the first episode."""
    job, taken = rl.Job(env=env, agent=rl.QLearning(gamma=GAMMA), **job), []
    with closing(rl.Batch(metered(env.problem(), job.reward_design), [0], 1)) as batch:
        for action in actions:
            step = batch.step(np.array([action]))
            taken.append((step.rewards.item(), step.scores.item(), step.ended.item()))
            if step.ended.item():
                break
    return taken


def metrics(env, action=1, **job):
    job, result = rl.Job(env=env, agent=rl.RandomSearch(), episodes=3, **job), SeedResult(0, "finished")
    evaluate(job, env.problem(), lambda seen, random, masks: np.full((len(seen), 1), action), result)
    return result.metrics


def test_terms_are_weighted_and_added():
    terms = {"closer": {"function": ideas.closer, "weight": 0.5}, "fuel": {"info": "fuel", "weight": -0.1}}
    rewards, scores, _ = zip(
        *steps(corridor(bonus={"terms": terms, "env_weight": 7}), [1, 0, 1, 1, 1, 1, 1]), strict=True
    )
    assert rewards == pytest.approx([0.3, -0.2, 0.3, 0.3, 0.3, 0.3, 7.3]) and scores == (0, 0, 0, 0, 0, 0, 1)


@given(
    st.lists(st.integers(0, 1), min_size=20, max_size=20),
    st.sampled_from([[], [ideas.twice, ideas.Generous, ideas.Doubled]]),
)
def test_a_potential_telescopes_under_the_agents_discount_whatever_the_wrappers(actions, wrappers):
    plain, shaped = (steps(corridor(wrappers=wrappers, bonus=bonus), actions) for bonus in (0, NEAR))
    gained = sum(
        GAMMA**t * (ours[0] - theirs[0]) for t, (ours, theirs) in enumerate(zip(shaped, plain, strict=True))
    )
    place = 0
    for action in np.repeat(actions, 2 if wrappers else 1)[:20]:
        place = max(place + (1 if action else -1), 0)
    kept = 0 if shaped[-1][2] == TERMINATED else GAMMA ** len(shaped) * 3 * place / 5
    assert gained == pytest.approx(kept, abs=1e-12)


@pytest.mark.parametrize(
    ("env", "terminates"), [(rl.Pendulum(episode_steps=4), False), (rl.Knapsack(episode_steps=4), True)]
)
def test_a_compiled_environment_takes_terms_and_keeps_its_own_steps(env, terminates):
    bonus = {"terms": {"one": {"potential": lambda observation: 1}, "act": lambda step: np.sum(step.action)}}
    plain, shaped = (np.array(steps(env.replace(bonus=own), [1] * 9)) for own in (0, bonus))
    assert (shaped[:, 1:] == plain[:, 1:]).all()
    assert shaped[:, 0] - plain[:, 0] == pytest.approx([GAMMA] * 3 + [0 if terminates else GAMMA])


def test_a_term_of_weight_0_changes_nothing_of_a_knapsack():
    rules = [{"above": 750, "add": 100}]
    agent = rl.configure().agent
    plain, idle = (
        outcome(agent, rl.Knapsack(bonus={"rules": rules, "terms": terms}), 4000, episodes=50)
        for terms in ({}, {"idle": {"potential": ideas.speed, "weight": 0}})
    )
    assert idle.metrics.items() >= plain.metrics.items() and idle.details == plain.details
    assert idle.metrics["score"] == idle.metrics["value_mode"] and idle.metrics["term.idle"] == 0


def test_a_reward_wrapper_does_not_change_the_score():
    found = metrics(corridor(wrappers=[ideas.Generous]))
    assert (found["score"], found["return_mean"], found["return_with_bonus"]) == (1, 1, 25)


@pytest.mark.parametrize(
    "env", [rl.Gym(id="MountainCar-v0"), rl.Gym(id="tests.ideas:Corridor"), rl.CartPole(episode_steps=7)]
)
def test_an_action_repeat_scores_the_same_steps_as_the_bare_environment(env):
    bare, repeating = (
        metrics(env.replace(wrappers=own), 0) for own in ([], [{"tests.ideas:Repeat": {"times": 3}}])
    )
    assert (repeating["score"], repeating["env_steps"]) == (bare["score"], bare["episode_length"])
    assert repeating["episode_length"] == np.ceil(bare["episode_length"] / 3)


def test_a_wrapper_that_ends_episodes_early_does_so_only_in_training():
    env = corridor(wrappers=[partial(gymnasium.wrappers.TimeLimit, max_episode_steps=2)])
    assert len(steps(env, [1] * 9)) == 2 and metrics(env)["score"] == 1


def test_every_number_in_info_is_recorded():
    expected = {
        "sum.fuel": 10,
        "last.fuel": 2,
        "sum.at.place": 15,
        "last.at.place": 5,
        "sum.won": 1,
        "last.won": 1,
    }
    assert {key: value for key, value in metrics(corridor()).items() if "." in key} == expected


@pytest.mark.parametrize(
    ("score", "right", "left"),
    [
        ("return", 1, 0),
        ("sum.fuel", 10, 40),
        ("last.at.place", 5, 0),
        ("last.won", 1, 0),
        ("tests.ideas:closer", 5, 0),
    ],
)
def test_any_of_them_or_a_function_can_be_the_score(score, right, left):
    env = corridor(bonus=ideas.closer, wrappers=[ideas.twice])
    assert [metrics(env, action, score=score)["score"] for action in (1, 0)] == [right, left]
    assert metrics(env, score=score)["return_mean"] == 1


@pytest.mark.parametrize(
    "agent",
    [
        rl.QLearning(),
        pytest.param(
            rl.RLlibPPO(
                config={
                    "train_batch_size_per_learner": 100,
                    "num_envs_per_env_runner": 2,
                    "minibatch_size": 100,
                    "num_epochs": 1,
                }
            ),
            marks=pytest.mark.slow,
        ),
        rl.PPO(hidden=(4,), batch_steps=30, copies=3, minibatch=30, imitation=1),
    ],
)
@pytest.mark.parametrize("env", [corridor(wrappers=[ideas.twice]), rl.CartPole()])
def test_a_resumed_design_is_the_unbroken_one(agent, env, tmp_path):
    terms = {
        "speed": {"potential": ideas.speed},
        "moved": lambda step: step.next_observation[0] - step.observation[0],
    }
    job = rl.Job(env=env.replace(bonus={"terms": terms}), agent=agent, steps=600, episodes=2, target=0.5)
    training = Training(job, job.env.problem(), [0], None)
    for until in (97, 331, 600):
        training.advance(until, seconds=1e9)
        write_arrays(tmp_path / "saved", *training.checkpoint())
        training = Training(job, job.env.problem(), [0], read_arrays(tmp_path / "saved"))
    resumed = training.outcomes("finished")[0][0]
    assert resumed == outcome(agent, job.env, 600, episodes=2, target=0.5) and resumed.curve["term.moved"]
