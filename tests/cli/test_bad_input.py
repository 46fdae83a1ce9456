import pytest


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("env=pendulum bonus=2", ["bonus", "env=knapsack"]),
        ("env=cartpole state_range.high=2", ["state_range", "no effect"]),
        ("env=knapsack,pendulum bonus=1 -m", ["bonus", "pendulum"]),
        ("env=nope", ["env=nope", "knapsack, "]),
        ("env=Taxi-v3", ["env=gym env.id="]),
        ("bonus=hints.closer", ["bonus=hints:closer"]),
        ("audit", ["task=audit"]),
        ("bonus=7", ["bonus=7", "0, 1, 2, 3, small"]),
        ("nope=1", ["nope", "seeds"]),
        ("agent.nope=1", ["agent.nope", "epochs"]),
        ("agent.lr=-1", ["agent.lr=-1", "greater than 0"]),
        ("agent.lr=0.1,nan -m", ["agent.lr=nan", "finite"]),
        ("agent.epochs=true", ["agent.epochs", "true/false"]),
        ("agent.copies=7", ["agent.batch_steps", "multiple"]),
        ("agent.action_levels=3", ["agent.action_levels", "no effect"]),
        ("env.shaping=true", ["env.shaping", "pick"]),
        ("env.action_mode=nope", ["env.action_mode", "'single', 'all' or 'pick'"]),
        ("seeds=0", ["seeds=0", "1"]),
        ("seeds=1000000000", ["seeds=", "10000"]),
        ("agent.hidden=[1000000,1000000]", ["GB", "agent.hidden"]),
        ("agent=q_learning env.action_mode=all agent.actions=50", ["agent.actions", "20,000"]),
        ("bonus=1,2", ["bonus=1,2", "-m"]),
        ("seed=1,2 -m", ["seed", "seeds=N"]),
        ("trials=5", ["trials", "-m"]),
        ("bonus=1,2 trials=5 -m", ["trials", "grid"]),
        ("env=pendulum agent.split_num=interval(4,9) -m", ["int(interval(4,9))"]),
        ("env=pendulum agent.alpha=interval(0,2) -m", ["agent.alpha=2", "less than or equal to 1"]),
        ("env=gym", ["env.id"]),
        ("env=gym env.id=Nope-v0", ["env.id=Nope-v0"]),
        ("env=gym env.id=tests/mdp/worlds.py:Shop", ["env.id=tests.mdp.worlds:Shop"]),
        ("env=gym env.id=tests.mdp.worlds.Shop", ["env.id=tests.mdp.worlds:Shop"]),
        ("env=gym env.id=tests.mdp.worlds:Store", ["tests.mdp.worlds:Shop"]),
        ("env=gym env.id=tests.mdp:Shop", ["a submodule may"]),
        ("env=gym env.id=Taxi-v3 bonus=tests.mdp.worlds.py:closer", ["Write tests.mdp.worlds:closer"]),
        ("env=gym env.id=Taxi-v3 bonus=tests.mdp.worlds:misspelt", ["'obs'", "observation, action"]),
        ("env=gym env.id=Taxi-v3 env.is_rainy=1", ["env.kwargs.is_rainy"]),
        ("env=gym env.id=CartPole-v1 env.kwargs.nope=1", ["env.kwargs", "nope"]),
        ("env=gym env.id=CartPole-v1 agent=q_learning", ["dimension 1", "agent.bounds"]),
        ("env.file=missing.csv", ["missing.csv"]),
        ("agent._target_=os.system", ["os.system", "not a subclass"]),
        ("env=pendulum device=cuda", ["device=cuda", "ppo"]),
        ("task=play", ["checkpoint="]),
        ("task=report", ["run.json"]),
        ("task=audit env=pendulum", ["task=audit", "knapsack"]),
        ("task=audit seeds=3", ["seeds", "task=audit"]),
        ("checkpoint=x", ["checkpoint", "task=train"]),
        ("~seeds", ["seeds", "removed"]),
        ("out=", ["out=", "empty"]),
        ("task=audit agent.lr=0.5", ["agent.lr", "agent.gamma"]),
        ("hydra/launcher=joblib hydra.launcher.backend=threading", ["hydra.launcher.backend", "n_jobs"]),
        ("bonus=1,2 hydra.sweeper.objective=nope -m", ["objective=nope", "value_mode"]),
        (
            "env=gym env.id=tests.probes:ProbeFaulty-v0 env.eval_kwargs.fault=raise",
            ["env.eval_kwargs", "broke"],
        ),
        ("wandb.mode=nope", ["wandb.mode", "offline"]),
        ("agent.hidden=[1,", ["agent.hidden=[1,", "key=value"]),
    ],
)
def test_one_message_names_the_key_before_anything_is_written(cli, line, words):
    ran = cli(line, code=2)
    assert ran.err.startswith("Error: ") and ran.err.count("\n") == 1
    assert all(word in ran.err for word in words), ran.err
    assert not ran.folder.exists()


def test_cuda_without_a_gpu(cli, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert "device=cpu" in cli("device=cuda", code=2).err


def test_a_users_file_that_hydra_would_ignore_is_refused(cli, tmp_path):
    (tmp_path / "mine/agent").mkdir(parents=True)
    (tmp_path / "mine/agent/ppo.yaml").write_text("lr: 1")
    assert "Rename it" in cli("agent=ppo --config-dir mine", code=2).err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("seeds: 1", "@package _global_"),
        ("# @package _global_\nseeds: [1", "line"),
        ("# @package _global_\nbonus: 2", "override /bonus"),
        ("# @package _global_\ndefaults:\n  - override /bonus: 2", "in quotes"),
        ("# @package _global_\nhydra: {sweep: {dir: x}}", "Set out"),
    ],
)
def test_slips_in_an_experiment_file(cli, tmp_path, text, words):
    (tmp_path / "mine/experiment").mkdir(parents=True)
    (tmp_path / "mine/experiment/mine.yaml").write_text(text)
    assert words in cli("experiment=mine --config-dir mine", code=2).err
