"""task=play: score a saved policy, and show some of its episodes."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from rewardlab.cli.config import job_of
from rewardlab.cli.overrides import Command
from rewardlab.core.errors import InputError, TableRefuted
from rewardlab.core.notes import note, plain
from rewardlab.core.secrets import HIDDEN, hide_in_message, revealed, variables_in
from rewardlab.core.streams import Purpose
from rewardlab.envs.base import Env
from rewardlab.reports.formats.console import print_results
from rewardlab.running.problems import refuse_idle
from rewardlab.store.files import write_atomically
from rewardlab.store.first_release import maybe_from_variables
from rewardlab.store.folder import claim, read_manifest, write_tables
from rewardlab.store.job import Job
from rewardlab.store.job_files import save_record
from rewardlab.store.plans import Plan
from rewardlab.store.policies import SavedPolicy, load_policy
from rewardlab.store.records import JobRecord, SeedResult
from rewardlab.sweeps.options import RunOptions


def play(command: Command, values: dict[str, Any], given: Collection[str], options: RunOptions) -> None:
    if command.checkpoint is None:
        raise InputError(
            "task=play needs checkpoint=: a run's folder, a job's folder, or a seed-N.safetensors file."
        )
    saved = load_policy(command.checkpoint, values["seed"] if "seed" in given else None)
    job = _job(saved, values, given)

    from rewardlab.mdp.dynamics import TabledProblem
    from rewardlab.mdp.tables import finite_if_cheap, remember
    from rewardlab.running import showing
    from rewardlab.running.evaluation import compared_with_python, evaluate, job_references

    problem = job.env.problem()
    refuse_idle(given, [(job, problem)])
    saved.policy(job, problem)  # refuses one that does not fit
    problem = compared_with_python(job, problem, saved.arrays, job.seed)
    plan = Plan("play", [job], {"checkpoint": str(saved.path.absolute())})
    with claim(options.out, plan, command=options.command, experiment=None, axes=[], planned=1) as results:
        for text in [
            f"Playing {saved.path}, trained for {saved.steps:,} steps.",
            *job.env.notes(),
            *problem.notes,
        ]:
            note(text)
        shown = showing.Episodes(job, problem, saved.arrays, job.seed, command.show, Purpose.EVALUATION)
        for line in shown.lines():
            print(plain(line))
        result = SeedResult(job.seed, "partial" if saved.partial else "finished", saved.steps)
        tabled = finite_if_cheap(job, problem) or problem
        if not isinstance(tabled, TabledProblem):
            for text in tabled.notes[len(problem.notes) :]:
                note(text)
        try:
            evaluate(job, tabled, saved.policy(job, problem), result)
            problem = tabled
        except TableRefuted as refuted:
            remember(refuted)
            note(f"The environment's table cannot be trusted: {hide_in_message(refuted.reason)}.")
            evaluate(job, problem, saved.policy(job, problem), result)
        results.records = [
            JobRecord(0, "cell", {}, job.labels(), job.to_config(), [result], *job_references(job, problem))
        ]
        save_record(options.out, results.records[0])
        write_tables(options.out, results)
        print_results(results)
        print(f"Results are in {options.out}")
        if gif := shown.gif("policy"):
            write_atomically(options.out / "episodes.gif", gif)
            print(f"The episodes are in {options.out / 'episodes.gif'}")
    if gif and command.window:
        showing.show_in_window(gif)


def _job(saved: SavedPolicy, values: dict[str, Any], given: Collection[str]) -> Job:
    """The job as it was trained, with the user's overrides."""
    env = values["env"] if "env" in given else _replayed(dict(saved.config["env"]), values["env"], given)
    own = {key: values[key] for key in ("episodes", "greedy", "score", "direction") if key in given}
    seeds = {"seeds": 1, "seed": values["seed"] if "seed" in given else saved.seed}
    agent = saved.config["agent"] | ({"device": "cpu"} if "device" in saved.config["agent"] else {})
    env = env | {"bonus": 0} if "bonus" in given else env
    parts = {"env": env, "agent": agent}
    config = revealed(parts)
    if variables := variables_in(parts, config):
        note(f"As in training, the environment is given {', '.join(variables.values())}.")
    doubtful = dict.fromkeys(maybe_from_variables(saved.config, _command_of(saved)), HIDDEN)
    variables = doubtful | variables
    return job_of(
        values | saved.config | own | seeds | config | {"variables": values["variables"] | variables}
    )


def _command_of(saved: SavedPolicy) -> str:
    """That trained it, if it is still in its folder."""
    folder = saved.path.absolute().parent.parent.parent
    with suppress(InputError):
        return read_manifest(folder)[0].get("command", "")
    return ""


def _replayed(env: dict[str, Any], typed: dict[str, Any], given: Collection[str]) -> dict[str, Any]:
    changes: dict[str, Any] = {
        key.split(".")[1]: typed.get(key.split(".")[1]) for key in given if key.startswith("env.")
    }
    for key, value in changes.items():
        is_merged = isinstance(env.get(key), dict) and f"env.{key}" not in given
        changes[key] = _merged(env[key], value) if is_merged else value
        if isinstance(scoring := env.get(f"eval_{key}"), dict):  # or it would win over the change
            env[f"eval_{key}"] = {name: scoring[name] for name in scoring if is_merged and name not in value}
        elif scoring:
            env[f"eval_{key}"] = None
    return Env.class_of(env).replayed(env, changes)


def _merged(saved: Any, given: Any) -> Any:
    if isinstance(saved, dict) and isinstance(given, dict) and not any(key.startswith("$") for key in saved):
        return saved | {key: _merged(saved.get(key), value) for key, value in given.items()}
    return given
