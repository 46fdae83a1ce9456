import errno
import os
import random
import select
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import rewardlab
from rewardlab.running.workers import local_processes
from rewardlab.store.files import read_arrays
from tests.waiting import assert_all_end

pytestmark = pytest.mark.usefixtures("no_reports")
ROOT = Path(__file__).parents[2]
posix = pytest.mark.skipif(os.name != "posix", reason="sends signals")
TILED = "env=pendulum agent=q_tiles seeds=1 steps=20000 episodes=5 checkpoint_seconds=0"
TINY = "env=pendulum seeds=2 steps=1000 episodes=2"
FAULTY = (
    "env=gym env.id=tests.probes:ProbeFaulty-v0 agent=q_learning seeds=1 steps=20 episodes=1 env.max_states=0"
)
FAULTY += " hydra/launcher=joblib"
STUCK = "env=gym env.id=tests.stuck:Stuck-v0 agent=q_learning seeds=1 steps=20 episodes=1 env.max_states=0"
ONE_CPU = "+hydra.launcher.ray.init.num_cpus=1 +hydra.launcher.ray.init.object_store_memory=100000000"


@pytest.fixture
def launch(start):
    """`start` with a launcher. Ray gets no network but loopback."""

    def begin(line, launcher):
        if launcher != "ray":
            return start(f"{line} hydra/launcher={launcher}")
        prefix = [sys.executable, "scripts/loopback_only.py"]
        if subprocess.call([*prefix, sys.executable, "-c", ""], cwd=ROOT) == 77:
            pytest.skip("no network namespaces here")
        return start(f"{line} hydra/launcher=ray {ONE_CPU}", prefix=prefix)

    return begin


@pytest.fixture
def hold(start):
    """`start`, as far as so many writes after `count` files match the pattern."""

    def begin(line, pattern, count, writes):
        program = start(f"{pattern} {count} {writes} {line}", module="tests.running.held")
        program.wait_for("held")
        return program

    return begin


def kill(program):
    program.kill()
    (program.folder / "held").unlink()


def assert_it_says_that_it_stops(program):
    assert select.select([program.process.stderr], [], [], 60)[0]
    assert any("waiting for 1 worker" in line for line in program.process.stderr)


@posix
@pytest.mark.parametrize("launcher", ["joblib", pytest.param("ray", marks=pytest.mark.slow)])
def test_sigterm_to_every_process_keeps_a_last_checkpoint(launch, tmp_path, launcher):
    line = f"{STUCK.replace('steps=20', 'steps=1000000000')} checkpoint_seconds=1e9"
    program = launch(f"{line} env.kwargs.how=terminate env.kwargs.sign='{tmp_path}/out/sign'", launcher)
    program.wait_for("sign")
    driver = psutil.Process(program.process.pid)
    children = driver.children(recursive=True)
    for process in [*children, driver]:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    ran = program.finish(code=130)
    (row,) = ran.rows()
    assert row["status"] == "partial" and int(row["steps"]) >= 10
    assert read_arrays(ran.folder / "jobs/0/work/seeds-0-0.safetensors")[1]["steps"] == int(row["steps"])
    assert_all_end(children)


@posix
@pytest.mark.parametrize(
    ("launcher", "how"),
    [("joblib", "simulator"), ("basic", "sleep"), pytest.param("ray", "sleep", marks=pytest.mark.slow)],
)
def test_ctrl_c_answers_in_a_hung_environment_and_a_second_one_quits(launch, tmp_path, launcher, how):
    program = launch(f"{STUCK} env.kwargs.how={how} env.kwargs.sign='{tmp_path}/out/sign'", launcher)
    program.wait_for("sign")
    children = psutil.Process(program.process.pid).children(recursive=True)
    program.process.send_signal(signal.SIGINT)
    assert_it_says_that_it_stops(program)
    program.process.send_signal(signal.SIGINT)
    assert_all_end(children)
    assert program.finish(code=130).err.endswith("Interrupted.\n")
    assert not any((program.folder / "jobs/0" / name).exists() for name in ("record.json", "error.log"))


@pytest.mark.parametrize(
    ("launcher", "how"),
    [
        ("joblib", "breakpoint"),
        ("joblib", "pdb"),
        ("joblib", "input"),
        pytest.param("ray", "breakpoint", marks=pytest.mark.slow),
    ],
)
def test_a_prompt_in_a_worker_points_to_the_basic_launcher(launch, launcher, how):
    assert "hydra/launcher=basic" in launch(f"{STUCK} env.kwargs.how={how}", launcher).finish(code=1).err


@posix
def test_a_workers_descriptor_0_is_not_its_pipe():
    with local_processes(1)(1) as (worker,):
        assert os.path.samestat(worker.call(os.fstat, 0), Path(os.devnull).stat())


def test_a_launcher_needs_a_worker(cli):
    assert "n_jobs" in cli(f"{TINY} hydra/launcher=joblib hydra.launcher.n_jobs=0", code=2).err
    with pytest.raises(rewardlab.InputError, match="0 is not allowed"):
        local_processes(0)


@pytest.mark.slow
def test_ray_resources_that_no_node_has(launch):
    ran = launch(f"{TINY} +hydra.launcher.ray.remote.resources.licence=1", "ray").finish(code=2)
    assert "needs CPU=1, licence=1" in ran.err and "have CPU=1, licence=0" in ran.err


def test_a_home_and_an_installation_that_cannot_be_written(tmp_path):
    package = Path(rewardlab.__file__).parent
    copy = shutil.copytree(package, tmp_path / "site/rewardlab", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "conf", copy / "conf", dirs_exist_ok=True)
    for folder in {path.parent for path in copy.rglob("*.py")} - {copy / "conf"}:
        (folder / "__pycache__").touch()  # a file in a folder's place stops root too
    (tmp_path / "file").touch()
    settings = {
        key: value for key, value in os.environ.items() if not key.startswith(("XDG", "NUMBA", "MPL"))
    }
    line = "env=pendulum agent=random seeds=1 steps=10 episodes=1 hydra/launcher=basic out=out"
    ran = subprocess.run(
        [sys.executable, "-c", "from rewardlab.cli.main import main; main()", *line.split()],
        cwd=tmp_path,
        env=settings | {"HOME": str(tmp_path / "file/home"), "PYTHONPATH": str(copy.parent)},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0 and "W&B logging stopped" not in ran.stderr, ran.stderr
    assert (tmp_path / "out/results.csv").exists()


@posix
def test_ctrl_c_keeps_a_partial_result_and_its_command_resumes(cli, hold):
    program = hold(TILED, "jobs/0/work/*.safetensors", count=1, writes=0)
    assert "in use" in cli(TILED, code=2).err
    program.process.send_signal(signal.SIGINT)
    assert_it_says_that_it_stops(program)
    (program.folder / "held").unlink()
    ran = program.finish(code=130)
    (row,) = ran.rows()
    assert row["status"] == "partial" and 0 < int(row["steps"]) < 20_000 and float(row["return_mean"]) < 0
    assert read_arrays(ran.folder / "jobs/0/seed-0.safetensors")[1]["status"] == "partial"

    checkpoint = next(ran.folder.glob("jobs/0/work/*.safetensors"))
    whole = checkpoint.read_bytes()
    checkpoint.write_bytes(whole[:100])
    assert "Delete it" in cli(TILED, code=2).err
    checkpoint.write_bytes(whole)

    command = shlex.split(ran.err.splitlines()[-1])
    assert command[:3] == ["python", "-m", "src.main"]
    assert cli(shlex.join(command[3:])).rows() == cli(TILED, "unbroken").rows()
    assert not checkpoint.exists()


@pytest.mark.slow
def test_a_grid_killed_at_random_moments_as_it_grows_ends_as_an_unbroken_one(cli, hold):
    line = "env=pendulum agent.alpha={} agent.gamma=0.9,0.99 seeds={} steps=8000 episodes={} -m".format
    moments, kept = random.Random(0), {}
    for sizes, seeds_done in ((("0.1", 2, 2), 1), (("0.1,0.2", 2, 5), 5), (("0.1,0.2,0.3", 3, 5), 14)):
        on_two_workers = f"{line(*sizes)} checkpoint_seconds=0 hydra.launcher.n_jobs=2"
        kill(program := hold(on_two_workers, "jobs/*/seed-*.safetensors", seeds_done, moments.randrange(6)))
    assert not (program.folder / "results.csv").exists()
    for record in rewardlab.load_results(program.folder).records:
        if record.status == "finished":
            policies = program.folder.glob(f"jobs/{record.number}/seed-*")
            kept |= {path: path.stat().st_mtime_ns for path in policies}
    resumed, unbroken = cli(line(*sizes)), cli(line(*sizes), "unbroken")
    for name in ("results.csv", "curves.csv"):
        assert (resumed.folder / name).read_bytes() == (unbroken.folder / name).read_bytes()
    assert kept and kept == {path: path.stat().st_mtime_ns for path in kept}


@pytest.mark.slow
def test_a_search_killed_as_it_grows_ends_as_an_unbroken_one(cli, hold):
    line = "env=pendulum agent.alpha=interval(0,1) seeds=2 steps=8000 episodes=5 -m"
    line += " hydra.sweeper.check_seeds=2 hydra.sweeper.n_jobs=1"
    for trials, jobs_done in ((2, 3), (12, 6)):  # first among its checks, then among its trials
        kill(hold(f"{line} trials={trials}", "jobs/[0-9]*/record.json", jobs_done, writes=1))
    grown, unbroken = cli(f"{line} trials=12"), cli(f"{line} trials=12", "unbroken")
    trials = grown.rows("trials.csv")
    assert len({row["agent.alpha"] for row in trials}) == len(trials) == 12
    assert (trials, grown.rows()) == (unbroken.rows("trials.csv"), unbroken.rows())


def test_a_folder_is_only_resumed_by_its_own_experiment(cli):
    before = (cli(TINY).folder / "results.csv").read_bytes()
    ran = cli(f"{TINY} agent.alpha=0.25", code=2)
    assert "agent.alpha is 0.5, not 0.25" in ran.err
    assert (cli(TINY).folder / "results.csv").read_bytes() == before


def test_a_users_own_files_are_not_overwritten(cli, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.csv").write_text("mine")
    assert "results.csv" in cli(TINY, code=2).err
    assert (tmp_path / "out/results.csv").read_text() == "mine"


def test_a_dead_worker_is_replaced(cli, tmp_path):
    assert (
        cli(f"{FAULTY} env.kwargs.fault=die env.kwargs.once='{tmp_path}/died'").rows()[0]["status"]
        == "finished"
    )
    assert (tmp_path / "died").exists()


def test_a_job_that_always_kills_its_worker_fails_alone(cli):
    ran = cli(f"{FAULTY} env.kwargs.fault=die,none hydra.launcher.n_jobs=1 -m", code=1)
    assert [row["status"] for row in ran.rows()] == ["failed", "finished"]
    assert "died" in (ran.folder / "jobs/0/error.log").read_text()


def test_an_environment_that_has_come_to_kill_its_worker_costs_only_the_diagnosis(cli, monkeypatch):
    line = "env=gym env.id=tests.quirks:Bandit agent=q_learning seeds=5 steps=40 episodes=1 env.max_states=0"
    line += " env.kwargs.hint=0,5 env.eval_kwargs.hint=0 -m"
    (cli(line).folder / "diagnoses.json").unlink()
    monkeypatch.setattr("rewardlab.running.problems.in_worker", lambda *_: None)
    assert "could not be judged: the worker process died" in cli(line).err


def test_a_folder_that_cannot_be_made(cli, tmp_path):
    (tmp_path / "file").touch()
    assert "file/out" in cli(TINY, "file/out", code=1).err


@pytest.mark.parametrize("writes", [0, 3, 4, 7, 9, 11])
def test_a_full_disk_loses_nothing(cli, monkeypatch, writes):
    left, sync = iter(range(writes)), os.fsync
    line = TINY.replace("seeds=2", "seeds=4")  # two groups

    def filling(descriptor):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        ran = cli(line, code=1)
    assert "No space left" in ran.err and not list(ran.folder.rglob("*.part"))
    assert cli(line).rows() == cli(line, "unbroken").rows()


def test_an_edited_environment_does_not_pass_for_the_old_one(cli, tmp_path):
    module = tmp_path / "edited.py"
    module.write_text(
        "import gymnasium\nfrom tests.probes import Constant\n"
        "class Mine(Constant): pass\ngymnasium.register('Edited-v0', Mine)\n"
    )
    line = "env=gym env.id=edited:Edited agent=random seeds=1 steps=5"
    cli(line)
    assert "not trained again" in cli(line).err
    module.write_text(module.read_text() + "Mine.reward = 100\n")
    assert "data or code has changed" in cli(line, code=2).err
