"""Does this reward, state or action design work, or was that seed lucky?

The names below load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import Any

_HOMES = {
    "core.errors": ("InputError",),
    "lab": ("run", "sweep", "tune"),
    "reports.writing": ("report", "compare"),
    "reports.verdicts": ("comparisons",),
    "cli.config": ("configure",),
    "envs.base": ("Env",),
    "envs.problem": ("Choices", "CompiledProblem", "Dimension", "Ranges"),
    "envs.compiled_env": ("CompiledEnv",),
    "envs.draws": ("Random",),
    "envs.settings": ("CartPole", "Gym", "Pendulum"),
    "knapsack.env": ("Knapsack", "RandomKnapsack"),
    "knapsack.settings": ("StateRange",),
    "designs.bonus": ("Bonus", "Term"),
    "designs.meter": ("Step",),
    "envs.batch": ("Batch",),
    "agents.base": ("Agent", "Learner"),
    "agents.ppo.agent": ("PPO",),
    "agents.dqn.agent": ("DQN",),
    "agents.sac.agent": ("SAC",),
    "agents.random_search": ("RandomSearch",),
    "agents.rllib.agent": ("RLlibPPO",),
    "agents.tabular.agent": ("QLearning",),
    "auditing.interface": ("audit", "repair", "sound_ranges"),
    "running.cluster": ("ray_cluster",),
    "store.folder": ("load_results",),
    "store.job": ("Job",),
    "store.policies": ("load_policy",),
    "sweeps.tuning": ("Tuning",),
    "running.workers": ("local_processes", "this_process"),
    "reports.formats.console": ("print_results",),
    "reports.view": ("View",),
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = list(_MODULES)
_MODULES |= dict.fromkeys(("RUNNING", "TERMINATED", "TRUNCATED"), "envs.problem")  # too common for `import *`
COMPONENTS = ("Knapsack", "RandomKnapsack", "Pendulum", "CartPole", "Gym", "PPO", "DQN", "SAC", "QLearning")
"""Those whose defaults the YAML files start from."""


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rewardlab' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rewardlab.{_MODULES[name]}"), name)
