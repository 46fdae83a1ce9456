"""Tables of unmodified code: known answers, brute force, and refusals."""

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rewardlab as rl
from rewardlab.mdp import tables
from tests.ideas import Repeat
from tests.mdp import styles, worlds
from tests.mdp.worlds import world


@pytest.mark.parametrize(
    ("name", "kwargs", "best", "states"),
    [
        ("FrozenLake-v1", {}, 0.744190288, 16),
        ("FrozenLake8x8-v1", {}, 0.913220150, 64),
        ("Taxi", {}, 7.93, 404),
        ("Taxi", {"is_rainy": True}, 4.434883963 if "Taxi-v3" in gymnasium.registry else 3.954574517, 404),
        ("CliffWalking-v1", {}, -13, 38),
        ("CliffWalkingSlippery-v1", {}, -64.709175910, 38),
    ],
)
def test_gymnasium_has_its_known_best_scores(name, kwargs, best, states):
    found = rl.audit(rl.Gym(id=name, kwargs=kwargs))
    assert found.best_score == pytest.approx(best, abs=1e-8)
    assert (found.states, found.finding, found.left_out) == (states, "sound", ["lastaction"])


def assert_as_brute_force(rules, style, draw, gamma, limit, weights):
    terms = {name: rl.Term(info=name, weight=weight) for name, weight in zip("ab", weights, strict=True)}
    kwargs = {"rules": rules, "draw": draw}
    env = rl.Gym(
        id=f"tests.mdp.styles:{style.__name__}", kwargs=kwargs, episode_steps=limit, bonus={"terms": terms}
    )
    found = rl.audit(env, gamma, "sum.points")
    best, low, high = rules.learners(rules.rewards + rules.bonuses @ weights, gamma, limit)
    _, plain, _ = rules.learners(rules.scores, gamma, limit)
    scores = found.best_score, found.plain_score, found.learner_score_low, found.learner_score_high
    assert scores == pytest.approx((best, plain, low, high), abs=1e-9)
    assert found.finding == ("sound" if low > plain - 1e-9 else "tied" if high > plain - 1e-9 else "unsound")
    assert found.states <= 2 * len(rules.targets)  # each may also be where an episode ends


@pytest.mark.parametrize("draw", styles.DRAWS)
def test_each_way_to_draw_gives_what_brute_force_does(draw):
    assert_as_brute_force(styles.Rules.random(len(draw)), styles.Base, draw, 0.9, 12, [0.5, 0])


@settings(max_examples=30)
@given(
    seed=st.integers(0, 10**6),
    size=st.tuples(st.integers(2, 5), st.integers(2, 3)),
    style=st.sampled_from(styles.STATES),
    draw=st.sampled_from([name for name in styles.DRAWS if name not in ("poisson", "shuffle", "scipy")]),
    gamma=st.sampled_from([0, 0.5, 0.9, 0.999]),
    limit=st.integers(1, 25),
    weights=st.lists(st.sampled_from([0, 1, -0.1, 0.3]), min_size=2, max_size=2),
)
def test_random_environments_give_what_brute_force_does(seed, size, style, draw, gamma, limit, weights):
    assert_as_brute_force(styles.Rules.random(seed, *size), style, draw, gamma, limit, weights)


def test_records_that_affect_nothing_are_left_out_and_named():
    kwargs = {"rules": styles.Rules.random(1), "draw": "integers"}
    found = rl.audit(rl.Gym(id="tests.mdp.styles:WithRecords", kwargs=kwargs, episode_steps=50))
    assert set(found.left_out) == {"episodes", "last_action", "history", "recent", "total", "record"}
    assert "Left out, since they cannot affect the future: episodes, history," in found.lines()[-1]


@pytest.mark.parametrize("way", ["up", "equal", "down", "converted", "length"])
def test_a_step_counter_that_only_truncates_becomes_the_time_limit(way):
    found = rl.audit(world("Counting", limit=None, way=way))
    assert (found.states, found.best_score) == (4, 8)  # seven steps alive, the last with the prize
    assert found.plain_score == 7  # with no clock, it never dares to finish


@pytest.mark.parametrize(
    ("name", "best"), [("Patient", 51), ("Hurried", 0.85), ("FirstMove", 6), ("Key", 1), ("Totalling", 64)]
)
def test_what_affects_the_future_is_kept(name, best):
    assert rl.audit(world(name, limit=61)).best_score == pytest.approx(best)


def test_many_states_with_short_episodes_are_not_taken_for_too_many():
    assert rl.audit(world("Lottery")).best_score == pytest.approx(0.5)


@pytest.mark.parametrize("first", [0, 100])
def test_a_running_total_can_be_the_reward_and_the_score_and_yet_no_state(first):
    found = rl.audit(world("Totalling", limit=61, cost=-first), score="last.coins")
    assert (found.best_score, found.left_out, found.finding) == (first + 64, ["coins"], "sound")
    assert found.states == 4 + bool(first)


def test_states_without_end_are_followed_until_the_figures_stop_changing():
    # Leaving one to wait costs 0.04 / (1 − γ) = 4, so a learner serves. Within ten steps, that is a mistake.
    found = rl.audit(world("Queue", limit=10, cost=0.04))
    assert (found.is_cut, found.learner_score_low, found.best_score) == (True, -30, pytest.approx(-2.2))
    with pytest.raises(rl.InputError, match=r"go on without end, and at γ = 0\.9999"):
        rl.audit(world("Queue", limit=10, cost=0.001), gamma=0.9999)


def test_code_that_cannot_go_past_the_time_limit_is_not_asked_to():
    found = rl.audit(world("Priced", limit=5))
    assert (found.best_score, found.learner_score_low, found.is_cut) == (7, 7, False)


def test_a_kept_table_is_dropped_when_a_file_or_a_variable_that_it_read_changes(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for in_file, in_variable in ((0.3, 0), (0.31, 0), (0.31, 0.01)):
        (tmp_path / "odds.txt").write_text(str(in_file))
        monkeypatch.setenv("ODDS", str(in_variable))
        assert rl.audit(world("Reading")).best_score == pytest.approx(in_file + in_variable)


def test_wrappers_and_their_state_are_enumerated():
    wrappers = [
        gymnasium.wrappers.RecordEpisodeStatistics,
        lambda env: gymnasium.wrappers.StickyAction(env, 0.5),
    ]
    found = rl.audit(world("Corridor", limit=3, wrappers=wrappers))
    assert found.best_score == 1  # the first action is never replaced, and then sticking does no harm
    assert "RecordEpisodeStatistics.episode_returns" in found.left_out


def test_a_wrapper_that_delays_the_observation_is_enumerated():
    delayed = world("Corridor", wrappers=[lambda env: gymnasium.wrappers.DelayObservation(env, 1)])
    assert rl.audit(delayed).best_score == 1


@pytest.mark.parametrize(("limit", "best"), [(8, 8), (7, 7)])
def test_the_time_limit_counts_the_steps_inside_an_action_repeat(limit, best):
    repeated = world("Corridor", limit, length=40, cost=-1, wrappers=[lambda env: Repeat(env, 4)])
    assert rl.audit(repeated).best_score == best


def test_an_error_at_a_stand_in_keeps_only_its_attribute():
    found = rl.audit(world("Corridor", bonus=lambda step: sum(divmod(step.observation, 2))))
    assert found.states == 4


def test_a_term_can_read_the_truncation():
    assert rl.audit(world("Corridor", limit=5), score=worlds.late).best_score == 1


def test_the_user_can_overrule_what_is_left_out():
    kept = rl.audit(world("Counting", way="up", keep_state=["left"]))
    assert kept.best_score == 8
    assert kept.states > 4 and "left" not in kept.left_out
    with pytest.raises(rl.InputError, match=r"carries `cache`.*env.ignore_state"):
        rl.audit(world("Caching", 60))
    assert rl.audit(world("Caching", 60, ignore_state=["cache"])).states == 40
    with pytest.raises(rl.InputError, match=r"which its enumeration never did.*ignore_state"):
        rl.audit(world("Key", ignore_state=["has_key"]))
    with pytest.raises(rl.InputError, match=r"no attribute `plase` that changes\. Those that do are: place"):
        rl.audit(world("Corridor", keep_state=["plase"]))


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (world("KeyInGlobal"), r"state outside its own attributes, in `tests\.mdp\.worlds\.SHARED`"),
        (world("KeyInClosure"), "state outside its own attributes"),
        (world("Levels"), "carries `prize` from one episode into the next"),
        (world("Noisy", noise="normal"), "the random draw `normal`"),
        (world("Noisy", noise="uniform"), "the random draw `uniform`"),
        (world("Noisy", noise="wide"), "the random draw `integers`"),
        (world("Noisy", noise="shuffle"), r"over 50,000 ways .*permutation\(12\)"),
        (world("Corridor", max_states=3), "over 3 states"),
        ("FrozenLake-v1", "An audit takes a job, or an environment"),
        (world("Noisy", noise="rare entropy"), "the random draw `os.urandom`"),
        (world("Noisy", noise="time"), "the random draw `time.perf_counter_ns`"),
        (world("Noisy", noise="bits"), "the random draw `BitGenerator"),
        (world("Loaded"), r"with the probability 0\.5 came \d+ times"),
        (world("Drifting", max_states=10_000), r"far more than 10,000 states.*vary most: `speed`"),
        (rl.Gym(id="CartPole-v1"), "the random draw `uniform`.*self.state"),
        (rl.Gym(id="Pendulum-v1"), "its actions are real numbers"),
        (rl.Gym(id="Blackjack-v1"), "over 50,000 ways"),
        (rl.CartPole(), "env=cartpole has no table"),
    ],
)
def test_what_cannot_be_proved_is_refused_with_its_cause(env, message):
    worlds.SHARED["key"], state = False, np.random.get_state()[1].tolist()
    with pytest.raises(rl.InputError, match=message):
        rl.audit(env)
    assert np.random.get_state()[1].tolist() == state
    assert isinstance(np.random.default_rng().random(), float) and isinstance(np.random.rand(), float)


def test_a_table_is_kept_for_the_same_code_and_data_alone(monkeypatch, tmp_path):
    monkeypatch.setattr("rewardlab.mdp.table_cache.folder", lambda: tmp_path)
    calls, enumerated = [], tables.enumerated
    monkeypatch.setattr(tables, "enumerated", lambda *given: calls.append(given) or enumerated(*given))
    for weight, gamma in ((0.1, 0.9), (5, 0.99)):
        rl.audit(world("Corridor", bonus={"terms": {"hint": rl.Term(info="closer", weight=weight)}}), gamma)
    assert len(calls) == 1
    assert rl.audit(world("Corridor", prize=2)).best_score == 2
    assert len(calls) == 2
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert rl.audit(world("Corridor", prize=2)).best_score == 2
    monkeypatch.setattr(worlds.Corridor, "after", lambda env, *step: (env.place, 3, step[2], False, {}))
    assert rl.audit(world("Corridor", prize=2)).best_score == 90  # the check finds the kept table stale
