import shlex
import sys
from collections import Counter

import optuna
import pytest

import rewardlab as rl
from rewardlab import load_results
from rewardlab.cli import points
from tests.cli import extending

pytestmark = pytest.mark.usefixtures("no_reports")
PENDULUM = "env=pendulum seeds=2 steps=4000 episodes=3 -m"
SEARCH = f"{PENDULUM} agent.alpha=interval(0,1) hydra.sweeper.check_seeds=2"
FAULTY = "env=gym env.id=tests.probes:ProbeFaulty-v0 agent=q_learning seeds=1 steps=20 episodes=1 -m"
FAULTY += " score=return"
TINY = "env=pendulum seeds=1 steps=200 episodes=1"
LISTENER = "tests.cli.extending.Listener"


def study_of(folder):
    return optuna.load_study(study_name=None, storage=f"sqlite:///{folder / 'study.db'}")


def test_a_five_by_five_grid_runs_each_cell_once(cli):
    ran = cli(f"{PENDULUM} agent.split_num=range(3,8) agent.alpha=0.1,0.2,0.3,0.4,0.5")
    cells = Counter((row["agent.split_num"], row["agent.alpha"]) for row in ran.rows())
    assert len(cells) == 25 and set(cells.values()) == {2}
    assert len(study_of(ran.folder).trials) == 25


def test_an_axis_fixed_on_the_command_line_leaves_the_other_cells(cli):
    ran = cli("experiment=knapsack_single bonus=1 agent=random seeds=1 steps=10 -m")
    assert [(row["state_range"], row["bonus"], row["agent"]) for row in ran.rows()] == [
        (r, "1", "random") for r in "abc"
    ]


def test_an_experiments_agent_can_be_replaced(cli):
    ran = cli("experiment=pendulum agent=ppo seeds=1 steps=100 episodes=1 -m")
    assert [row["agent"] for row in ran.rows()] == [
        "ppo"
    ] and "Leaving out the experiment's agent.epsilon" in ran.err


def test_failed_cells_are_logged_and_the_rest_run(cli, with_reports):
    ran = cli(f"{FAULTY} env.kwargs.fault=undefined,none,raise", code=1)
    assert [(row["status"], row["return_mean"]) for row in ran.rows()] == [
        ("failed", ""),
        ("finished", "1"),
        ("failed", ""),
    ]
    assert "NaN" in (ran.folder / "jobs/0/error.log").read_text()
    assert "the probe broke" in (ran.folder / "jobs/2/error.log").read_text()


@pytest.mark.parametrize(
    "axis", ["env.kwargs.fault=raise agent.alpha=0.1,0.2", "env.kwargs.fault=interval(0.6,1) trials=2"]
)
def test_if_all_fail_one_message_says_why(cli, axis, with_reports):
    ran = cli(f"{FAULTY} {axis}", code=1)
    assert ran.err.count("Error: every seed failed: RuntimeError: the probe broke") == 1 and not ran.out


def test_failed_trials_do_not_end_a_search(cli, with_reports):
    ran = cli(f"{FAULTY} env.kwargs.fault=interval(0,1) trials=8 hydra.sweeper.check_seeds=1", code=1)
    trials = ran.rows("trials.csv")
    assert len(trials) == 8 and {row["state"] for row in trials} == {"COMPLETE", "FAIL"}
    assert all((row["state"] == "FAIL") == (float(row["env.kwargs.fault"]) > 0.5) for row in trials)


def test_a_search_prunes_checks_on_unseen_seeds_and_prints_a_true_command(cli, with_reports):
    ran = cli(f"{SEARCH} agent.gamma=tag(log,interval(0.5,1)) agent.actions=3,[-2,2] trials=16")
    results, study = load_results(ran.folder), study_of(ran.folder)
    assert study.direction.name == "MAXIMIZE"
    assert [row["state"] for row in ran.rows("trials.csv")] == [trial.state.name for trial in study.trials]
    assert {trial.state.name for trial in study.trials} == {"COMPLETE", "PRUNED"}
    trials, checks = results.records[:16], results.records[16:]
    assert {tuple(seed.seed for seed in trial.seeds) for trial in trials} == {(0, 1)}
    assert all(1200 <= trial.seeds[0].steps < 4000 for trial in trials if trial.status == "pruned")
    best = sorted(
        study.get_trials(states=[optuna.trial.TrialState.COMPLETE]), key=lambda trial: -trial.value
    )[:3]
    assert [check.swept for check in checks] == [{}, *(trial.params for trial in best)]
    assert all(seed.seed >= 10_000 for check in checks for seed in check.seeds)

    assert results.search.command in ran.out
    again = cli(shlex.join(shlex.split(results.search.command)[3:]), "again")
    assert load_results(again.folder).records[0].seeds == results.records[results.search.winner].seeds
    assert (ran.folder / "history.png").exists() and (ran.folder / "parameters.png").exists()


def test_ppo_is_pruned_too(cli):
    line = "experiment=knapsack_tuning trials=8 seeds=1 steps=10000 episodes=5 hydra.sweeper.check_seeds=1 -m"
    ran = cli(f"{line} hydra.sweeper.pruner.n_startup_trials=1 agent.batch_steps=1000")
    assert "PRUNED" in {row["state"] for row in ran.rows("trials.csv")}


def test_a_warm_up_longer_than_a_trial_is_reported(cli):
    ran = cli(f"{SEARCH} trials=10 hydra.sweeper.warmup_steps=5000 hydra.sweeper.check_best=1")
    assert "no trial can be pruned" in ran.err
    assert {row["state"] for row in ran.rows("trials.csv")} == {"COMPLETE"}


@pytest.mark.parametrize(
    ("sampler", "pruner"),
    [("random", "halving"), ("cmaes", "hyperband"), ("qmc", "percentile"), ("nsgaii", "none")],
)
def test_other_samplers_and_pruners(cli, sampler, pruner):
    choices = f"hydra/sweeper/sampler={sampler} hydra/sweeper/pruner={pruner}"
    trials = cli(f"{SEARCH} agent.gamma=interval(0,1) trials=4 {choices}").rows("trials.csv")
    assert len({row["agent.alpha"] for row in trials}) == 4


def test_a_password_reaches_no_file_or_message(start, tmp_path):
    url = f"sqlite:///{tmp_path}/other.db?password=hunter2"
    ran = start(f"{SEARCH} trials=2 hydra.sweeper.storage={url} wandb.mode=offline").finish()
    assert (tmp_path / "other.db").exists() and not (ran.folder / "study.db").exists()
    files = b"".join(path.read_bytes() for path in ran.folder.rglob("*") if path.is_file())
    assert b"password=***" in files
    assert "hunter2" not in ran.out + ran.err and b"hunter2" not in files


def test_a_storage_that_cannot_be_opened_hides_its_password(cli):
    ran = cli(f"{SEARCH} hydra.sweeper.storage=nodriver://me:hunter2@localhost/db", code=2)
    assert "nodriver://me:***@localhost" in ran.err and "hunter2" not in ran.err


def test_the_stock_optuna_sweeper_still_works(start):
    ran = start(f"{PENDULUM} agent.alpha=interval(0,1) trials=3 hydra/sweeper=optuna").finish()
    rows = ran.rows()
    means = [sum(float(row["return_mean"]) for row in rows if row["job"] == job) / 2 for job in "012"]
    best = (ran.folder / "optimization_results.yaml").read_text().split("best_value:")[1]
    assert float(best) == pytest.approx(max(means))
    assert len({row["agent.alpha"] for row in rows}) == 3


@pytest.mark.slow
def test_a_ray_cluster_of_two_nodes_gives_the_same_results(cli, start):
    line = "env=pendulum agent.alpha=0.1,0.2 seeds=2 steps=4000 episodes=3 -m"
    prefix = [sys.executable, "scripts/loopback_only.py", sys.executable, "tests/running/two_nodes.py"]
    program = start(f"{line} hydra/launcher=ray", "ray", prefix)
    local = cli(line).rows()
    if program.process.wait(240) == 77:
        pytest.skip("no network namespaces here")
    ran = program.finish()
    assert ran.rows() == local
    assert "actors ran on 2 nodes" in ran.out
    assert len(list(ran.folder.glob("jobs/*/seed-*.safetensors"))) == 4


def test_under_a_stock_sweeper_a_failed_job_leaves_the_rest(cli):
    ran = cli(f"{FAULTY} env.kwargs.fault=raise,none hydra/sweeper=basic", code=1)
    assert [(row["env.kwargs.fault"], row["status"]) for row in ran.rows()] == [
        ("raise", "failed"),
        ("none", "finished"),
    ]


def test_a_stock_sweepers_jobs_follow_checkpoint_seconds(cli, monkeypatch):
    written = []
    monkeypatch.setattr("rewardlab.running.attempt.write_checkpoint", lambda path, *_: written.append(path))
    cli(f"{TINY} agent.alpha=choice(0.1) checkpoint_seconds=0 hydra/sweeper=basic -m")
    assert written


def test_a_stock_sweeper_leaves_another_runs_folder_alone(cli):
    before = cli(f"{PENDULUM} agent.alpha=0.1,0.2").rows()
    assert cli(f"{PENDULUM} agent.gamma=0.1,0.2 hydra/sweeper=basic", code=2).rows() == before


def test_seeds_that_fail_side_by_side_share_a_log(cli):
    ran = cli(f"{FAULTY} seeds=12 env.kwargs.fault=raise,none hydra/launcher=joblib", code=1)
    log = (ran.folder / "jobs/0/error.log").read_text()
    assert log.count("seed ") >= 12 and log.count("Traceback") == 1


def test_an_experiment_in_the_stock_sweepers_words_and_its_resume(cli, tmp_path):
    (tmp_path / "mine/experiment").mkdir(parents=True)
    sweeper = "{n_trials: 3, check_seeds: 1, params: {agent.alpha: 'interval(0,1)'}}"
    (tmp_path / "mine/experiment/mine.yaml").write_text(f"# @package _global_\nhydra: {{sweeper: {sweeper}}}")
    line = f"{PENDULUM} experiment=mine --config-dir mine"
    assert len(cli(line).rows("trials.csv")) == 3
    assert (
        "pruner.n_startup_trials is 5, not 1"
        in cli(f"{line} hydra.sweeper.pruner.n_startup_trials=1", code=2).err
    )


def test_a_group_can_be_swept_by_a_pattern(cli):
    assert {row["agent"] for row in cli(f"{PENDULUM} agent=glob(q_*)").rows()} == {
        "q_learning",
        "q_published",
        "q_tiles",
    }


def test_the_command_line_and_python_make_the_same_search(cli, tmp_path):
    axes = "agent.alpha=interval(0,1) agent.gamma=interval(0,1)"
    typed = load_results(cli(f"{TINY} {axes} trials=12 hydra.sweeper.check_seeds=1 -m").folder)
    space = dict.fromkeys(typed.axes, optuna.distributions.FloatDistribution(0, 1))
    options = {"out": tmp_path / "python", "launcher": rl.this_process, "wandb": {"mode": "disabled"}}
    called = rl.tune(rl.configure(*TINY.split()), space, rl.Tuning(n_trials=12, check_seeds=1), **options)
    assert called.search.trials == typed.search.trials


def test_a_search_over_a_required_argument_has_no_untuned_config(cli):
    line = "env=gym env.id=tests.cli.extending:Required-v0 env.kwargs.reward=interval(0,9) -m"
    line += " env.eval_kwargs.reward=1 agent=q_learning agent.alpha=0.1,0.2 seeds=1 steps=20 episodes=1"
    search = load_results(cli(f"{line} trials=2 hydra.sweeper.check_seeds=1").folder).search
    assert set(search.checked.values()) == {0, 1} and "env.kwargs.reward=" in search.command


@pytest.mark.parametrize(
    ("more", "heard"),
    [
        ("agent.alpha=0.1", ["run", 0.1]),
        ("agent.alpha=0.1,0.2 -m", [0.1, 0.2, "multirun"]),
        ("agent.alpha=0.1,0.2 -m hydra/sweeper=basic", [0.1, 0.2, "multirun"]),
        ("agent.alpha=choice(0.1) trials=1 -m hydra/sweeper=optuna", [0.1, "multirun"]),
    ],
)
def test_hydras_callbacks_are_called(cli, more, heard):
    extending.HEARD.clear()
    cli(f"{TINY} +hydra.callbacks.mine._target_={LISTENER} {more}")
    assert heard == extending.HEARD


def test_an_experiment_may_name_a_callback_and_no_other_code(cli, tmp_path):
    (tmp_path / "mine/experiment").mkdir(parents=True)
    (tmp_path / "kept").touch()
    for name, fields in {"good": LISTENER, "bad": "shutil.move, src: kept, dst: moved"}.items():
        text = f"# @package _global_\nhydra: {{callbacks: {{mine: {{_target_: {fields}}}}}}}"
        (tmp_path / f"mine/experiment/{name}.yaml").write_text(text)
    extending.HEARD.clear()
    cli(f"{TINY} experiment=good --config-dir mine")
    assert "run" in extending.HEARD
    assert "not a subclass" in cli(f"{TINY} experiment=bad --config-dir mine", "other", code=2).err
    assert (tmp_path / "kept").exists()


@pytest.mark.parametrize("sweeper", ["hydra.sweeper.check_seeds=1", "hydra/sweeper=optuna"])
def test_a_custom_search_space(cli, sweeper):
    ran = cli(f"{TINY} hydra.sweeper.custom_search_space=tests.cli.extending.space trials=2 {sweeper} -m")
    assert all(0.2 <= float(row["agent.gamma"]) <= 0.3 for row in ran.rows()[:2])


@pytest.mark.parametrize("sweeper", ["rewardlab", "optuna"])
def test_two_directions_are_refused(cli, sweeper):
    line = f"{TINY} agent.alpha=interval(0,1) hydra.sweeper.direction=[maximize,minimize] -m"
    ran = cli(f"{line} hydra/sweeper={sweeper}", code=2)
    assert "hydra.sweeper.direction" in ran.err and not ran.folder.exists()


@pytest.mark.parametrize(
    ("sweeper", "name"),
    [("basic", "results.csv"), ("basic", "multirun.yaml"), ("optuna", "optimization_results.yaml")],
)
def test_a_stock_sweeper_overwrites_only_its_own_files(cli, sweeper, name):
    line = f"{TINY} agent.alpha=choice(0.1) trials=1 hydra/sweeper={sweeper} -m"
    cli(line)
    file = cli(line).folder / name
    file.write_text("mine")
    assert name in cli(line, code=2).err and file.read_text() == "mine"


def test_a_grid_resolves_its_config_only_for_the_axes_that_interpolations_read(cli, monkeypatch):
    calls, resolved = [], points.resolved
    monkeypatch.setattr(points, "resolved", lambda *given: calls.append(1) or resolved(*given))
    ran = cli(f"{TINY} agent.alpha=0.1,0.2 agent.gamma=0.5,0.6,0.7 agent.epsilon=${{agent.alpha}} -m")
    agents = [record.config["agent"] for record in load_results(ran.folder).records]
    assert [(agent["alpha"], agent["epsilon"], agent["gamma"]) for agent in agents] == [
        (alpha, alpha, gamma) for alpha in (0.1, 0.2) for gamma in (0.5, 0.6, 0.7)
    ]
    assert len(calls) <= 3


def test_a_users_primary_config_may_choose_a_stock_sweeper_and_its_direction(cli, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/main.yaml").write_text(
        "defaults: [config, _self_, override hydra/sweeper: optuna]\nhydra: {sweeper: {direction: minimize}}"
    )
    ran = cli(f"{TINY} env.episode_steps=int(interval(5,500)) trials=2 -m --config-dir mine -cn main")
    best = (ran.folder / "optimization_results.yaml").read_text().split("best_value:")[1]
    assert float(best) == pytest.approx(min(float(row["return_mean"]) for row in ran.rows()))
