"""The same folder, asked for more or for less."""

import csv
from pathlib import Path

import optuna
import pytest
from optuna.distributions import FloatDistribution

import rewardlab as rl
from rewardlab.running import driver, job_run, training
from rewardlab.store.records import SeedResult
from tests.quirks import quirk

QUIET = {"wandb": {"mode": "disabled"}, "launcher": rl.this_process}
JOB = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=600, episodes=2)
LINE = "env=pendulum steps=600"
pytestmark = pytest.mark.usefixtures("no_reports")
SPACE = {"agent.alpha": FloatDistribution(0, 1), "agent.epsilon": FloatDistribution(0, 1)}


class Killed(BaseException):
    """Ends a command as a kill does: nothing more is written."""


@pytest.fixture
def work(monkeypatch):
    """Takes what has been done since the last call: each trained seed's α, and each seed scored again."""
    done, begin, again = [], training.Training.__init__, job_run.JobRun._scored

    def begun(self, job, problem, seeds, *more):
        done.extend((getattr(job.agent, "alpha", None), seed) for seed in seeds)
        begin(self, job, problem, seeds, *more)

    def scored(self, worker, group):
        done.extend(("scored", seed) for seed in group)
        return again(self, worker, group)

    def take():
        taken, done[:] = list(done), []
        return taken

    monkeypatch.setattr(training.Training, "__init__", begun)
    monkeypatch.setattr(job_run.JobRun, "_scored", scored)
    return take


def table(folder, name="results.csv"):
    """A job keeps the number that it was first given."""
    return [row | {"job": ""} for row in csv.DictReader((folder / name).read_text("utf-8").splitlines())]


def assert_same(grown, fresh):
    for name in ("results.csv", "curves.csv"):
        assert table(grown, name) == table(fresh, name)


def test_a_run_grows_into_a_grid_with_only_the_missing_work(cli, work):
    steps = {
        "seeds=1 episodes=2": [(0.5, 0)],
        "seeds=2 episodes=2": [(0.5, 1)],
        "seeds=2 episodes=2 agent.alpha=0.1,0.5 -m": [(0.1, 0), (0.1, 1)],
        "seeds=2 episodes=2 agent.alpha=0.1,0.3,0.5 -m": [(0.3, 0), (0.3, 1)],
        "seeds=3 episodes=5 agent.alpha=0.1": [(0.1, 2), ("scored", 0), ("scored", 1)],
    }
    for more, expected in steps.items():
        cli(f"{LINE} {more}")
        assert work() == expected
    last = f"{LINE} seeds=3 episodes=5 agent.gamma=0.9,0.99 agent.alpha=0.1,0.3,0.5 -m"
    grown = cli(last).folder
    assert len(work()) == 9 + 2 * 3
    assert_same(grown, cli(last, "fresh").folder)
    assert last in (grown / "command.txt").read_text()
    trials = optuna.load_study(study_name=None, storage=f"sqlite:///{grown / 'study.db'}").trials
    assert [(trial.params, trial.value) for trial in trials] == [
        (record.swept, pytest.approx(sum(record.metric("score")) / 3))
        for record in rl.load_results(grown).records
    ]


@pytest.mark.parametrize(
    ("key", "values"),
    [("agent.split_num", [4, 9, 2]), ("agent.alpha", [1, 0, 0.5]), ("greedy", [True, False, None])],
)
def test_the_study_of_a_grid_follows_its_axis(tmp_path, key, values):
    for count in (2, 3):
        rl.sweep(JOB, {key: values[:count]}, out=tmp_path, **QUIET)
    study = optuna.load_study(study_name=None, storage=f"sqlite:///{tmp_path / 'study.db'}")
    assert [trial.params[key] for trial in study.trials] == values


def test_asking_for_less_does_and_deletes_nothing(cli, work):
    ran = cli(f"{LINE} seeds=3 episodes=4 agent.alpha=0.1,0.2,0.3 -m")
    before, files, _ = ran.rows(), {path: path.read_bytes() for path in ran.folder.glob("jobs/*/*")}, work()
    for less in ("seeds=1 episodes=1 agent.alpha=0.3,0.2 -m", "seed=2 seeds=1 episodes=4 agent.alpha=0.2"):
        assert cli(f"{LINE} {less}").rows() == before
    assert not work() and files == {path: path.read_bytes() for path in ran.folder.glob("jobs/*/*")}
    assert "agent.alpha=0.1,0.2,0.3" in rl.load_results(ran.folder).earlier_commands[0]


def test_a_new_seed_is_scored_on_as_many_episodes_as_the_others(tmp_path):
    rl.run(JOB.replace(episodes=5), out=tmp_path / "grown", **QUIET)
    grown = rl.run(JOB.replace(seed=2, seeds=1), out=tmp_path / "grown", **QUIET)
    assert grown.rows() == rl.run(JOB.replace(seeds=3, episodes=5), out=tmp_path / "fresh", **QUIET).rows()


def test_new_seeds_may_be_stacked_otherwise(tmp_path, work):
    job = JOB.replace(agent=rl.PPO(hidden=[4], batch_steps=64, minibatch=32, copies=2))
    rl.run(job.changed({"agent.stack": 1, "seeds": 1}), out=tmp_path / "grown", **QUIET)
    grown = rl.run(job.replace(seeds=3), out=tmp_path / "grown", **QUIET)
    assert [seed for _, seed in work()] == [0, 1, 2]
    assert grown.rows() == rl.run(job.replace(seeds=3), out=tmp_path / "fresh", **QUIET).rows()


def test_cells_of_separate_commands_join_in_one_table(tmp_path, work):
    rl.run(JOB, out=tmp_path, **QUIET)
    rl.sweep(JOB, {"agent.alpha": [0.1, 0.2]}, out=tmp_path, **QUIET)
    work()
    results = rl.sweep(JOB, {"agent.gamma": [0.9, 0.99]}, out=tmp_path, **QUIET)
    assert work() == [(0.5, 0), (0.5, 1)] and results.complete
    assert [tuple(record.swept.values()) for record in results.records] == [
        (0.5, 0.99),
        (0.1, 0.99),
        (0.2, 0.99),
        (0.5, 0.9),
    ]


def test_a_plain_run_becomes_the_plain_design(tmp_path, work):
    designs = {"design": {"slow": {"agent.alpha": 0.1}, "plain": {}}}
    rl.run(JOB, out=tmp_path / "grown", **QUIET)
    rl.sweep(JOB, designs, out=tmp_path / "grown", **QUIET)
    assert work() == [(0.5, 0), (0.5, 1), (0.1, 0), (0.1, 1)]
    rl.sweep(JOB, designs, out=tmp_path / "fresh", **QUIET)
    assert_same(tmp_path / "grown", tmp_path / "fresh")


def test_two_cells_cannot_come_to_share_a_name(tmp_path):
    slow, fast = {"agent.alpha": 0.1}, {"agent.alpha": 0.9}
    rl.sweep(JOB, {"design": {"a": slow, "b": fast}}, out=tmp_path, **QUIET)
    with pytest.raises(rl.InputError, match=r"agent\.alpha is 0\.9, not 0\.1"):
        rl.sweep(JOB, {"design": {"b": slow}}, out=tmp_path, **QUIET)


def test_further_seeds_of_some_cells_can_be_trained_within_a_command(tmp_path, work, monkeypatch):
    run_jobs = driver.Driver.run_jobs

    def in_rounds(self, cells, title):
        run_jobs(self, cells, title)
        (more,) = run_jobs(self, [cells[1].with_seeds(4)], title)
        assert [seed.seed for seed in more.seeds] == [0, 1, 2, 3]
        return run_jobs(self, cells, title)

    monkeypatch.setattr(driver.Driver, "run_jobs", in_rounds)
    results = rl.sweep(JOB, {"agent.alpha": [0.1, 0.2]}, out=tmp_path, **QUIET)
    assert work() == [(0.1, 0), (0.1, 1), *((0.2, seed) for seed in range(4))]
    assert results.complete and [len(record.seeds) for record in results.records] == [2, 4]


def test_cells_that_differ_in_their_episodes_alone_stay_apart(tmp_path):
    rl.sweep(JOB, {"episodes": [1, 3]}, out=tmp_path / "grown", **QUIET)
    for name in ("grown", "fresh"):
        rl.sweep(JOB, {"episodes": [1, 2, 3]}, out=tmp_path / name, **QUIET)
    assert_same(tmp_path / "grown", tmp_path / "fresh")


@pytest.mark.parametrize(
    ("changes", "alphas", "words"),
    [
        ({"agent.gamma": 0.5}, [0.1, 0.2, 0.3], "agent.gamma is 0.99, not 0.5"),
        ({"agent.gamma": 0.5}, [0.3, 0.4], "agent.gamma is 0.99, not 0.5"),
        ({"steps": 700}, [0.1], "steps is 600, not 700"),
        ({"env": rl.CartPole()}, [0.7], "env._target_"),
    ],
)
def test_a_setting_that_is_not_swept_must_stay(tmp_path, changes, alphas, words):
    before = rl.sweep(JOB, {"agent.alpha": [0.1, 0.2]}, out=tmp_path, **QUIET)
    with pytest.raises(rl.InputError, match=words):
        rl.sweep(JOB.changed(changes), {"agent.alpha": alphas}, out=tmp_path, **QUIET)
    assert rl.load_results(tmp_path) == before


def test_an_argument_that_is_left_out_is_not_none(tmp_path, work):
    job = JOB.replace(env=quirk("Bandit"), seeds=1, steps=5)
    rl.run(job, out=tmp_path, **QUIET)
    with pytest.raises(rl.InputError, match=r"env\.kwargs\.extra is not set"):
        rl.run(job.changed({"env.kwargs.extra": None}), out=tmp_path, **QUIET)


@pytest.mark.parametrize("more", ["agent.alpha=0.3,0.4", "env.file=a.txt,b.txt", "env.burst=-1,-2"])
def test_new_cells_do_not_join_those_of_changed_data(cli, tmp_path, more):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("2 10\n12 4\n10 5\n")
    line = "agent=q_learning seeds=1 steps=5 episodes=1 env.action_mode=single"
    cli(f"{line} env.file=a.txt")
    (tmp_path / "a.txt").write_text("2 10\n13 4\n10 5\n")
    file = "" if "file" in more else "env.file=a.txt"
    assert "data or code has changed" in cli(f"{line} {file} {more} -m", code=2).err


def test_more_episodes_keep_the_best_of_training_and_the_time_to_a_target(cli, work):
    line = "env=knapsack agent=random seeds=2 steps=3000 target=1 greedy=false"
    cli(f"{line} episodes=1")
    work()
    grown = cli(f"{line} episodes=7")
    assert work() == [("scored", 0), ("scored", 1)]
    assert_same(grown.folder, cli(f"{line} episodes=7", "fresh").folder)
    assert all(row["steps_to_target"] for row in grown.rows())
    (played,) = cli("task=play checkpoint=out show=0", "play").rows()
    assert played["return_mean"] == grown.rows()[0]["return_mean"]


def test_a_seed_that_cannot_be_scored_again_keeps_its_result(tmp_path):
    before = rl.run(JOB, out=tmp_path, **QUIET)
    (tmp_path / "jobs/0/seed-0.safetensors").unlink()
    with pytest.raises(rl.InputError, match="Seed 0 of job 0 keeps its earlier result"):
        rl.run(JOB.replace(episodes=3), out=tmp_path, **QUIET)
    assert not rl.load_results(tmp_path).complete
    assert rl.run(JOB, out=tmp_path, **QUIET).rows() == before.rows()


def killed_at(write, call):
    """Whether the call was killed, just before that write of a file. Nothing is written after it."""
    left, rename = iter(range(write)), Path.replace

    def counted(path, target):
        if next(left, None) is None:
            raise Killed
        return rename(path, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", counted)
        try:
            call()
        except Killed:
            return True
    return False


def grow(calls, stride):
    """Each call is killed ever later, until it ends."""
    for call in calls:
        write = 4
        while killed_at(write, call):
            write += stride


@pytest.mark.slow
@pytest.mark.parametrize(
    "agent", [rl.QLearning(), rl.PPO(hidden=[4], batch_steps=64, minibatch=32, copies=2)]
)
def test_a_grid_grown_in_steps_and_killed_on_the_way_is_a_fresh_one(tmp_path, agent):
    job = JOB.replace(agent=agent)

    def sweep(name, gammas, **sizes):
        options = {"out": tmp_path / name, "checkpoint_seconds": 0, **QUIET}
        return lambda: rl.sweep(job.replace(**sizes), {"agent.gamma": gammas}, **options)

    assert killed_at(7, sweep("grown", [0.9], seeds=4))  # and goes on with fewer seeds
    last = [0.8, 0.9, 0.99]
    grow([sweep("grown", [0.9, 0.99], seeds=3), sweep("grown", last, seeds=5, episodes=4)], stride=1)
    sweep("fresh", last, seeds=5, episodes=4)()
    assert_same(tmp_path / "grown", tmp_path / "fresh")
    assert not list(tmp_path.glob("grown/jobs/*/work"))


def test_what_a_killed_command_left_unfinished_can_be_left_out(tmp_path, work):
    axes, options = {"agent.alpha": [0.1, 0.2, 0.3]}, {"out": tmp_path, "checkpoint_seconds": 0, **QUIET}
    assert killed_at(10, lambda: rl.sweep(JOB.replace(seeds=50), axes, **options))
    killed = rl.load_results(tmp_path)
    assert not killed.complete and killed.records[0].seeds[-1] == SeedResult(49, "partial")
    finished, _ = len(killed.records[0].metric("score")), work()
    less = rl.sweep(JOB.replace(seeds=1), {"agent.alpha": [0.1, 0.2]}, **options)
    assert less.complete and work() == [(0.2, 0)]
    assert [len(record.seeds) for record in less.records] == [finished, 1]


def tune(folder, trials, job=JOB, **checks):
    pruner = optuna.pruners.PercentilePruner(10, n_startup_trials=2)
    tuning = rl.Tuning(n_trials=trials, pruner=pruner, **{"check_best": 2, "check_seeds": 1} | checks)
    return rl.tune(job, SPACE, tuning, out=folder, **QUIET)


@pytest.mark.slow
def test_a_search_grown_in_steps_and_killed_on_the_way_is_a_fresh_one(tmp_path):
    grown, fresh = tmp_path / "grown", tmp_path / "fresh"
    grow([lambda: tune(grown, 2), lambda: tune(grown, 5), lambda: tune(grown, 12, check_seeds=2)], stride=2)
    expected = tune(fresh, 12, check_seeds=2)
    assert {trial.state for trial in expected.search.trials} == {"COMPLETE", "PRUNED"}
    for name in ("results.csv", "curves.csv", "trials.csv", "search.json"):
        assert (grown / name).read_bytes() == (fresh / name).read_bytes()


def test_a_search_repeats_no_trial_or_check(tmp_path, work):
    tune(tmp_path, 2)
    done = work()
    more = tune(tmp_path, 4, check_best=3, check_seeds=2)
    done += work()
    assert len(done) == len({*done}) and len(more.rows()) == 4 * 2 + 4 * 2
    less = tune(tmp_path, 1, check_best=1)
    assert not work() and less.complete and (less.rows(), less.search) == (more.rows(), more.search)


@pytest.mark.parametrize("size", ["seeds", "episodes"])
def test_a_search_cannot_change_how_its_trials_are_scored(tmp_path, size):
    tune(tmp_path, 1)
    with pytest.raises(rl.InputError, match=rf"{size} is 2, not 3.*check_seeds"):
        tune(tmp_path, 1, JOB.replace(**{size: 3}))
