"""task=play: score a saved policy, and show some of its episodes."""

from collections.abc import Collection
from typing import Any

from rewardlab import lab
from rewardlab.config import Command, job_of, refuse_idle
from rewardlab.envs.knapsack.settings import Knapsack, RandomKnapsack
from rewardlab.errors import InputError
from rewardlab.experiments.folder import claim, save_record, write_tables
from rewardlab.experiments.job import Job
from rewardlab.experiments.notes import harmless, note
from rewardlab.experiments.options import Options
from rewardlab.experiments.policies import SavedPolicy, load_policy
from rewardlab.experiments.records import JobRecord, SeedResult


def play(command: Command, values: dict[str, Any], given: Collection[str], options: Options) -> None:
    if command.checkpoint is None:
        raise InputError(
            "task=play needs checkpoint=: a run's folder, a job's folder, or a seed-N.safetensors file."
        )
    saved = load_policy(command.checkpoint, values["seed"] if "seed" in given else None)
    job = _job(saved, values, given)
    refuse_idle(given, [job])

    from rewardlab.experiments import scoring, showing
    from rewardlab.reports.console import print_results

    problem = job.checked_problem()
    policy = saved.policy(job, problem)
    plan = {"kind": "play", "checkpoint": str(saved.path.absolute()), **lab.plan_of([job])}
    with claim(
        options.out, plan, kind="play", command=options.command, experiment=None, axes=[], planned=1
    ) as results:
        for text in [f"Playing {saved.path}, trained for {saved.steps:,} steps.", *job.env.notes()]:
            note(text)
        frames: list[Any] = []
        for line in showing.show_episodes(
            problem, policy, job.seed, command.show, job.scored_greedily, frames
        ):
            print(harmless(line))
        result = SeedResult(job.seed, "partial" if saved.partial else "finished", saved.steps)
        scoring.score(job, problem, saved.policy(job, problem), result, None)
        results.records = [
            JobRecord(0, "cell", {}, job.labels(), job.to_config(), [result], *scoring.references(job))
        ]
        save_record(options.out, results.records[0])
        write_tables(options.out, results)
        print_results(results)
        print(f"Results are in {options.out}")
        if frames:
            showing.write_gif(options.out / "episodes.gif", frames)
            print(f"The episodes are in {options.out / 'episodes.gif'}")
    if frames and command.window:
        showing.show_in_window(frames)


def _job(saved: SavedPolicy, values: dict[str, Any], given: Collection[str]) -> Job:
    """The job as it was trained, with the user's overrides."""
    env = dict(saved.config["env"])
    changes = {key.split(".")[1]: values["env"][key.split(".")[1]] for key in given if key.startswith("env.")}
    own_items = bool(changes.keys() & {"file", "items"})
    if "env" in given:
        env = values["env"]
    elif own_items and env["_target_"].endswith(RandomKnapsack.__name__):
        env = Knapsack(action_mode="pick").to_config() | changes
    else:
        if "kwargs" in changes:  # or the saved values for evaluation would win over these
            env["eval_kwargs"] = {
                k: v for k, v in env.get("eval_kwargs", {}).items() if k not in changes["kwargs"]
            }
        for key, value in changes.items():
            changes[key] = {**env[key], **value} if isinstance(env.get(key), dict) else value
        env |= (dict.fromkeys(("file", "items", "capacity", "max_count")) if own_items else {}) | changes
    own = {key: values[key] for key in ("episodes", "greedy") if key in given}
    seeds = {"seeds": 1, "seed": values["seed"] if "seed" in given else saved.seed}
    agent = saved.config["agent"] | ({"device": "cpu"} if "device" in saved.config["agent"] else {})
    return job_of(values | saved.config | own | seeds | {"env": env, "agent": agent})
