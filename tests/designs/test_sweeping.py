"""Designs from the command line and from Python, and what reports say of them."""

import shutil
import sys
from pathlib import Path

import pytest

import rewardlab as rl
from rewardlab.diagnosing import judged
from rewardlab.tracking import runs
from tests import ideas

CORRIDOR = "env=gym env.id=tests.ideas:Corridor env.episode_steps=20 agent=q_learning steps=3000 episodes=1"
ONE = f"{CORRIDOR} seeds=1"
QUIET = {"wandb": {"mode": "disabled"}, "launcher": rl.this_process}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def findings(ran):
    return {each.job: (each.finding, each.term) for each in rl.load_results(ran.folder).diagnoses}


def test_a_hackable_term_is_named_with_an_episode_and_a_potential_is_not(cli, tmp_path):
    near = "terms:\n  near: {potential: 'tests.ideas:nearness'}\n"
    both = f"{near}  fuel: {{info: fuel, weight: -0.001}}\n  closer: {{function: 'tests.ideas:closer'}}"
    write(tmp_path, {"mine/bonus/near.yaml": near, "mine/bonus/both.yaml": both})
    ran = cli(f"{CORRIDOR} seeds=5 --config-dir mine bonus=0,near,both,tests.ideas:closer -m")
    scores = {row["bonus"]: row["score"] for row in ran.rows()}
    assert scores == {"0": "1", "near": "1", "both": "0", "tests.ideas:closer": "0"}
    assert findings(ran) == {2: ("reward", "closer"), 3: ("reward", "closer")}
    assert "the reward is at fault: the term closer pays more" in " ".join(ran.out.split())
    episode = ran.rows("jobs/3/exploit.csv")
    assert len(episode) == 20 and {row["score"] for row in episode} == {"0"}
    assert sum(float(row["reward"]) for row in episode) == float(ran.rows()[-1]["term.closer"]) > 5
    assert "Terms of the reward" in ran.out and (ran.folder / "terms.png").exists()
    assert cli("task=report").out.split("The report")[0] == ran.out.split("Results are in")[0]


@pytest.mark.usefixtures("no_reports")
def test_a_reward_set_by_arguments_is_judged_too_and_its_curves_show_the_true_score(cli):
    ran = cli(f"{CORRIDOR} seeds=4 env.kwargs.hint=0,1 env.eval_kwargs.hint=0 -m")
    assert findings(ran) == {1: ("reward", "env")}
    last = ran.rows("curves.csv")[-1]
    assert float(last["score"]) == 0 and float(last["return"]) > 5


@pytest.mark.usefixtures("no_reports")
def test_the_learner_is_at_fault_where_its_reward_prefers_the_better_policy(cli, tmp_path):
    lazy = (
        "# @package _global_\nagent: {alpha: 0}\nbonus: {terms: {near: {potential: 'tests.ideas:nearness'}}}"
    )
    write(tmp_path, {"mine/design/lazy.yaml": lazy})
    ran = cli(f"{CORRIDOR} seeds=8 --config-dir mine design=plain,lazy -m")
    assert [row["design"] for row in ran.rows()] == ["plain"] * 8 + ["lazy"] * 8
    assert findings(ran) == {1: ("learner", None)}


@pytest.mark.usefixtures("no_reports")
def test_two_seeds_are_no_evidence(cli):
    ran = cli(f"{CORRIDOR} seeds=2 bonus=0,tests.ideas:closer -m")
    assert [row["score"] for row in ran.rows()] == ["1", "1", "0", "0"] and "fault" not in ran.out


@pytest.mark.parametrize(
    ("score", "reward", "discounted", "finding"),
    [
        (1, -1, -1, "reward"),
        (1, 1, 1, "learner"),
        (1, -1, 1, "learner"),
        (1, 1, -1, "discount"),
        (1, 0, 0, "unknown"),
        (0, -1, -1, "unknown"),
    ],
)
def test_the_judgement(score, reward, discounted, finding):
    own = [dict.fromkeys(("score", "reward", "discounted"), noise) for noise in (0, 0.1, 0.2, 0.3)]
    better = [
        {
            "score": seed["score"] + score,
            "reward": seed["reward"] + reward,
            "discounted": seed["discounted"] + discounted,
        }
        for seed in own
    ]
    assert judged(own, better, 0.05) == finding


@pytest.mark.usefixtures("no_reports")
def test_a_weight_is_swept_and_searched_on_the_score(cli):
    line = f"{ONE} bonus=tests.ideas:closer -m bonus.terms.closer.weight="
    assert [row["score"] for row in cli(f"{line}0.001,1").rows()] == ["1", "0"]
    options = "trials=6 hydra.sweeper.check_seeds=1 hydra.sweeper.sound_only=false"
    ran = cli(f"{line}tag(log,interval(1e-4,10)) {options}", "search")
    results = rl.load_results(ran.folder)
    assert results.search.objective == "score" and results.records[results.search.winner].metric("score") == [
        1
    ]
    assert {row["value"] for row in ran.rows("trials.csv")} >= {"0", "1"}


@pytest.mark.usefixtures("no_reports")
def test_the_steps_to_a_target_count_the_environments_own(cli):
    ran = cli(f"{ONE} target=1 env.wrappers=[],[tests.ideas:twice] -m")
    for row, least in zip(ran.rows(), (1, 1.5), strict=True):
        first = next(
            int(p["steps"]) for p in ran.rows("curves.csv") if p["job"] == row["job"] and p["score"] == "1"
        )
        assert least * first <= int(row["steps_to_target"]) <= (2 * least - 1) * first
    assert "steps to 1" in ran.out and "not reached (0/1)" in cli(f"{ONE} target=2", "never").out


@pytest.mark.usefixtures("no_reports")
def test_wandb_gets_the_score_and_the_terms(cli):
    results = rl.load_results(cli(f"{ONE} bonus=tests.ideas:closer score=sum.fuel").folder)
    run = runs.of_job(results.records[0], results)
    assert run["summary"]["eval/score"] == run["history"][-1]["train/score"] == 40
    assert run["history"][-1]["train/term.closer"] > 5


@pytest.mark.usefixtures("no_reports")
def test_plain_functions_from_a_notebook(tmp_path):
    def hint(step):
        return float(step.action)

    job = rl.Job(
        env=ideas.corridor(), agent=rl.QLearning(epsilon=0.5, initial=0), seeds=1, steps=3000, episodes=1
    )
    results = rl.sweep(job, {"bonus": [0, hint]}, out=tmp_path / "a", wandb={"mode": "disabled"})
    assert [(row["bonus"], row["score"]) for row in results.rows()] == [(0, 1), ("hint", 0)]
    assert rl.load_policy(tmp_path / "a/jobs/1").policy()(ideas.np.array([[4.0]]), None).item() == 0

    near = rl.Bonus(terms={"near": rl.Term(potential=lambda observation: observation[0])})
    designs = {"plain": {}, "near": {"bonus": near}, "repeat": {"env.wrappers": [ideas.twice]}}
    results = rl.sweep(job.replace(score=lambda step: -1), {"design": designs}, out=tmp_path / "b", **QUIET)
    assert [(row["design"], row["score"]) for row in results.rows()] == [(name, -5) for name in designs]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("bonus=tests.ideas:absent", "The term absent, tests.ideas:absent, cannot be loaded"),
        ("bonus=no_such_module:idea", "No module named 'no_such_module'"),
        ("bonus=tests.ideas:two_arguments", "The term two_arguments must take one argument, the step"),
        ("bonus=tests.ideas:raising", "The term raising raises AttributeError"),
        ("bonus=tests.ideas:nearness", "The term nearness raises TypeError"),
        ("bonus=tests.ideas:forgetful", "The term forgetful gives None"),
        ("bonus=tests.ideas:infinite", "The term infinite gives inf"),
        ("bonus.terms.near.potential=tests.ideas:closer", "The term near raises"),
        ("bonus.terms.cost.info=feul", "The term cost reads info['feul']"),
        ("bonus.terms.cost.info=word", "The term cost gives 'x'"),
        ("bonus=tests.ideas:closer bonus.terms.closr.weight=2", "bonus.terms.closr needs one of"),
        ("bonus=tests.ideas:closer bonus.terms.closer.wait=2", "bonus.terms.closer.wait is not an option"),
        ("score=sum.feul", "The score reads info['feul']"),
        ("score=fuel", "sum.KEY"),
        ("score=tests.ideas:forgetful", "The score gives None"),
        ("env.wrappers=[tests.ideas:Absent]", "tests.ideas:Absent, cannot be loaded"),
        ("env.wrappers=[gymnasium.wrappers:TimeLimit]", "The wrapper TimeLimit fails"),
        ("env.wrappers=[gymnasium.wrappers:NormalizeObservation]", "afresh"),
    ],
)
def test_a_bad_term_is_refused_by_name_before_training(cli, line, words):
    ran = cli(f"{ONE} {line}", code=2)
    assert words in ran.err and ran.err.count("\n") == 1 and not ran.folder.exists()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("bonus=mine:closer", "term closer"),
        ("env.wrappers=[mine:Generous]", "wrapper Generous"),
        ("score=mine:closer", "the score"),
    ],
)
@pytest.mark.usefixtures("no_reports")
def test_a_change_to_its_code_is_noticed_on_resume_and_its_policy_plays(cli, tmp_path, line, words):
    shutil.copy(ideas.__file__, tmp_path / "mine.py")
    try:
        ran = cli(f"{ONE} {line}")
        assert "not trained again" in cli(f"{ONE} {line}").err
        assert cli(f"task=play checkpoint={ran.folder}", "play").rows() == ran.rows()
        (tmp_path / "mine.py").write_text((tmp_path / "mine.py").read_text().replace("+ 3", "+ 4"))
        assert f"{words} has changed" in cli(f"{ONE} {line}", code=2).err
    finally:
        del sys.modules["mine"]


@pytest.mark.usefixtures("no_reports")
def test_the_mountain_car_example(cli, tmp_path):
    example = Path(__file__).parents[2] / "examples/mountain_car"
    shutil.copytree(example, tmp_path, dirs_exist_ok=True)
    lines = [
        line for line in (example / "README.md").read_text().splitlines() if line.startswith("rewardlab ")
    ]
    tiny = "seeds=1 steps=400 episodes=1"
    tables = [cli(f"{line.removeprefix('rewardlab ')} {tiny}", str(k)).rows() for k, line in enumerate(lines)]
    assert [row["bonus"] for row in tables[0]] == ["0", "hints:energy", "hints:speed"]
    assert [row["design"] for row in tables[1]] == ["plain", "shaped", "repeat4"]
    assert all(row["score"] == row["return_mean"] for rows in tables for row in rows)
