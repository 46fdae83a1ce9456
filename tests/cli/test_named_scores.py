"""Under a named score, cells with other `env.kwargs` are ranked only if replays show the same task."""

import json

import gymnasium
import pytest

pytestmark = pytest.mark.usefixtures("no_reports")
LINE = f"env=gym env.id={__name__}:Tightrope env.max_states=0 agent=q_learning steps=3000 episodes=1 seeds=3"
NAMED = f"{LINE} score=sum.metres"


class Tightrope(gymnasium.Env):
    """Action 1 goes a metre on, and the others fall off. Random actions never get far."""

    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(4)

    def __init__(self, length=30, pay=1.0, stride=1):
        self.length, self.pay, self.stride = int(length), pay, stride

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        goes_on = bool(action == 1)
        info = {"metres": self.stride * goes_on}
        return 0, self.pay * goes_on, not goes_on, self.steps == self.length, info


def verdicts(ran):
    return [row["result"] for row in ran.rows("comparisons.csv")]


def test_rewards_that_are_set_by_an_argument_are_ranked(cli):
    assert verdicts(cli(f"{NAMED} env.kwargs.pay=1,-1 -m")) == verdicts(cli("task=report")) == ["worse"]
    assert verdicts(cli(f"{NAMED} env.kwargs.pay=1,-1 -m".replace("seeds=3", "seeds=auto"), "auto")) == [
        "worse"
    ]
    for pay in (1, -1):
        cli(f"{NAMED} env.kwargs.pay={pay}", f"pay{pay}")
    assert verdicts(cli("task=compare runs=[pay1,pay-1]", "compared")) == ["worse"]


def test_a_folder_without_replays_gets_them_for_its_report(cli):
    manifest = cli(f"{NAMED} env.kwargs.pay=1,-1 -m").folder / "run.json"
    content = json.loads(manifest.read_text())
    del content["header"]["replays"]
    manifest.write_text(json.dumps(content))
    assert verdicts(cli("task=report")) == ["worse"]


@pytest.mark.parametrize(("key", "values"), [("length", (30, 40)), ("stride", (1, 2))])
def test_other_tasks_are_not(cli, key, values):
    ran = cli(f"{NAMED} env.kwargs.{key}={values[0]},{values[1]} -m")
    assert len({row["score"] for row in ran.rows()}) == 2
    assert not verdicts(ran) and f"env.eval_kwargs.{key}" in ran.out
    for name, value in zip("ab", values, strict=True):
        cli(f"{NAMED} env.kwargs.{key}={value}", name)
    assert not verdicts(cli("task=compare runs=[a,b]", "compared"))


def test_rewards_are_ranked_within_each_task(cli):
    ran = cli(f"{NAMED} env.kwargs.length=30,40 env.kwargs.pay=1,-1 -m".replace("seeds=3", "seeds=4"))
    assert [(row["job"], row["difference"]) for row in ran.rows("comparisons.csv")] == [
        ("1", "-30"),
        ("3", "-40"),
    ]


def test_a_named_score_says_nothing_of_another_objective(cli):
    assert not verdicts(cli(f"{NAMED} env.kwargs.pay=1,2 hydra.sweeper.objective=return_mean -m"))


def test_a_search_takes_rewards_and_refuses_tasks(cli):
    line = f"{NAMED} trials=1 hydra.sweeper.check_seeds=3 -m"
    assert verdicts(cli(f"{line} env.kwargs.pay=interval(-2,-1)")) == ["worse"]
    assert "env.eval_kwargs.stride" in cli(f"{line} env.kwargs.stride=interval(1,2)", "other", code=2).err


@pytest.mark.parametrize("line", [LINE, NAMED])
def test_two_values_of_a_variable_are_not_ranked(cli, monkeypatch, line):
    for name, length in (("a", "30"), ("b", "30"), ("c", "40")):
        monkeypatch.setenv("ROPE", length)
        cli(line + " env.kwargs.length=${oc.env:ROPE}", name)
    assert verdicts(cli("task=compare runs=[a,b]")) == ["undecided"]
    ran = cli("task=compare runs=[a,c]")
    assert not verdicts(ran) and "${oc.env:ROPE} differs" in " ".join(ran.out.split())
