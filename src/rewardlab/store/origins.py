"""What tells apart the cells of several folders, besides their configs: code, data and the release."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from rewardlab.agents.base import Agent
from rewardlab.core.digests import ASSIGNED, digest
from rewardlab.core.errors import InputError
from rewardlab.core.readings import SHORT
from rewardlab.core.secrets import HIDDEN, hidden, hide_in_message, strings_in
from rewardlab.core.settings import FILE
from rewardlab.store import migrations
from rewardlab.store.cells import StoredCell
from rewardlab.store.comparing import env_class, scored_on
from rewardlab.store.first_release import (
    changes_since,
    is_first,
    material,
    maybe_from_variables,
    trained_before,
)
from rewardlab.store.job import Job
from rewardlab.store.records import JobRecord, Origin, Results

_OF_SCORING = ("the environment's", "the env's", "a registered wrapper", "the code of the score")
"""How the names of the digests begin on which every score depends."""


class FolderCell(NamedTuple):
    """A cell, with the name and the results of its folder."""

    name: str
    run: Results
    record: JobRecord
    cell: StoredCell


def aligned(cells: Sequence[FolderCell]) -> list[tuple[JobRecord, Origin]]:
    """Each cell's record and origin, in a form that is equal wherever the cells were scored alike."""
    is_mixed = len({each.cell.has_first_digests for each in cells}) > 1
    rules, configs = _rules_and_configs(cells)
    spellings = _spellings(cells)
    paths: dict[str, Any] = {}
    records, all_digests = [], []
    for each, config in zip(cells, configs, strict=True):
        of_scoring = _of_scoring(each, is_mixed)
        hiding = {value: spellings[value] for value in _doubtful(each) if value in spellings}
        record = _hiding(replace(each.record, config=_at_first_paths(config, of_scoring, paths)), hiding)
        of_variables = {text: digest(value)[:SHORT] for value, text in hiding.items()}
        of_arguments = _of_arguments(each.cell.digests | of_variables, record.config)
        records.append(record)
        all_digests.append(of_scoring | of_arguments | _of_inputs(each.run, record.config))
    origins = map(Origin, (each.run.rounds_in_force for each in cells), _disputed(all_digests), rules)
    return list(zip(records, origins, strict=True))


def _hiding(record: JobRecord, spellings: Mapping[str, str]) -> JobRecord:
    if not spellings:
        return record
    config = record.config | hidden({part: record.config[part] for part in ("env", "agent")}, spellings)
    seeds = [replace(seed, error=seed.error and hide_in_message(seed.error)) for seed in record.seeds]
    return replace(record, config=config, seeds=seeds)


def _updated_digests(cell: StoredCell, record: JobRecord) -> dict[str, str]:
    """Format 1 took digests in another way. Where its code and data are still as they were, today's hold."""
    if not cell.has_first_digests:
        return cell.digests
    try:
        env = env_class(cell.config).from_config(cell.config["env"])
        if not migrations.is_first_env(cell.digests, env):
            return cell.digests
        is_cut = migrations.met_first_limit(env, record.metric("episode_length"))
        return env.digests() | ({"the environment's default time limit": "1000"} if is_cut else {})
    except InputError:
        return cell.digests


def _of_scoring(each: FolderCell, is_mixed: bool) -> dict[str, str]:
    """The digests of the environment and the score, and not those of the agent or of a design."""
    digests = _updated_digests(each.cell, each.record) if is_mixed else each.cell.digests
    return {name: own for name, own in digests.items() if own and name.startswith(_OF_SCORING)}


def _of_arguments(digests: Mapping[str, str], config: Mapping[str, Any]) -> dict[str, str]:
    """Of what the arguments in evaluation only point to: files, objects and variables."""
    env, kept = config["env"], {}
    sources = {argument: source for source in ("kwargs", "eval_kwargs") for argument in env.get(source, {})}
    for argument, source in sources.items():
        key = f"env.{source}.{argument}"
        if own := digests.get(f"{FILE}{key}"):
            kept[f"{FILE}env.kwargs.{argument}, {env[source][argument]},"] = own
        for name, own in digests.items():
            if name.partition(ASSIGNED)[0] == key:
                kept[name.replace(key, f"env.kwargs.{argument}", 1)] = own
    return kept | {text: digests[text] for text in strings_in(scored_on(config, "score")) if text in digests}


def _of_inputs(run: Results, config: Mapping[str, Any]) -> dict[str, str]:
    """Of the files and variables that the run has read, unless only its design or its agent read them."""
    env = config["env"]

    def words(*parts: Any) -> set[str]:
        text = json.dumps(parts)
        return {*re.findall(r"\w+", text), *re.findall(r"[\w.]+", text)}

    agent_module = config["agent"]["_target_"].rpartition(".")[0]
    of_design = words(env.get("bonus"), env.get("wrappers"))
    of_scoring = words(
        env["_target_"], env["_target_"].rpartition(".")[0], env.get("id"), config.get("score")
    )
    names_its_module = ":" in env.get("id", ":")

    def scores(reader: str) -> bool:
        module, _, name = reader.partition(":")
        if name in of_design and name not in of_scoring:
            return False
        is_apart = module == agent_module or module in of_design
        return not (is_apart and names_its_module and module not in of_scoring)

    return {name: own["digest"] for name, own in run.inputs.items() if any(map(scores, own["readers"]))}


def _disputed(all_digests: Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    """Without those on which all agree that have them, where to have none says nothing.

    An earlier release took fewer digests, and a run reads only the files that its episodes lead to.
    """
    values = defaultdict(set)
    for digests in all_digests:
        for name, own in digests.items():
            values[name].add(own)
    kept = {
        name
        for name, own in values.items()
        if len(own) > 1 or (name.startswith(_OF_SCORING) and ASSIGNED not in name)
    }
    return [{name: own for name, own in digests.items() if name in kept} for digests in all_digests]


def _doubtful(each: FolderCell) -> list[str]:
    """Its values that may be those of environment variables. A swept one stands in its tables already."""
    found = maybe_from_variables(each.record.config, each.run.command)
    return [value for value in found if value not in each.record.swept.values()]


def _spellings(cells: Sequence[FolderCell]) -> dict[str, str]:
    """What stands for each doubtful value: the variable that gave it to a later run, or a numbered `***`."""
    doubtful = dict.fromkeys(value for each in cells for value in _doubtful(each))
    later = [each for each in cells if doubtful and not is_first(each.record.config)]
    public = {text for each in later for text in strings_in(each.record.config)}
    variables = {
        own: name for each in later for name, own in each.cell.digests.items() if "${oc.env:" in name
    }
    return {
        value: variables.get(digest(value)[:SHORT], f"{HIDDEN}{number}")
        for number, value in enumerate(doubtful, 1)
        if value not in public
    }


def _rules_and_configs(cells: Sequence[FolderCell]) -> tuple[list[str], list[dict[str, Any]]]:
    """Each cell's rules, and its config with `env.masks` made alike where the environment has none."""
    rules = [each.run.rules_of(each.record) for each in cells]
    is_old = [
        each.run.first_format == 1 and (is_first(each.record.config) or not material(each.run.changes))
        for each in cells
    ]
    needs_look = not all(is_old) or len({each.record.config["env"].get("masks") for each in cells}) > 1
    unmasked = []
    for number, each in enumerate(cells):
        if not is_old[number]:
            continue
        rules[number] = ""
        if needs_look:
            changes, has_masks = _changes_and_masks(each.record.config)
            if changes and not all(is_old):
                rules[number] = trained_before(changes)
            if not has_masks:
                unmasked.append(_environment(each.record.config))
    configs = [each.record.config for each in cells]
    return rules, [
        config | {"env": config["env"] | {"masks": True}}
        if "masks" in config["env"] and _environment(config) in unmasked
        else config
        for config in configs
    ]


def _environment(config: Mapping[str, Any]) -> list[Any]:
    return [config["env"].get(key) for key in ("_target_", "id")]


def _changes_and_masks(config: Mapping[str, Any]) -> tuple[list[str], bool]:
    """What has changed for a job since release 0.1.0, and whether its environment has masks."""
    try:
        job = Job(env=env_class(config).from_config(config["env"]), agent=Agent.from_config(config["agent"]))
        changes = material(changes_since(job, job.env.problem()))
    except InputError:
        return ["the rules may have changed for an environment that can no longer be made"], True
    with suppress(InputError):  # malformed masks are masks too
        return changes, "masks" in config["env"] and job.env.replace(masks=True).problem().masked
    return changes, True


def _at_first_paths(
    config: dict[str, Any], digests: Mapping[str, str], paths: dict[str, Any]
) -> dict[str, Any]:
    """A file may have moved. With the same content, it goes by the first path at which it was met."""
    env = dict(config["env"])
    for key in env_class(config).paths:
        if env.get(key) and digests:
            env[key] = paths.setdefault(repr((key, sorted(digests.items()))), env[key])
    return config | {"env": env}
