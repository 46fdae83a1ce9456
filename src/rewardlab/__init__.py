"""Does this reward, state or action design work, or was that seed lucky?

The names below load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import Any

_HOMES = {
    "errors": ("InputError",),
    "lab": ("run", "sweep", "tune", "report"),
    "config": ("configure",),
    "envs.base": ("Env",),
    "envs.settings": ("CartPole", "Gym", "Pendulum"),
    "envs.knapsack.settings": ("Bonus", "Knapsack", "RandomKnapsack", "StateRange"),
    "envs.batch": ("Batch",),
    "agents.base": ("Agent", "Learner"),
    "agents.ppo.settings": ("PPO",),
    "agents.random_search": ("RandomSearch",),
    "agents.rllib.settings": ("RLlibPPO",),
    "agents.tabular.settings": ("QLearning",),
    "exact.audit": ("audit",),
    "experiments.cluster": ("ray_cluster",),
    "experiments.folder": ("load_results",),
    "experiments.job": ("Job",),
    "experiments.policies": ("load_policy",),
    "experiments.tuning": ("Tuning",),
    "experiments.workers": ("local_processes", "this_process"),
    "reports.console": ("print_results",),
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rewardlab' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rewardlab.{_MODULES[name]}"), name)
