"""The check of an environment before training: what it refuses, and what it must let through."""

import sys
import types

import gymnasium
import pytest
from PIL import Image

from rewardlab import Gym, InputError, Pendulum, QLearning, RandomSearch
from tests.probes import outcome, probe
from tests.quirks import quirk

pytestmark = pytest.mark.usefixtures("no_reports")
GYM = "env=gym agent=q_learning seeds=1 steps=300 episodes=2 env.id=tests.quirks:"


@pytest.mark.parametrize("limit", ["", "env.episode_steps=50"])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("bare_reset", "return observation, {}"),
        ("no_seed", "seed=None, options=None"),
        ("four_values", "terminated, truncated"),
        ("shape", "has 3 number(s)"),
        ("vector", "weighted sum"),
        ("past_size", "has 3 in dimension 0"),
        ("short_mask", "each of the 2 options"),
        ("dead_end", "allows no action"),
        ("late_mask", "only at times"),
    ],
)
def test_one_message_names_the_cause_and_the_cure(cli, fault, words, limit):
    ran = cli(f"{GYM}Broken env.kwargs.fault={fault} {limit}", code=2)
    assert ran.err.startswith("Error: env.id=tests.quirks:Broken") and ran.err.count("\n") == 1
    assert words in ran.err and not ran.folder.exists()


def test_a_category_that_only_training_meets_fails_the_seed_by_name(cli):
    ran = cli(f"{GYM}Broken env.kwargs.fault=rare env.episode_steps=400", code=1)
    assert "has 3 in dimension 0" in ran.err


def test_an_environment_that_leaves_the_global_generators_alone_is_spared_their_cost():
    problem = probe("Cue").problem()
    assert problem.training[1].draws.modules == () and not problem.notes


def test_a_trial_that_an_error_ends_says_where(monkeypatch):
    (note,) = probe("Faulty", fault="raise").problem().notes
    assert "RuntimeError at probes.py:" in note and "slower" in note
    monkeypatch.setattr("rewardlab.envs.gym.trial.own_generators", lambda env: env.misspelt)
    (note,) = quirk("Bandit").problem().notes
    assert "AttributeError at test_trial.py:" in note


def test_a_table_refuses_values_that_it_would_clamp_unless_asked_to(cli):
    line = f"{GYM}Signal env.kwargs.shift=5 steps=2000"
    assert "dimension 0 was 5, outside its bounds 0 to 1" in cli(line, code=2).err
    assert cli(f"{line} agent.bounds=[[5,6],[5,6]]").rows()[0]["return_mean"] == "20"


def test_a_table_refuses_bounds_that_would_blind_it(cli):
    assert "dimension 1 kept between 0 and 1" in cli(f"{GYM}Signal env.kwargs.high=1e6", code=2).err


def test_a_table_notices_values_out_of_bounds_that_no_trial_showed():
    learner = QLearning().learner(Pendulum().problem(), [0], 10)
    learner.batch.observations[0, 0, 2] = 11
    with pytest.raises(InputError, match="dimension speed was 11"):
        learner.train(10)


def test_a_long_episode_ends_by_itself(cli):
    ran = cli(f"{GYM}Long env.kwargs.length=1500")
    (row,) = ran.rows()
    assert (row["return_mean"], row["episode_length"]) == ("100", "1500") and "Cut short" not in ran.out


def test_an_endless_episode_is_stopped_and_every_table_says_so(cli, with_reports):
    ran = cli(f"{GYM}Long agent.alpha=0.1,0.2 -m")
    assert {(row["episodes_cut"], row["cut_at"]) for row in ran.rows()} == {("2", "1000")}
    texts = [ran.out, *((ran.folder / name).read_text() for name in ("table.md", "table.tex", "report.html"))]
    assert all(
        "4 evaluation episodes of 2 seeds had not ended after 1,000" in " ".join(t.split()) for t in texts
    )
    assert "Cut short" not in cli(f"{GYM}Long env.episode_steps=30", "limited").out


def test_registered_wrappers_sit_outside_the_time_limit():
    assert outcome(RandomSearch(), quirk("Repeating-v0"), 1, episodes=2).metrics["episode_length"] == 50


def test_a_reward_may_be_an_array_of_one():
    assert outcome(QLearning(), quirk("ArrayReward"), 300, episodes=2).metrics["return_mean"] == 0


def test_text_is_left_out_and_said_to_be(cli):
    ran = cli(f"{GYM}Talking")
    assert ran.rows()[0]["return_mean"] == "1" and "text `mission` is left out" in ran.err


def test_options_reach_reset(cli):
    assert cli(f"{GYM}Bandit env.reset_options.prize=9").rows()[0]["return_mean"] == "9"


def test_a_missing_argument_is_named(cli):
    assert "'prices' Set it with env.kwargs." in cli(f"{GYM}Priced", code=2).err.replace("'.", "'")


@pytest.mark.parametrize(
    "agent", ["", "agent=ppo agent.copies=1 agent.batch_steps=500 agent.lr=0.1 steps=1500"]
)
def test_a_simulator_that_opens_only_once_runs(cli, agent):
    line = " ".join({word.partition("=")[0]: word for word in f"{GYM}Exclusive {agent}".split()}.values())
    assert cli(line).rows()[0]["return_mean"] == "1"


def test_an_agent_that_needs_more_copies_of_it_is_told_what_to_set(cli):
    assert "agent.copies=1" in cli("env=gym env.id=tests.quirks:Exclusive", code=2).err


def test_a_policy_is_saved_even_if_its_scoring_fails(cli):
    ran = cli(f"{GYM.replace('=2', '=2000')}Exclusive env.kwargs.scoring_fails=true", code=1)
    assert "its policy is saved" in ran.err and "Traceback" in (ran.folder / "jobs/0/error.log").read_text()
    assert cli(f"task=play checkpoint={ran.folder} episodes=3", "play").rows()[0]["return_mean"] == "1"


@pytest.mark.parametrize(("channels", "dtype"), [(4, "u1"), (1, "u1"), (3, "f4"), (3, "i8")])
def test_any_usual_picture_makes_a_gif(cli, channels, dtype):
    folder = cli(f"{GYM}Pictured env.kwargs.channels={channels} env.kwargs.dtype={dtype}").folder
    with Image.open(cli(f"task=play checkpoint={folder}", "play").folder / "episodes.gif") as gif:
        assert gif.convert("RGB").getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ("tests.mdp.puzzles:Headless", "the worker process died"),
        ("tests.quirks:Undrawable", "ZeroDivisionError"),
    ],
)
def test_a_broken_render_costs_a_played_policy_only_its_picture(cli, env, cause):
    trained = cli(f"env=gym env.id={env} agent=q_learning seeds=1 steps=100 episodes=1 env.episode_steps=5")
    played = cli(f"task=play checkpoint={trained.folder}", "play")
    assert f"no picture, since drawing it failed: {cause}" in played.err and "Episode 5" in played.out
    assert played.rows()[0]["score"] == trained.rows()[0]["score"]


def test_a_lambda_that_makes_another_packages_environment_works_in_workers(cli, tmp_path):
    (tmp_path / "package.py").write_text(
        "import gymnasium\ngymnasium.register('Inner-v0', 'tests.quirks:Bandit')"
    )
    (tmp_path / "outer.py").write_text(
        "import gymnasium, package\ngymnasium.register('Outer-v0', lambda: gymnasium.make('Inner-v0'))"
    )
    line = "env=gym env.id=outer:Outer-v0 agent=q_learning seeds=1 steps=50 hydra/launcher=joblib"
    assert cli(line).rows()[0]["return_mean"] == "1"


def test_the_old_gym_is_called_by_its_name(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "legacy.py").write_text(
        "import gym\nclass Maze(gym.Env): pass\ngym.envs.registry['Maze-v0'] = Maze"
    )
    with pytest.raises(InputError, match="old `gym` package"):
        Gym(id="legacy:Maze").problem()
    old = types.SimpleNamespace(
        Env=type("Env", (), {"__module__": "gym.core"}), envs=types.SimpleNamespace(registry={})
    )
    monkeypatch.setitem(sys.modules, "gym", old)
    for name in ("Maze", "Maze-v0"):
        with pytest.raises(InputError, match="old `gym` package"):
            Gym(id=f"legacy:{name}").problem()


def test_the_knapsack_is_made_as_other_libraries_make_it():
    env = gymnasium.make("rewardlab.envs.registered:Knapsack-v0", render_mode=None, action_mode="pick")
    env.reset(seed=0)
    env.step(4), env.step(4), env.step(5)
    assert env.get_wrapper_attr("action_masks")().tolist() == [False, False, True, False, False, False]
