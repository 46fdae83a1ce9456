"""How release 0.1.0 trained and scored in other ways, so that no verdict is given across such a change."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from rewardlab.core.secrets import strings_in
from rewardlab.store.job import Job
from rewardlab.store.migrations import changed_scoring

if TYPE_CHECKING:
    from rewardlab.envs.gym.making import Recipe
    from rewardlab.envs.problem import Problem

NORMALISED = "observations are normalised by the data alone, and not by their bounds"
UNPRUNED = "no further trial is pruned, since the earlier ones reported training returns and not scores"
_IMITATION = "imitation starts with an empty memory"
_SEEDED = "any random generator besides the environment's np_random is seeded for each episode"
_ON_TABLE = "seeds that had not begun train on a table of the environment's states"


def is_first(config: Mapping[str, Any]) -> bool:
    """Whether a saved job is as that release left it. It had no `score`."""
    return "score" not in config


def material(changes: Iterable[str]) -> list[str]:
    """Those that can move a cell's mean. The others only make single seeds come out differently."""
    return [text for text in changes if text not in (UNPRUNED, _IMITATION, _SEEDED, _ON_TABLE)]


def trained_before(changes: Iterable[str]) -> str:
    """Why some cells are not ranked with later ones, as a clause."""
    return f"release 0.1.0 trained some of them, and since then {'; '.join(changes)}"


def changes_since(job: Job, problem: "Problem") -> list[str]:
    """How the job is trained or scored differently today. It may open the environment."""
    return list(_changes(job, problem))


def _changes(job: Job, problem: "Problem") -> Iterator[str]:
    from rewardlab.envs.gym.problem import GymProblem

    agent = job.agent
    is_normalised = getattr(agent, "normalising_share", 0) and not problem.architecture.is_scaled
    if is_normalised or type(agent).__module__.startswith("rewardlab.agents.rllib."):
        yield NORMALISED
    if problem.masked and not problem.punishes_forbidden:
        yield "action masks are honoured"
    if getattr(agent, "imitation", 0) and (problem.masked or problem.precision.__name__ == "float64"):
        yield _IMITATION
    yield from changed_scoring(job.env)
    if isinstance(problem, GymProblem):
        recipe, _ = problem.training
        yield _SEEDED
        if _draws_when_made(recipe):
            yield "the environment's constructor draws the same in every copy"
        if getattr(problem, "is_for_training", False):
            yield _ON_TABLE
        if recipe.limit is None and problem.episode_steps != 1_000:
            yield f"episodes are stopped after {problem.episode_steps:,} steps, and not 1,000"
        if recipe.spec.additional_wrappers:
            yield "the time limit counts the steps inside the registered wrappers"


def _draws_when_made(recipe: "Recipe") -> bool:
    from rewardlab.envs.gym.randomness import module_states

    before = module_states()
    with closing(recipe.make()):
        after = module_states()
    return any(after[name] != state for name, state in before.items())


def maybe_from_variables(config: Mapping[str, Any], command: str) -> list[str]:
    """That release saved what `${oc.env:NAME}` stood for. Any argument that was not typed may be such."""
    if not is_first(config):
        return []
    arguments = []
    for part in (config["env"], config["agent"]):
        is_ours = part["_target_"].startswith("rewardlab.")
        names = ("kwargs", "eval_kwargs", "config") if is_ours else part.keys() - {"_target_", "name"}
        arguments += [part.get(name) for name in sorted(names)]
    return [text for text in dict.fromkeys(strings_in(arguments)) if text and not _is_typed(text, command)]


def _is_typed(text: str, command: str) -> bool:
    return bool(re.search(rf"""(?<![^=,:\[{{'" ]){re.escape(text)}(?![^,\]}}'" ])""", command))
