"""A user's own callback, search space and environment."""

import gymnasium
from hydra.experimental.callback import Callback

from tests.probes import Constant

HEARD = []


class Listener(Callback):
    def on_run_start(self, config, **_):
        HEARD.append("run")

    def on_multirun_end(self, config, **_):
        HEARD.append("multirun")

    def on_job_end(self, config, job_return, **_):
        HEARD.append(config.agent.alpha)


def space(config, trial):
    trial.suggest_float("agent.gamma", 0.2, 0.3)


class Required(Constant):
    def __init__(self, reward):
        super().__init__(reward)


gymnasium.register("Required-v0", Required)
