"""What a folder remembers of its experiment: enough to refuse another, and no more."""

import re
import shutil
import sys

import gymnasium
import numpy as np
import pytest
from optuna.distributions import FloatDistribution

import rewardlab as rl
from tests.quirks import Bandit, quirk

QUIET = {"wandb": {"mode": "disabled"}, "launcher": rl.this_process}
TINY = "agent=random seeds=1 steps=5 episodes=1"
MODULE = '''"""Mine."""
import gymnasium
from tests.quirks import Bandit

class Mine(Bandit):
    def step(self, action):
        import helper
        return 0, helper.pay() + 1, True, False, {}

gymnasium.register("Mine-v0", Mine, max_episode_steps=5, kwargs={"hint": 0})
'''


def run(env, out):
    return rl.run(
        rl.Job(env=env, agent=rl.QLearning(epsilon=0.5), seeds=1, steps=50, episodes=1), out=out, **QUIET
    )


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("mine", "+ 1,", "+ 2,", "data or code has changed"),
        ("helper", "return 1", "return 22", "data or code has changed"),
        ("mine", '"""Mine."""', '"""Still mine."""\n# A remark.\n', None),
        ("helper", "return 1", "return (1)  # one", None),
    ],
)
def test_edits_count_by_what_they_do(cli, tmp_path, file, old, new, words):
    (tmp_path / "mine.py").write_text(MODULE)
    (tmp_path / "helper.py").write_text("def pay():\n    return 1\n")
    line = f"env=gym env.id=mine:Mine-v0 {TINY}"
    try:
        cli(line)
        (tmp_path / f"{file}.py").write_text((tmp_path / f"{file}.py").read_text().replace(old, new))
        assert (words or "not trained again") in cli(line, code=2 if words else 0).err
    finally:
        del sys.modules["mine"], sys.modules["helper"]


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"kwargs": {"table": np.ones(3)}}, "registered kwargs"),
        ({"max_episode_steps": 9}, "registered limit"),
    ],
)
def test_a_changed_registration_is_named(tmp_path, change, words):
    gymnasium.register("Again-v0", Bandit, max_episode_steps=5)
    run(rl.Gym(id="Again-v0"), tmp_path)
    gymnasium.register("Again-v0", Bandit, **{"max_episode_steps": 5} | change)
    with pytest.raises(rl.InputError, match=words):
        run(rl.Gym(id="Again-v0"), tmp_path)


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize(("old", "new"), [("* PRIZE", "* PRIZE * 2"), ("PRIZE = 1", "PRIZE = 2")])
def test_a_notebooks_class_is_known_by_its_code(tmp_path, old, new):
    cell = (
        "PRIZE = 1\nclass Cell(Bandit):\n def step(self, action): return 0, action * PRIZE, True, False, {}"
    )

    def run_cell(text):
        exec(text, namespace := {"__name__": "__main__", "Bandit": Bandit})
        gymnasium.register("Cell-v0", namespace["Cell"])
        return run(rl.Gym(id="Cell-v0"), tmp_path)

    assert run_cell(cell) == run_cell(f"# a remark\n{cell}")
    with pytest.raises(rl.InputError, match="data or code has changed"):
        run_cell(cell.replace(old, new))


def test_a_function_or_object_as_an_argument_is_known_by_its_content(tmp_path):
    def scaled(factor):
        return lambda x: factor * x

    for name, same, other in [
        ("lambda", (lambda x: x + 1, lambda x: x + 1), lambda x: x + 2),
        ("closure", (scaled(1), scaled(1)), scaled(2)),
        (
            "object",
            (gymnasium.spaces.Box(0, 1, (2000,)),) * 2,
            gymnasium.spaces.Box(0, np.arange(1.0, 2001), dtype=float),
        ),
    ]:
        assert len({run(quirk("Bandit", extra=each), tmp_path / name).id for each in same}) == 1
        with pytest.raises(rl.InputError, match=r"env\.kwargs\.extra"):
            run(quirk("Bandit", extra=other), tmp_path / name)


@pytest.mark.parametrize("more", ["", "agent.alpha=interval(0,1) trials=1 hydra.sweeper.check_seeds=1 -m"])
def test_a_file_that_it_reads_counts_and_one_that_it_writes_does_not(cli, tmp_path, more):
    for name in ("prize", "log"):
        (tmp_path / name).write_text("1")
    line = f"env=gym env.id=tests.quirks:Filed env.kwargs={{prize:prize,log:log}} {more}"
    line += " agent=q_learning seeds=1 steps=5"
    cli(line)
    assert "not trained again" in cli(line).err
    (tmp_path / "prize").write_text("9")
    assert re.search("the file .*prize.* has changed", cli(line, code=2).err)


def test_a_setting_that_is_newer_than_the_folder_counts_as_its_default(cli):
    line = "env=pendulum seeds=1 steps=5 episodes=1"
    manifest = cli(line).folder / "run.json"
    older = manifest.read_text().replace('"tilings": 1, ', "")
    assert older != manifest.read_text()
    manifest.write_text(older)
    assert "agent.tilings is 1, not 2" in cli(f"{line} agent.tilings=2", code=2).err
    assert "not trained again" in cli(line).err


def test_a_moved_project_resumes(cli, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    (tmp_path / "here/items.txt").write_text("2 10\n12 4\n10 5\n")
    monkeypatch.chdir(tmp_path / "here")
    cli(f"env.file=items.txt {TINY} out=run")
    monkeypatch.chdir(shutil.move(tmp_path / "here", tmp_path / "there"))
    assert "not trained again" in cli(f"env.file=items.txt {TINY} out=run").err


def test_an_instance_file_is_read_once_in_a_search(tmp_path):
    (file := tmp_path / "items.txt").write_text("2 10\n12 4\n10 5\n")
    job = rl.Job(
        env=rl.Knapsack(file=file, action_mode="single"), agent=rl.QLearning(), seeds=1, steps=20, episodes=1
    )

    def edit(trial):
        file.write_text(f"2 10\n{100 + trial.number} 4\n10 5\n")

    tuning = rl.Tuning(n_trials=3, check_seeds=1, objective="value_mode", custom_search_space=edit)
    results = rl.tune(job, {"env.burst": FloatDistribution(-9, 0)}, tuning, out=tmp_path / "out", **QUIET)
    assert {row["optimum"] for row in results.rows()} == {22}


@pytest.mark.parametrize("prices", [{1: 7}, {(1, 2): 7}])
def test_a_policy_keeps_the_types_of_its_arguments(cli, tmp_path, prices):
    run(quirk("Priced", prices=prices), tmp_path / "trained")
    assert cli("task=play checkpoint=trained").rows()[0]["return_mean"] == "7"


def test_whole_keys_from_yaml_reach_play(cli, tmp_path):
    (tmp_path / "mine/experiment").mkdir(parents=True)
    (tmp_path / "mine/experiment/priced.yaml").write_text(
        "# @package _global_\nenv: {id: 'tests.quirks:Priced', kwargs: {prices: {1: 7}}}"
    )
    folder = cli("env=gym experiment=priced --config-dir mine agent=q_learning seeds=1 steps=50").folder
    assert cli(f"task=play checkpoint={folder}", "play").rows()[0]["return_mean"] == "7"


def test_play_can_clear_the_arguments(cli):
    folder = cli(
        "env=gym env.id=tests.quirks:Bandit env.kwargs.hint=5 agent=q_learning seeds=1 steps=50"
    ).folder
    assert cli(f"task=play checkpoint={folder}", "same").rows()[0]["return_mean"] == "5"
    assert cli(f"task=play checkpoint={folder} env.kwargs={{}}", "cleared").rows()[0]["return_mean"] == "0"


def test_copies_that_people_leave_in_a_folder_are_ignored(cli):
    ran = cli(f"env=pendulum {TINY}")
    before = ran.rows()
    shutil.copytree(ran.folder / "jobs/0", ran.folder / "jobs/0 copy")
    (ran.folder / "search.json").write_text("mine")
    assert cli("task=report").rows() == cli(f"env=pendulum {TINY}").rows() == before
    assert rl.load_policy(ran.folder).path.parent.name == "0"


def test_a_users_search_json_is_not_overwritten(cli, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/search.json").write_text("mine")
    assert "search.json" in cli("env=pendulum agent.alpha=interval(0,1) -m", code=2).err
    assert (tmp_path / "out/search.json").read_text() == "mine"
