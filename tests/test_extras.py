"""Without Ray and torch. They are hidden here, and truly absent where scripts/check_wheel.py runs this."""

import json
import re
import shutil
import tomllib
from importlib import metadata, util
from pathlib import Path
from typing import get_args

import pytest
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins

import rewardlab as rl
from rewardlab.core.extras import Extra
from tests.store.stored import command_of, holds, rows

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests/store"
TINY = "env=cartpole seeds=1 steps=200 episodes=1"

pytestmark = pytest.mark.usefixtures("no_reports")


@pytest.fixture
def hide(monkeypatch):
    version = metadata.version

    def hiding(*packages):
        def version_unless_hidden(name):
            if name in packages:
                raise metadata.PackageNotFoundError(name)
            return version(name)

        monkeypatch.setattr(metadata, "version", version_unless_hidden)
        monkeypatch.setattr(
            "rewardlab.core.extras.find_spec", lambda name: None if name in packages else util.find_spec(name)
        )

    return hiding


@pytest.fixture
def core(hide, monkeypatch):
    hide("ray", "torch")
    Plugins.instance()  # has each launcher store its config
    for launcher in ("ray.yaml", "ray_aws.yaml"):
        monkeypatch.delitem(ConfigStore.instance().repo["hydra"]["launcher"], launcher, raising=False)


def test_each_extra_is_declared_and_the_core_has_none_of_its_packages():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert {*get_args(Extra)} <= project["optional-dependencies"].keys()
    assert not [each for each in project["dependencies"] if re.search(r"\b(ray|torch)\b", each)]


@pytest.mark.parametrize(
    ("line", "extra"),
    [
        ("agent=rllib_ppo", "rllib"),
        ("agent=ppo,rllib_ppo -m", "rllib"),
        ("agent=rllib_ppo 'agent.config.lr=interval(0.001,0.01)' trials=2 -m", "rllib"),
        ("device=cuda", "torch"),
        ("hydra/sweeper/sampler=gp 'agent.lr=interval(0.001,0.01)' trials=2 -m", "torch"),
        (
            "hydra/sweeper=optuna hydra/sweeper/sampler=gp 'agent.lr=interval(0.001,0.01)' trials=2 -m",
            "torch",
        ),
        ("hydra/launcher=ray", "ray"),
        ("hydra/launcher=ray agent.lr=0.1,0.2 -m", "ray"),
        ("hydra/launcher=ray hydra/sweeper=basic agent.lr=0.1,0.2 -m", "ray"),
    ],
)
def test_a_feature_is_refused_with_the_command_that_installs_it(core, cli, line, extra):
    ran = cli(f"{TINY} {line}", code=2)
    assert ran.err.endswith(f'pip install ".[{extra}]"\n')
    assert not ran.folder.exists()


def test_ray_and_torch_alone_are_not_enough_for_rllib(hide, cli):
    hide("tree")
    assert ".[rllib]" in cli(f"{TINY} agent=rllib_ppo", code=2).err


def test_from_python_too(core):
    with pytest.raises(rl.InputError, match=re.escape(".[ray]")):
        rl.ray_cluster()
    with pytest.raises(rl.InputError, match=re.escape(".[rllib]")):
        rl.RLlibPPO().learner(rl.CartPole().problem(), [0], 100)
    saved = rl.load_policy(STORED / "format_2/rllib_ppo")
    with pytest.raises(rl.InputError, match=r"^A policy of agent=rllib_ppo .*\[rllib\]"):
        saved.predict([0.0] * 4)


@pytest.mark.parametrize("release", ["format_1", "format_2"])
def test_a_folder_of_rllib_reports_and_compares_but_does_not_play_or_grow(core, cli, tmp_path, release):
    stored = STORED / release / "rllib_ppo"
    for name in ("one", "two"):
        shutil.copytree(stored, tmp_path / name)
    assert holds(cli("task=report", "one").rows(), rows(stored / "results.csv"))
    assert len(cli("task=compare runs=[one,two]").rows("comparisons.csv")) == 1
    assert ".[rllib]" in cli("task=play checkpoint=one", "played", code=2).err
    assert ".[rllib]" in cli(command_of(stored).replace("out=rllib_ppo", "seeds=2"), "one", code=2).err
    assert holds(rows(tmp_path / "one/results.csv"), rows(stored / "results.csv"))


def test_a_policy_from_a_gpu_plays_in_the_core(core, cli):
    trained = cli(TINY)
    saved = rl.load_policy(trained.folder)
    saved.config["agent"]["device"] = "cuda"
    saved.save()
    played = cli(f"task=play checkpoint={trained.folder} show=0", "played")
    assert played.rows()[0]["score"] == trained.rows()[0]["score"]


def test_an_audit_takes_only_the_discount_of_rllib(core, cli):
    ran = cli("task=audit env=gym env.id=FrozenLake-v1 agent=rllib_ppo")
    assert [row["finding"] for row in ran.rows("audit.csv")] == ["sound"]


def test_a_run_records_the_versions_that_are_installed_and_compares_with_one_that_had_more(core, cli):
    first, second = (cli(TINY, name).folder for name in ("first", "second"))
    versions = rl.load_results(first).versions
    assert "gymnasium" in versions and not {"ray", "torch"} & versions.keys()
    manifest = json.loads((second / "run.json").read_text())
    manifest["header"]["versions"] |= {"torch": "2.13.0", "numpy": "2.0.0"}
    (second / "run.json").write_text(json.dumps(manifest))
    said = " ".join(cli("task=compare runs=[first,second]").out.split())
    assert f"different versions: numpy {versions['numpy']} / 2.0.0." in said and "torch" not in said


@pytest.mark.slow
def test_compare_says_so_if_it_would_have_to_replay_a_policy_of_rllib(cli, hide):
    line = command_of(STORED / "format_2/rllib_ppo").replace(" out=rllib_ppo", "")
    line = line.replace("env=cartpole", "env=gym env.id=CartPole-v1 score=return")
    for choice in ("true", "false"):
        cli(f"{line} env.kwargs.sutton_barto_reward={choice}", choice)
    hide("ray", "torch")
    ran = cli("task=compare runs=[true,false]")
    assert len(ran.rows()) == 2 and ran.err.count(".[rllib]") == 1
