"""direction=minimize: a lower score is better everywhere, and a folder remembers it."""

import json

import gymnasium
import pytest
from optuna.distributions import CategoricalDistribution

import rewardlab as rl

pytestmark = pytest.mark.usefixtures("no_reports")
QUIET = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}}
ERRAND = f"env=gym env.id={__name__}:Errand env.episode_steps=12 score=sum.fare steps=300 episodes=2"
GRID = f"{ERRAND} agent=q_learning,random seeds=4 -m"


class Errand(gymnasium.Env):
    """Each step has a fare of 1, and one action of three gets nearer the end. The least fare is 4."""

    observation_space, action_space = gymnasium.spaces.Discrete(5), gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.stop = 0
        return 0, {}

    def step(self, action):
        self.stop += int(action == 2)
        return self.stop, -1.0, self.stop == 4, False, {"fare": 1.0}


def verdicts(ran):
    return [row["result"] for row in ran.rows("comparisons.csv")]


def reached(ran):
    return [bool(row.get("steps_to_target")) for row in ran.rows()]


@pytest.mark.parametrize("key", ["direction", "hydra.sweeper.direction"])
def test_a_target_is_reached_from_above(cli, key):
    line = f"{ERRAND} agent=q_learning seeds=1 {key}=minimize"
    assert reached(cli(f"{line} target=3", "beyond")) == [False]
    assert reached(cli(f"{line} target=4")) == [True]


@pytest.mark.parametrize("key", ["direction", "hydra.sweeper.direction"])
def test_a_folder_keeps_its_direction(cli, key):
    assert verdicts(cli(f"{GRID} target=3 {key}=minimize")) == ["worse"]
    grown = cli(f"{GRID} target=3".replace("seeds=4", "seeds=5"))
    assert verdicts(grown) == verdicts(cli("task=report")) == ["worse"] and not any(reached(grown))


def test_a_direction_that_was_forgotten_can_be_given_later(cli):
    line = f"{GRID} target=3"
    assert all(reached(cli(line)))
    for ran in (cli("task=report direction=minimize"), cli(f"{line} direction=minimize")):
        assert verdicts(ran) == ["worse"] and not any(reached(ran))
    assert ran.rows() == cli(f"{line} direction=minimize", "fresh").rows()


def test_a_folder_that_gave_only_its_objective_a_direction_is_read_so(cli):
    manifest = cli(f"{GRID} target=3").folder / "run.json"
    content = json.loads(manifest.read_text())
    del content["header"]["score_direction"]
    content["header"]["direction"] = "minimize"
    manifest.write_text(json.dumps(content))
    for line in ("task=report", f"{GRID} target=3"):
        ran = cli(line)
        assert verdicts(ran) == ["worse"] and not any(reached(ran))


def test_folders_are_compared_in_their_direction(cli):
    line = f"{ERRAND} seeds=4"
    cli(f"{line} agent=q_learning direction=minimize", "low")
    cli(f"{line} agent=random", "unsaid")
    cli(f"{line} agent=random direction=maximize", "high")
    assert verdicts(cli("task=compare runs=[low,unsaid]")) == ["worse"]
    assert "low is to minimize" in cli("task=compare runs=[low,high]", code=2).err
    assert verdicts(cli("task=compare runs=[low,high] direction=maximize")) == ["better"]


def test_rounds_judge_in_that_direction(cli):
    assert verdicts(cli(f"{GRID} direction=minimize".replace("seeds=4", "seeds=auto"))) == ["worse"]


@pytest.mark.parametrize(
    ("tuning", "steps"),
    [
        ({}, 300),
        ({"objective": "sum.fare"}, 300),
        ({"objective": "return_mean"}, 300),
        ({"objective": "episode_length", "direction": "maximize"}, 1),
    ],
)
def test_a_search_follows_its_objective_and_resumes_without_being_told_again(tmp_path, tuning, steps):
    env = rl.Gym(id=f"{__name__}:Errand", episode_steps=12, max_states=0)
    job = rl.Job(env=env, agent=rl.QLearning(initial=0), seeds=1, steps=1, episodes=1, score="sum.fare")
    space, sizes = {"steps": CategoricalDistribution([1, 300])}, {"n_trials": 6, "check_seeds": 1}
    rl.tune(job.replace(direction="minimize"), space, rl.Tuning(**sizes, **tuning), out=tmp_path, **QUIET)
    results = rl.tune(job, space, rl.Tuning(**sizes), out=tmp_path, **QUIET)
    assert results.records[results.search.winner].config["steps"] == steps
    assert results.score_direction == "minimize"


def test_the_stock_sweeper_minimises_too(cli):
    line = f"{ERRAND} agent=q_learning seeds=1 trials=6 hydra/sweeper=optuna -m"
    ran = cli(f"{line} direction=minimize env.max_states=0".replace("steps=300", "steps=1,300"))
    scores = [float(row["score"]) for row in ran.rows()]
    assert min(scores) < max(scores)
    assert f"best_value: {min(scores)}" in (ran.folder / "optimization_results.yaml").read_text()


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("direction=minimize hydra.sweeper.direction=maximize", "contradict"),
        ("direction=minimize,maximize", "a whole sweep"),
        ("direction=minimize hydra.sweeper.objective=episode_length", "which way"),
        ("direction=down", "'maximize' or 'minimize'"),
    ],
)
def test_a_direction_in_doubt_is_refused(cli, more, words):
    ran = cli(f"{GRID} {more}", code=2)
    assert words in ran.err and not ran.folder.exists()
