"""Ranges of sound weights, repairs, and searches among sound rewards."""

import itertools
import shutil

import numpy as np
import pytest
import yaml
from matplotlib.path import Path as Polygon
from optuna.distributions import FloatDistribution
from optuna.samplers import QMCSampler

import rewardlab as rl
from rewardlab.auditing.auditors import Auditors
from rewardlab.designs.design import Design
from rewardlab.mdp.repair import _bound
from rewardlab.reports.tables.tuning import edges
from tests.mdp import styles, worlds
from tests.mdp.worlds import world

pytestmark = pytest.mark.usefixtures("no_reports")
POINTS = [-1.649707, -1.564259, -0.731138, -0.452624, -0.084989, -0.044833, -0.027357, -0.022145]
CLOSER = "env=gym env.id=tests.mdp.worlds:Corridor env.episode_steps=30 bonus=tests.mdp.worlds:closer"
WEIGHT = "bonus.terms.closer.weight"
# From the last cell but one, the end pays 1 + w, and rocking for ever γw / (1 − γ²).
EDGE = 1 / (0.99 / (1 - 0.99**2) - 1)
QUIET = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}}


def terms(**weights):
    return {"terms": {key: rl.Term(info=key, weight=weight) for key, weight in weights.items()}}


def two_terms(seed):
    """A random problem whose weights are not sound, with its auditor."""
    draw, auditors = np.random.default_rng(seed), Auditors()
    rules = styles.Rules.random(seed, states=6, actions=3)
    rules.scores = rules.rewards + rules.bonuses @ draw.integers(-1, 2, 2)
    kwargs = {"rules": rules, "draw": "integers"}
    while True:
        bonus = terms(**dict(zip("ab", draw.normal(0, 2, 2), strict=True)))
        env = rl.Gym(id="tests.mdp.styles:Base", kwargs=kwargs, episode_steps=20, bonus=bonus)
        auditor, own = (
            auditors.of(env, Design(env.bonus, 0.9, "sum.points")),
            [t.weight for t in env.bonus.terms.values()],
        )
        if auditor.learners(np.array([1, *own])).finding != "sound":
            return (
                env,
                np.array(own),
                lambda weights, at=auditor: at.learners(np.array([1, *weights])).finding,
            )


def test_the_four_by_three_world_has_its_eight_points(cli, example):
    ran = cli(f"{example('four_by_three')} task=audit bonus=living bonus.terms.step.weight=interval(-2,0)")
    rows = ran.rows("ranges.csv")
    assert [float(row["high"]) for row in rows] == pytest.approx([*POINTS, 0], abs=1e-6)
    assert [row["low"] for row in rows] == ["-2", *(row["high"] for row in rows[:-1])]
    assert [row["finding"] for row in rows] == ["unsound"] * 7 + ["sound"] * 2
    assert "changes at 8" in ran.out and (ran.folder / "ranges.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("most", "error"), [(1, 1e-11), (1e7, 1e-8)])
def test_the_sound_range_ends_where_a_loop_begins_to_pay(most, error):
    env = world("Corridor", bonus=terms(closer=most))
    found = rl.sound_ranges(env, {WEIGHT: (0, most)})
    assert found.stretches() == [(0, pytest.approx(EDGE, abs=error))]
    assert found.sentence().startswith(f"The reward is sound for {WEIGHT} from 0 to 0.020513")
    assert 0.98 * EDGE <= rl.repair(env).weights["closer"] < EDGE


def test_a_potentials_weight_has_one_range():
    env = world("Corridor", bonus={"terms": {"closer": rl.Term(potential=worlds.nearness)}})
    assert rl.sound_ranges(env, {WEIGHT: (-9, 9)}).sentence() == (
        f"The reward is sound for every {WEIGHT} from -9 to 9. The best policy is the same throughout."
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_map_of_two_weights_agrees_with_an_audit_of_each_point(seed):
    env, _, finding = two_terms(seed)
    intervals = {"bonus.terms.a.weight": (-3, 3), "bonus.terms.b.weight": (-2, 5)}
    patches = rl.sound_ranges(env, intervals, 0.9, "sum.points").patches
    for point in np.random.default_rng(0).uniform((-3, -2), (3, 5), (100, 2)):
        (patch,) = (patch for patch in patches if Polygon(patch.corners).contains_point(point))
        assert patch.columns["finding"] == finding(point)


def test_ranges_are_refused_if_real_episodes_of_their_policies_leave_the_table(monkeypatch):
    monkeypatch.setattr("rewardlab.mdp.tables.check", lambda *_: None)  # as if it had met no bump
    env, key = world("TwoFaced", bonus=terms(bump=0)), "bonus.terms.bump.weight"
    assert rl.sound_ranges(env, {key: (-1, 0)}).stretches() == [(-1, 0)]
    for intervals in ({key: (-1, 1)}, {key: (-1, 1), "bonus.env_weight": (1, 2)}):
        with pytest.raises(rl.InputError, match=r"TwoFaced cannot be audited: in step 1 of a real episode"):
            rl.sound_ranges(env, intervals)


@pytest.mark.parametrize(
    ("interval", "share", "regions"),
    [
        ((0, 1000), "under 0.1%", "regions"),
        ((-0.3, 0.0206), "over 99.9%", "regions"),
        ((0, 0.01), "100.0%", "one best"),
    ],
)
def test_a_map_is_all_or_nothing_only_if_it_is(interval, share, regions):
    env = world("Corridor", bonus=terms(closer=1))
    found = rl.sound_ranges(env, {WEIGHT: interval, "bonus.env_weight": (1, 2)})
    assert f"sound on {share} of the map" in found.sentence() and regions in found.sentence()
    for of_one_weight in (found.stretches, lambda: found.points):
        with pytest.raises(rl.InputError, match="those of one weight"):
            of_one_weight()


def test_the_command_line_draws_the_map_for_each_listed_value(cli):
    ran = cli(
        f"task=audit {CLOSER} {WEIGHT}=interval(0,1) bonus.env_weight=interval(1,9) agent.gamma=0.9,0.99 -m"
    )
    assert {row["agent.gamma"] for row in ran.rows("map.csv")} == {"0.9", "0.99"}
    assert f"agent.gamma=0.99: The reward is sound on {5 * EDGE:.1%}" in ran.out
    assert (ran.folder / "map-1.png").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "task=audit agent.gamma=interval(0.5,1) -m",
            "agent.gamma is none. The weights are: bonus.env_weight",
        ),
        (f"task=audit {WEIGHT}=interval(1,1) -m", "from a lower number to a higher"),
        ("task=repair hold=[far]", "hold names far, which is not a term of the bonus. Its terms are: closer"),
        ("task=repair margin=2", "margin=2.0 is not allowed"),
        ("task=repair -m", "-m has no effect with task=repair"),
        ("task=audit margin=0.1", "margin has no effect with task=audit"),
    ],
)
def test_bad_input_is_named(cli, arguments, message):
    assert message in cli(f"{CLOSER} {arguments}", code=2).err


def test_a_repair_is_explained_and_ready_to_use(cli, tmp_path):
    ran = cli(f"task=repair {CLOSER}")
    assert "`closer` may pay at most 0.02051, not 1." in ran.out and "as a potential" in ran.out
    weight = yaml.safe_load((ran.folder / "bonus.yaml").read_bytes())["terms"]["closer"]["weight"]
    assert 0.98 * EDGE <= weight < 0.995 * EDGE and f"{WEIGHT}={weight}" in ran.out
    (tmp_path / "mine/bonus").mkdir(parents=True)
    shutil.copy(ran.folder / "bonus.yaml", tmp_path / "mine/bonus/mended.yaml")
    again = cli(f"--config-dir mine task=audit {CLOSER.rpartition('=')[0]}=mended", "again")
    assert [row["finding"] for row in again.rows("audit.csv")] == ["sound"]


def test_a_much_weaker_repair_gives_the_command_that_checks_it_against_no_bonus(cli, tmp_path):
    ran = cli(f"task=repair {CLOSER} agent=q_learning margin=0.03 {WEIGHT}=2")
    assert "Sound does not mean easier to learn" in ran.out
    command = ran.out.partition("with no bonus:\n")[2].splitlines()[0].removeprefix("  python -m src.main")
    (tmp_path / "conf/bonus").mkdir(parents=True)
    shutil.copy(ran.folder / "bonus.yaml", tmp_path / "conf/bonus/repaired.yaml")
    checked = cli(command.replace(" -m", " task=audit -m"), "checked")
    assert [row["finding"] for row in checked.rows("audit.csv")] == ["sound", "sound"]
    assert "bonus=0,repaired" in command
    assert "no bonus" not in cli(f"task=repair {CLOSER} {WEIGHT}=0.03", "slight").out


def test_held_weights_stay_and_the_others_make_up_for_them():
    env = world("Corridor", bonus=terms(closer=1, step=0))
    mended = rl.repair(env, hold=["closer"])
    assert mended.weights["closer"] == 1 and -0.52 < mended.weights["step"] < -0.45
    assert mended.after.finding == "sound" and "`step` must cost at least 0.48" in mended.explanation[0]
    assert rl.repair(env, hold=["closer", "step"]).explanation[0].startswith("No weights will do")


def test_a_reward_inside_the_environment_is_repaired_by_following_the_advice():
    (advice,) = rl.repair(world("Shop"), score="sum.profit").explanation
    assert "{info: " in advice and "env_weight: 0" in advice
    bonus = terms(sold=1, ordered=0) | {"env_weight": 0}
    mended = rl.repair(world("Shop", bonus=bonus), score="sum.profit", hold=["sold"])
    assert (mended.before.finding, mended.after.finding) == ("unsound", "sound")
    assert mended.weights["ordered"] == pytest.approx(-0.1, abs=0.01)


def test_a_change_of_sign_gives_its_bound_and_condemns_no_other_weight():
    env = world("Corridor", cost=-0.1, bonus=terms(step=1))  # its own reward pays for staying alive
    mended = rl.repair(env, score="sum.won")
    assert mended.explanation[0].startswith(
        "`step` must cost at least 0.0899, not pay 1. Its weight is now -0.09"
    )
    assert "the rest of the reward is not sound without it" in mended.explanation[1]


@pytest.mark.parametrize(
    ("old", "new", "edge", "words"),
    [
        (1, -0.01, 0.005, "may pay at most 0.005, not 1"),
        (-1, 0.01, -0.005, "may cost at most 0.005, not 1"),
        (1, 0, 0.005, "may pay at most 0.005, not 1"),
        (1, -0.01, 0, "must cost something, not pay 1"),
        (-1, 3, 2, "must pay at least 2, not cost 1"),
        (-1, -3, -2, "must cost at least 2, not 1"),
        (0, 3, 2, "must pay at least 2"),
    ],
)
def test_a_bound_is_worded_by_its_own_sign(old, new, edge, words):
    assert _bound(old, new, *((-np.inf, edge) if new < old else (edge, np.inf))) == words


def test_a_sound_reward_is_left_as_it_is():
    mended = rl.repair(world("Corridor", bonus=terms(closer=0.01)))
    assert (mended.weights, mended.explanation) == ({"closer": 0.01}, ["There is nothing to repair."])


def test_it_says_when_no_weight_will_do_and_whether_a_potential_would():
    mended = rl.repair(world("Corridor", bonus=terms(bump=1) | {"env_weight": 0}))
    assert mended.bonus is None and mended.explanation[0].startswith("No weights of `bump` will do")
    assert "as a potential would not help" in mended.explanation[1]


def test_zero_is_the_last_resort():
    mended = rl.repair(world("Corridor", length=25, bonus=terms(bump=1)), gamma=0.5)
    assert mended.weights == {"bump": 0}
    assert "unsound at any weight" in mended.explanation[0] and "sound at any weight" in mended.explanation[1]


@pytest.mark.parametrize("seed", range(4))
def test_no_point_of_a_grid_is_sound_and_nearer_by_more_than_the_margin(seed):
    env, own, finding = two_terms(seed)
    mended = np.array(list(rl.repair(env, 0.9, "sum.points").weights.values()))
    assert finding(mended) == "sound"
    radius = np.linalg.norm(mended - own) - 0.02 * np.linalg.norm(own)
    grid = (np.array(point) for point in itertools.product(np.linspace(-radius, radius, 21), repeat=2))
    assert radius < 0 or "sound" not in {
        finding(own + step) for step in grid if np.linalg.norm(step) < radius
    }


def test_a_repair_of_too_many_regions_is_still_sound(example, monkeypatch):
    example("hungry_thirsty")
    from experts import cases

    _, env, gamma, _ = list(cases())[2 * 23]
    nearest = rl.repair(env, gamma)
    monkeypatch.setattr("rewardlab.mdp.nearest.MOST_REGIONS", 0)
    found = rl.repair(env, gamma)
    assert nearest.after.finding == found.after.finding == "sound"
    assert "too many to try all" in found.explanation[-1] and "too many" not in nearest.explanation[-1]


SEARCH = f"{CLOSER} agent=q_learning seeds=2 steps=2000 episodes=1 hydra.sweeper.check_seeds=2 -m"


def test_a_search_trains_only_sound_rewards_and_checks_the_plain_one(cli):
    ran = cli(f"{WEIGHT}=interval(0,0.3) trials=3 {SEARCH}")
    assert len(ran.rows("trials.csv")) == 3
    assert all(float(row[WEIGHT]) < EDGE for row in ran.rows("trials.csv"))
    results = rl.load_results(ran.folder)
    assert {record.audit["finding"] for record in results.records} == {"sound"}
    assert (
        next(iter(results.search.checked.values())) == "plain" and None not in results.search.checked.values()
    )
    assert results.search.refuted > 6 and "refuted by the audit" in ran.out
    grown, fresh = (cli(f"{WEIGHT}=interval(0,0.3) trials=4 {SEARCH}", name) for name in ("out", "fresh"))
    assert grown.rows() == fresh.rows()


def test_the_screen_can_be_turned_off_and_says_when_nothing_passes(cli, monkeypatch):
    monkeypatch.setattr("rewardlab.sweeps.sampling.MOST_REFUTED", 30)
    line = f"{WEIGHT}=interval(0.5,1) trials=2 {SEARCH}"
    ran = cli(f"hydra.sweeper.sound_only=false {line}")
    assert {row["finding"] for row in ran.rows() if row["role"] == "trial"} == {"unsound"}
    assert "none has a sound reward. task=repair" in cli(line, "none", code=2).err


def test_any_sampler_is_screened(tmp_path):
    job = rl.Job(
        env=world("Corridor", bonus=worlds.closer), agent=rl.QLearning(), seeds=1, steps=200, episodes=1
    )
    tuning = rl.Tuning(n_trials=4, sampler=QMCSampler, check_seeds=1)
    results = rl.tune(job, {WEIGHT: FloatDistribution(0.01, 0.1)}, tuning, out=tmp_path, **QUIET)
    assert [trial.params[WEIGHT] < EDGE for trial in results.search.trials] == [True] * 4


def test_a_winner_on_the_edge_of_its_interval_is_pointed_out(cli):
    line = "env=pendulum seeds=1 episodes=1 trials=2 hydra.sweeper.check_seeds=1 hydra/sweeper/pruner=none -m"
    line = f"hydra.sweeper.objective=episode_length {line}"
    ran = cli(
        f"steps=200 env.episode_steps=2 env.eval_episode_steps=5 agent.split_num=int(interval(3,4)) {line}"
    )
    results = rl.load_results(ran.folder)
    results.search.winner = results.records[-1].number
    assert "is on the edge of its interval, 3 to 4." in next(edges(results, results.search))
    results.search.intervals["agent.split_num"] = (1, 9)
    assert not list(edges(results, results.search))
