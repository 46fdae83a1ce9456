"""A real episode that a table cannot explain voids the table, and whatever rests on it."""

import signal
from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import rewardlab as rl
from rewardlab.mdp import table_cache, tables
from rewardlab.mdp.table import REWARD, SCORE
from rewardlab.running import voiding
from rewardlab.running.attempt import Attempt
from rewardlab.tracking.tracker import Tracker

pytestmark = pytest.mark.usefixtures("no_reports")
ENV = f"env=gym env.id={__name__}:Levers env.episode_steps=5"
LEVERS = f"{ENV} agent=q_learning steps=600 episodes=4"
REAL = "env.train_on_table=false env.max_states=0"
NOTE = "table cannot be trusted"


class Levers(gymnasium.Env):
    """Lever 1 pays the prize three times in four, and lever 0 always pays 0.25."""

    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, prize=1.0):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pulled = 0
        return 0, {}

    def step(self, action):
        self.pulled = int(action)
        reward = self.prize * (self.np_random.random() < 0.75) if action else 0.25
        return 0, reward, False, False, {"pulled": float(action)}


def paying(amount, columns=slice(None)):
    """A fault in what lever 0 pays."""

    def fault(table):
        changed = table.columns.copy()
        changed[table.row_of % 2 == 0, columns] = amount
        return replace(table, columns=changed)

    return fault


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setattr(table_cache, "folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def spoil(monkeypatch):
    """Gives the enumeration a fault, which the check before training misses."""
    enumerated = tables.enumerated

    def spoil(fault=None, where=lambda subject: True):
        def spoilt(subject, *others):
            table, are_ended = enumerated(subject, *others)
            return (fault or paying(5))(table) if where(subject) else table, are_ended

        monkeypatch.setattr(tables, "enumerated", spoilt)
        monkeypatch.setattr(tables, "check", lambda *_: None)

    return spoil


@pytest.fixture
def overlooking(monkeypatch):
    """Runs a command in which no real episode meets the fault."""

    def run(cli, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr("rewardlab.mdp.following.FREE_WORK", -np.inf)
            ran = cli(*arguments)
        assert NOTE not in ran.err and "finding" in ran.rows()[0]
        return ran

    return run


def outcome(ran):
    policies = {
        path.relative_to(ran.folder): {
            name: own.tolist() for name, own in rl.load_policy(path).arrays.items()
        }
        for path in ran.folder.glob("jobs/*/seed-*")
    }
    return ran.rows(), ran.rows("curves.csv"), policies


def assert_as_real(cli, ran, line):
    assert outcome(ran) == outcome(cli(f"{line} {REAL}", "real"))
    assert not [*ran.folder.glob("jobs/*/work"), *ran.folder.glob("jobs/*/table.json")]


@pytest.mark.parametrize(
    "options",
    [
        "seeds=3",
        "seeds=1 agent=ppo greedy=false",
        "seeds=1 score=last.pulled",
        "seeds=2 agent.gamma=0.5,0.9 -m",
        "seeds=auto max_seeds=12 steps=2,600 -m",
    ],
)
def test_all_is_trained_again_as_on_the_real_environment(cli, spoil, options):
    spoil()
    ran = cli(f"{LEVERS} {options}")
    assert ran.err.count(NOTE) == 1
    assert_as_real(cli, ran, f"{LEVERS} {options}")


@pytest.mark.parametrize("options", ["", "score=last.pulled", "bonus.env_weight=0.3 score=sum.pulled"])
def test_a_right_table_stands(cli, options):
    ran = cli(f"{LEVERS} seeds=2 episodes=300 {options}")
    assert "train on a table" in ran.err and NOTE not in ran.err and "exact_score" in ran.rows()[0]


def test_wrong_odds_void_it(cli, spoil):
    def fault(table):
        odds = table.probability
        return replace(table, probability=np.where(odds < 1, np.where(odds > 0.5, 0.99, 0.01), 1))

    spoil(fault)
    assert "an outcome with the probability" in cli(f"{LEVERS} seeds=1 episodes=100").err


def test_so_does_a_wrong_score_alone(cli, spoil):
    spoil(lambda table: replace(table, columns=table.columns + np.eye(4)[SCORE]))
    assert NOTE in cli(f"{LEVERS} seeds=1 score=sum.pulled").err


def test_so_does_a_table_for_training_alone(cli, spoil):
    spoil(where=lambda subject: not subject.is_scored)
    line = f"{LEVERS} seeds=1 +env.eval_kwargs.prize=2"
    assert_as_real(cli, cli(line), line)


def test_so_does_an_action_that_only_sampling_takes(cli, spoil):
    spoil(paying(0.2, REWARD))
    ran = cli(f"{LEVERS} seeds=1 agent=ppo")
    assert NOTE in ran.err and "finding" not in ran.rows()[0]


def test_without_training_on_it_only_the_audit_goes(cli, spoil, overlooking, monkeypatch):
    spoil(lambda table: replace(table, columns=table.columns * 2))
    line, starts = f"{LEVERS} env.train_on_table=false", []
    overlooking(cli, f"{line} seeds=1")

    def noting(attempt, key, problem, saved=Attempt._saved):
        if (checkpoint := saved(attempt, key, problem)) is None:
            starts.append(attempt.groups)
        return checkpoint

    monkeypatch.setattr(Attempt, "_saved", noting)
    ran = cli(f"{line} seeds=2")
    assert ran.err.count(NOTE) == 1 and starts == [[[1]]]
    assert_as_real(cli, ran, f"{LEVERS} seeds=2")


def test_cells_and_seeds_that_the_command_leaves_out_are_trained_again(cli, spoil, overlooking):
    spoil()
    first, second = f"{LEVERS} seeds=3 agent.gamma=0.5,0.6 -m", f"{LEVERS} seeds=1 agent.gamma=0.6,0.7 -m"
    overlooking(cli, first)
    ran = cli(second)
    cli(f"{first} {REAL}", "real")
    assert len(ran.rows()) == 7
    assert_as_real(cli, ran, second)


@pytest.mark.parametrize(
    "sweep",
    ["agent.gamma=0.5,0.9", "agent.gamma=interval(0,1) trials=1 hydra.sweeper.check_seeds=1"],
    ids=["grid", "search"],
)
def test_what_was_said_before_training_is_not_said_again(cli, spoil, sweep):
    spoil()
    ran = cli(f"{LEVERS} seeds=1 {sweep} -m")
    assert NOTE in ran.err and ran.err.count("can give no verdict") == 1


def test_another_environment_keeps_its_table(cli, spoil):
    spoil(where=lambda subject: subject.recipe.kwargs["prize"] == 2)
    rows = cli(f"{LEVERS} seeds=1 +env.kwargs.prize=1,2 -m").rows()
    assert [row["finding"] for row in rows] == ["sound", ""]


def test_more_episodes_can_void_it(cli, spoil, overlooking):
    spoil()
    overlooking(cli, f"{LEVERS} seeds=2")
    assert_as_real(cli, cli(f"{LEVERS} seeds=2 episodes=9"), f"{LEVERS} seeds=2 episodes=9")


SEARCH = f"{LEVERS} seeds=1 'agent.alpha=interval(0.1,0.9)' hydra.sweeper.check_seeds=1 -m"


def test_a_search_begins_anew(cli, spoil, overlooking):
    spoil()
    overlooking(cli, f"{SEARCH} hydra.sweeper.n_trials=2")
    line = f"{SEARCH} hydra.sweeper.n_trials=3"
    ran = cli(line)
    assert_as_real(cli, ran, line)
    assert ran.rows("trials.csv") == cli(f"{line} {REAL}", "real").rows("trials.csv")


def test_the_policies_of_pruned_trials_are_held_too(cli, spoil, monkeypatch):
    spoil()
    monkeypatch.setattr("rewardlab.sweeps.search.SearchRun._should_prune", lambda *_: True)
    results = rl.load_results(cli(f"{SEARCH} hydra.sweeper.n_trials=1").folder)
    assert [(record.status, record.audit) for record in results.records] == [("pruned", None)]


def test_it_does_not_come_back(cli, spoil, overlooking, cache):
    spoil()
    overlooking(cli, f"{LEVERS} seeds=1", "elsewhere")
    cli(f"{LEVERS} seeds=1")
    fresh = cli(f"{LEVERS} seeds=1", "fresh")
    assert "table" not in fresh.err and "finding" not in fresh.rows()[0]
    assert "which its enumeration never did" in cli(f"{ENV} task=audit", "audit", code=2).err
    assert_as_real(cli, cli(f"{LEVERS} seeds=2", "elsewhere"), f"{LEVERS} seeds=2")
    for file in cache.iterdir():
        file.unlink()
    grown = cli(f"{LEVERS} seeds=2")
    assert "train on a table" not in grown.err and NOTE not in grown.err
    assert_as_real(cli, grown, f"{LEVERS} seeds=2")


@pytest.mark.parametrize(("kind", "dropped"), [("grid", 0), ("grid", 1), ("search", 0), ("search", 1)])
def test_a_kill_in_the_middle_leaves_nothing_of_it(
    cli, spoil, overlooking, monkeypatch, cache, kind, dropped
):
    spoil()
    is_search = kind == "search"
    line = SEARCH if is_search else f"{LEVERS} seeds=1 agent.gamma=0.5,0.6 -m"
    overlooking(cli, f"{line} hydra.sweeper.n_trials=1" if is_search else line)
    line += " hydra.sweeper.n_trials=2" if is_search else " seeds=2"
    drop = voiding.Voiding._drop

    def dying(*arguments, **options):
        if dropped:
            drop(*arguments, **options)
        raise SystemExit(137)

    with monkeypatch.context() as patch:
        patch.setattr(voiding.Voiding, "_drop", dying)
        killed = cli(line, code=137)
    assert not (killed.folder / "results.csv").exists() and not rl.load_results(killed.folder).rows()
    for file in cache.iterdir():
        file.unlink()
    assert_as_real(cli, cli(line), line)


def test_ctrl_c_still_stops_the_command(cli, spoil, monkeypatch):
    spoil()
    finish = Attempt._finish

    def interrupted(*arguments):
        signal.getsignal(signal.SIGINT)(signal.SIGINT, None)
        return finish(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Attempt, "_finish", interrupted)
        ran = cli(f"{LEVERS} seeds=1", code=130)
    assert NOTE in ran.err and not rl.load_results(ran.folder).rows()
    assert_as_real(cli, cli(f"{LEVERS} seeds=1"), f"{LEVERS} seeds=1")


def test_each_job_is_logged_again(cli, spoil, overlooking, monkeypatch):
    spoil()
    overlooking(cli, f"{LEVERS} seeds=1 agent.gamma=0.5,0.6 -m")
    logged = {}
    monkeypatch.setattr(Tracker, "log_job", lambda _, record: logged.update({record.number: record}))
    cli(f"{LEVERS} seeds=1 agent.gamma=0.6,0.7 -m")
    assert [(record.status, record.audit) for record in logged.values()] == [("finished", None)] * 3


def test_a_played_policy_loses_the_audit(cli, spoil, overlooking):
    spoil()
    overlooking(cli, f"{LEVERS} seeds=1")
    ran = cli("task=play checkpoint=out show=0", "play")
    assert NOTE in ran.err and not {"finding", "exact_score"} & ran.rows()[0].keys()


@pytest.mark.parametrize("options", ["env.ignore_state=[pulled]", ""], ids=["ignored", "rounded"])
def test_no_agent_trains_on_a_table_that_is_not_proved(cli, spoil, options):
    spoil(lambda table: replace(table, is_rounded=not options))
    ran = cli(f"{LEVERS} seeds=1 {options}")
    assert "train on a table" not in ran.err and ran.rows()[0]["finding"] == "sound"
    assert outcome(ran)[1:] == outcome(cli(f"{LEVERS} seeds=1 {REAL}", "real"))[1:]


@pytest.mark.parametrize(("steps", "on_table"), [(600, False), (25_000, True)])
def test_the_clock_never_decides_what_agents_train_on(monkeypatch, steps, on_table):
    job = rl.Job(env=rl.Gym(id="FrozenLake-v1"), agent=rl.QLearning(), steps=steps)
    monkeypatch.setattr(tables, "FEW_STEPS", 20)
    for seconds in (0.0, 1.0):
        monkeypatch.setattr(tables, "QUICK_STEP_SECONDS", seconds)
        problem = tables.finite_if_cheap(job, job.env.problem())
        assert bool(problem and problem.is_for_training) == on_table
    assert problem.model.training.states == 16


def test_an_error_in_making_a_table_is_told(cli, spoil):
    spoil(lambda table: {}["place"])
    ran = cli(f"{LEVERS} seeds=1")
    assert "table failed, so agents train without it: KeyError: 'place'" in ran.err
    assert_as_real(cli, ran, f"{LEVERS} seeds=1")


def test_a_damaged_table_is_made_again(cache):
    job = rl.configure(*LEVERS.split())
    problem = job.env.problem()
    tables.model_of(job.env, problem, job.reward_design)
    (file,) = cache.iterdir()
    whole, entry = file.read_bytes(), table_cache.load(file.stem)
    for place in range(len(whole)):
        for bit in (1, 2):
            file.write_bytes(whole[:place] + bytes([whole[place] ^ bit]) + whole[place + 1 :])
            np.testing.assert_equal(table_cache.load(file.stem) or entry, entry)
    assert table_cache.load(file.stem) is None
    tables.model_of(job.env, problem, job.reward_design)
    assert file.read_bytes() == whole
