"""Does this reward, state or action design work, or was that seed lucky?

`__init__.pyi` lists the public names. Each is imported on first use, so that importing the package is quick.
"""

import lazy_loader

__getattr__, __dir__, _NAMES = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _NAMES if name not in ("RUNNING", "TERMINATED", "TRUNCATED")]  # too common

COMPONENTS = ("Knapsack", "RandomKnapsack", "Pendulum", "CartPole", "Gym", "PPO", "DQN", "SAC", "QLearning")
"""Those whose defaults the YAML files start from."""
