"""The replay buffer, its checkpoints, and the stack that fits in memory."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import rewardlab as rl
from rewardlab.agents.replay.buffer import ReplayBuffer, Steps
from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED
from rewardlab.running.attempt import Attempt
from rewardlab.store import checkpoints
from rewardlab.store.files import read_arrays

pytestmark = pytest.mark.usefixtures("no_reports")
SIZES = {"hidden": (8,), "batch_steps": 40, "gradient_steps": 2, "minibatch": 16}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("rewardlab.agents.replay.buffer.BLOCK_BYTES", 2000)


def numbered(start, stop, ended=RUNNING):
    """Of one seed and two copies. Step t of the first copy sees t and earns t; the second copy sees −t."""
    numbers = np.arange(start, stop, dtype=float)[None, :, None] * [1, -1]
    endings = np.broadcast_to(np.array(ended, np.int8).reshape(1, -1, 1), numbers.shape)
    return Steps(numbers[..., None], numbers[..., None] + 0.5, 10 * numbers[..., None], numbers, endings)


def test_n_step_transitions_by_hand():
    buffer = ReplayBuffer(numbered(0, 1), size=100)
    buffer.add(numbered(1, 11, [0, 0, 0, TERMINATED, 0, TRUNCATED, 0, 0, 0, 0]))
    sample = buffer.sample(0, np.random.default_rng(0), 1000, n=3, gamma=0.5)
    assert (sample.actions == 10 * sample.observations).all()
    rows = zip(sample.next_observations[:, 0], sample.returns, sample.discounts, strict=True)
    found = dict(zip(sample.observations[:, 0], rows, strict=True))
    assert [found[step] for step in (1, 2, 3, 4, 5, 6, 9, 10, -1)] == [
        (3.5, 1 + 2 / 2 + 3 / 4, 1 / 8),
        (4.5, 2 + 3 / 2 + 4 / 4, 0),  # nothing follows a termination
        (4.5, 3 + 4 / 2, 0),
        (4.5, 4, 0),
        (6.5, 5 + 6 / 2, 1 / 4),  # a truncation stops the sum, but not the bootstrap
        (6.5, 6, 1 / 2),
        (10.5, 9 + 10 / 2, 1 / 4),  # and so does the latest step
        (10.5, 10, 1 / 2),
        (-2.5, -1 - 2 / 2 - 3 / 4, 1 / 8),
    ]


@pytest.mark.parametrize("at_once", [1, 7, 500])
def test_it_samples_its_latest_steps_evenly_and_restores_them(at_once, small_blocks):
    buffer, restored = (ReplayBuffer(numbered(0, 1), size=50) for _ in range(2))
    for start in range(1, 1001, at_once):
        buffer.add(numbered(start, min(start + at_once, 1001)))
    restored.restore(buffer.state())
    sample, again = (each.sample(0, np.random.default_rng(0), 50_000, 2, 1) for each in (buffer, restored))
    np.testing.assert_equal(sample, again)
    first, counts = np.abs(sample.observations[:, 0]), Counter(sample.observations[:, 0])
    assert set(first) == set(range(951, 1001)) and len(counts) == 100
    assert 400 < min(counts.values()) <= max(counts.values()) < 600
    assert (np.abs(sample.returns) == np.where(first < 1000, 2 * first + 1, first)).all()


def run(job, out):
    options = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}, "checkpoint_seconds": 0}
    return rl.run(job, out=out, **options)


@pytest.mark.parametrize("kind", [rl.DQN, rl.SAC])
def test_checkpoints_write_each_step_once_and_resume_exactly(kind, small_blocks, tmp_path, monkeypatch):
    job = rl.Job(env=rl.Pendulum(), agent=kind(**SIZES, buffer_size=400), seeds=1, steps=1600, episodes=2)
    unbroken, written = run(job, tmp_path / "unbroken"), Counter()
    write, checkpoint = checkpoints.write_arrays, Attempt._checkpoint

    def counted(path, arrays, header):
        written.update(name for name in arrays if name.endswith(".rewards") and name.startswith("sealed"))
        assert arrays.get("buffer.rewards", np.zeros(0)).size < 60
        write(path, arrays, header)

    def stopping(self):
        checkpoint(self)
        if len(written) > 15:
            self.context.stop.set()

    monkeypatch.setattr("rewardlab.store.checkpoints.write_arrays", counted)
    monkeypatch.setattr(
        "rewardlab.running.training.Training.advance",
        lambda self, until, seconds, advance=rl.running.training.Training.advance: advance(
            self, min(until, self.learner.steps + 40), 1e9
        ),
    )
    with monkeypatch.context() as patch:
        patch.setattr(Attempt, "_checkpoint", stopping)
        assert not run(job, tmp_path / "out").complete
    work = tmp_path / "out/jobs/0/work"
    blocks = sorted(work.glob("*.blocks/*"))
    assert 5 < len(blocks) == len(read_arrays(work / "seeds-0-0.safetensors")[1]["blocks"]) < 10

    blocks[0].rename(tmp_path / "aside")
    with pytest.raises(rl.InputError, match="which is missing"):
        run(job, tmp_path / "out")
    (tmp_path / "aside").rename(blocks[0])

    assert run(job, tmp_path / "out").records[0].seeds == unbroken.records[0].seeds
    assert set(written.values()) == {1} and len(written) > 25 and not work.exists()


def with_memory(monkeypatch, total):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=total))
    monkeypatch.setattr("psutil.cpu_count", lambda: 2)


def test_the_stack_follows_the_memory(monkeypatch):
    job, problem = rl.Job(env=rl.CartPole(), agent=rl.DQN(), seeds=16, steps=10**7), rl.CartPole().problem()
    needed = job.agent.bytes_per_seed(problem, job.budget)
    held = sum(array.nbytes for array in job.agent.learner(problem, [0], job.budget).buffer.ring)
    assert needed == pytest.approx(held, rel=0.1)
    for seeds_that_fit, stack in ((100, 8), (16.1, 4), (8.1, 2), (2.1, 1)):
        with_memory(monkeypatch, seeds_that_fit * needed)
        assert {len(group) for group in job.seed_groups(problem=problem)} == {stack}
    with pytest.raises(rl.InputError, match=r"one seed would take .* agent\.buffer_size"):
        job.changed({"agent.buffer_size": 10**7}).check(problem)


def test_a_run_trains_in_the_groups_that_fit(monkeypatch, tmp_path):
    job = rl.Job(env=rl.CartPole(), agent=rl.DQN(**SIZES), seeds=3, steps=80, episodes=1)
    groups, learner = [], rl.DQN.learner
    monkeypatch.setattr(rl.DQN, "learner", lambda *args: groups.append(args[2]) or learner(*args))
    with_memory(monkeypatch, 5 * job.agent.bytes_per_seed(job.env.problem(), 80))
    assert run(job, tmp_path).complete and groups == [[0], [1], [2]]
