import errno
import os
import random
import shlex
import signal
import time

import pytest

from rewardlab.experiments.files import read_arrays

posix = pytest.mark.skipif(os.name != "posix", reason="sends signals")
LONG = "env=pendulum agent=q_tiles seeds=1 steps=15000000 episodes=5 checkpoint_seconds=0"
TINY = "env=pendulum seeds=2 steps=1000 episodes=2"
FAULTY = "env=gym env.id=tests.probes:ProbeFaulty-v0 agent=q_learning seeds=1 steps=20 episodes=1"
FAULTY += " hydra/launcher=joblib"


@posix
def test_ctrl_c_keeps_a_partial_result_and_its_command_resumes(cli, start):
    program = start(LONG)
    program.wait_for("jobs/0/work/*.safetensors")
    assert "in use" in cli(LONG, code=2).err
    time.sleep(0.1)
    program.process.send_signal(signal.SIGINT)
    ran = program.finish(code=130)
    (row,) = ran.rows()
    assert row["status"] == "partial" and 0 < int(row["steps"]) < 15_000_000 and float(row["return_mean"]) < 0
    assert read_arrays(ran.folder / "jobs/0/seed-0.safetensors")[1]["status"] == "partial"

    checkpoint = next(ran.folder.glob("jobs/0/work/*.safetensors"))
    whole = checkpoint.read_bytes()
    checkpoint.write_bytes(whole[:100])
    assert "Delete it" in cli(LONG, code=2).err
    checkpoint.write_bytes(whole)

    command = shlex.split(ran.err.splitlines()[-1])
    assert command[:3] == ["python", "-m", "src.main"]
    assert cli(shlex.join(command[3:])).rows() == cli(LONG, "unbroken").rows()
    assert not checkpoint.exists()


def test_a_grid_killed_at_random_moments_ends_as_an_unbroken_one(cli, start):
    line = "env=pendulum agent.alpha=0.1,0.2,0.3 agent.gamma=0.9,0.99 seeds=3 steps=1500000 episodes=5 -m"
    moments, kept = random.Random(0), {}
    for seeds_done in (1, 5, 10):
        program = start(f"{line} checkpoint_seconds=0")
        program.wait_for("jobs/*/seed-*.safetensors", seeds_done)
        time.sleep(moments.uniform(0, 0.05))
        program.kill()
        kept |= {path: path.stat().st_mtime_ns for path in program.folder.glob("jobs/*/record.json")}
    assert not (program.folder / "results.csv").exists()
    resumed, unbroken = cli(line), cli(line, "unbroken")
    for name in ("results.csv", "curves.csv"):
        assert (resumed.folder / name).read_bytes() == (unbroken.folder / name).read_bytes()
    assert kept and kept == {path: path.stat().st_mtime_ns for path in kept}


def test_a_killed_search_ends_as_an_unbroken_one(cli, start):
    line = "env=pendulum agent.alpha=interval(0,1) trials=12 seeds=2 steps=500000 episodes=5 -m"
    line += " hydra.sweeper.check_seeds=2 hydra.sweeper.n_jobs=1"
    for trials_done in (2, 6):
        program = start(line)
        program.wait_for("jobs/*/record.json", trials_done)
        time.sleep(0.01 * trials_done)
        program.kill()
    trials = cli(line).rows("trials.csv")
    assert len({row["agent.alpha"] for row in trials}) == len(trials) == 12
    assert trials == cli(line, "unbroken").rows("trials.csv")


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


def test_a_folder_that_cannot_be_made(cli, tmp_path):
    (tmp_path / "file").touch()
    assert "file/out" in cli(TINY, "file/out", code=1).err


@pytest.mark.parametrize("writes", [0, 3, 4, 7, 9])
def test_a_full_disk_loses_nothing(cli, monkeypatch, writes):
    left, sync = iter(range(writes)), os.fsync

    def filling(descriptor):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        ran = cli(TINY, code=1)
    assert "No space left" in ran.err and not list(ran.folder.rglob("*.part"))
    assert cli(TINY).rows() == cli(TINY, "unbroken").rows()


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
