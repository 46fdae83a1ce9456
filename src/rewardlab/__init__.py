"""Does this reward, state or action design work, or was that seed lucky?

The imports below are the public names. Editors and type checkers read them as they stand. At run time
each is made on first use, so that importing the package loads no library.
"""

import ast
import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rewardlab.agents.base import Agent as Agent
    from rewardlab.agents.base import Learner as Learner
    from rewardlab.agents.dqn.agent import DQN as DQN
    from rewardlab.agents.ppo.agent import PPO as PPO
    from rewardlab.agents.random_search import RandomSearch as RandomSearch
    from rewardlab.agents.rllib.agent import RLlibPPO as RLlibPPO
    from rewardlab.agents.sac.agent import SAC as SAC
    from rewardlab.agents.tabular.agent import QLearning as QLearning
    from rewardlab.auditing.interface import audit as audit
    from rewardlab.auditing.interface import repair as repair
    from rewardlab.auditing.interface import sound_ranges as sound_ranges
    from rewardlab.cli.config import configure as configure
    from rewardlab.core.errors import InputError as InputError
    from rewardlab.designs.bonus import Bonus as Bonus
    from rewardlab.designs.bonus import Term as Term
    from rewardlab.designs.design import Step as Step
    from rewardlab.envs.base import Env as Env
    from rewardlab.envs.batch import Batch as Batch
    from rewardlab.envs.compiled_env import CompiledEnv as CompiledEnv
    from rewardlab.envs.draws import Random as Random
    from rewardlab.envs.problem import RUNNING as RUNNING
    from rewardlab.envs.problem import TERMINATED as TERMINATED
    from rewardlab.envs.problem import TRUNCATED as TRUNCATED
    from rewardlab.envs.problem import Choices as Choices
    from rewardlab.envs.problem import CompiledProblem as CompiledProblem
    from rewardlab.envs.problem import Dimension as Dimension
    from rewardlab.envs.problem import Ranges as Ranges
    from rewardlab.envs.settings import CartPole as CartPole
    from rewardlab.envs.settings import Gym as Gym
    from rewardlab.envs.settings import Pendulum as Pendulum
    from rewardlab.knapsack.env import Knapsack as Knapsack
    from rewardlab.knapsack.env import RandomKnapsack as RandomKnapsack
    from rewardlab.knapsack.settings import StateRange as StateRange
    from rewardlab.lab import run as run
    from rewardlab.lab import sweep as sweep
    from rewardlab.lab import tune as tune
    from rewardlab.reports.formats.console import print_results as print_results
    from rewardlab.reports.verdicts import comparisons as comparisons
    from rewardlab.reports.view import View as View
    from rewardlab.reports.writing import compare as compare
    from rewardlab.reports.writing import report as report
    from rewardlab.running.cluster import ray_cluster as ray_cluster
    from rewardlab.running.workers import local_processes as local_processes
    from rewardlab.running.workers import this_process as this_process
    from rewardlab.store.folder import load_results as load_results
    from rewardlab.store.job import Job as Job
    from rewardlab.store.policies import load_policy as load_policy
    from rewardlab.sweeps.tuning import Tuning as Tuning

COMPONENTS = ("Knapsack", "RandomKnapsack", "Pendulum", "CartPole", "Gym", "PPO", "DQN", "SAC", "QLearning")
"""Those whose defaults the YAML files start from."""

if not TYPE_CHECKING:  # or a misspelt name would pass as `Any`
    _MODULES = {
        alias.name: node.module
        for node in ast.walk(ast.parse(__spec__.loader.get_source(__name__)))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("rewardlab.")
        for alias in node.names
    }
    __all__ = [name for name in _MODULES if name not in ("RUNNING", "TERMINATED", "TRUNCATED")]  # too common

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'rewardlab' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return list(_MODULES)
