"""What an upgrade of Gymnasium can do to an id, as when Taxi-v3 gave way to Taxi-v4."""

import json

import gymnasium
import pytest
from gymnasium.envs.registration import EnvSpec

import rewardlab as rl
from rewardlab.mdp import table_cache

LINE = "env=gym agent=random steps=20 episodes=1 env.max_states=0"

pytestmark = pytest.mark.usefixtures("no_reports")


@pytest.fixture
def release(monkeypatch):
    """Registers one version of Pond, in place of the one before."""

    def register(version):
        monkeypatch.delitem(gymnasium.registry, f"Pond-v{version - 1}", raising=False)
        spec = EnvSpec(f"Pond-v{version}", "gymnasium.envs.toy_text:FrozenLakeEnv", max_episode_steps=10)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)

    return register


def test_an_id_that_is_gone_is_refused_with_its_successor_and_its_folder_still_reports(cli, release):
    release(3)
    cli(f"{LINE} env.id=Pond-v3 seeds=1")
    release(4)
    assert len(cli("task=report").rows()) == 1
    refusal = cli("task=play checkpoint=out show=0", "played", code=2).err
    assert "Pond-v4" in refusal and gymnasium.__version__ in refusal and "MODULE" not in refusal
    cli("task=play checkpoint=out show=0 env.id=Pond-v4", "played")


def test_an_id_without_a_version_does_not_mix_two(cli, release):
    release(3)
    cli(f"{LINE} env.id=Pond seeds=4", "old")
    cli(f"{LINE} env.id=Pond seeds=4", "twin")
    release(4)
    assert "version has changed" in cli(f"{LINE} env.id=Pond seeds=5", "old", code=2).err
    cli(f"{LINE} env.id=Pond seeds=4", "new")
    compared = cli("task=compare runs=[old,twin,new]").rows("comparisons.csv")
    assert [row["run"] for row in compared] == ["twin"]


def test_a_folder_that_did_not_record_the_version_still_grows(cli, release):
    release(3)
    path = cli(f"{LINE} env.id=Pond seeds=1").folder / "run.json"
    manifest = json.loads(path.read_text())
    del manifest["plan"]["cells"][0]["digests"]["the environment's version"]
    path.write_text(json.dumps(manifest))
    assert len(cli(f"{LINE} env.id=Pond seeds=2").rows()) == 2


def test_a_table_is_not_taken_from_another_release(monkeypatch, tmp_path):
    monkeypatch.setattr(table_cache, "folder", lambda: tmp_path)
    for version in ("1.2.2", "1.2.2", "1.4.0"):
        monkeypatch.setattr(gymnasium, "__version__", version)
        rl.audit(rl.Gym(id="FrozenLake-v1"))
    assert len(list(tmp_path.iterdir())) == 2
