"""An environment that waits, once it is in training."""

import pdb
import subprocess
import sys
import time
from pathlib import Path

import gymnasium

from rewardlab.running import training
from tests.probes import Constant


class Stuck(Constant):
    """At its tenth step it makes the file `sign`, and waits as `how` says."""

    def __init__(self, how, sign=None):
        super().__init__()
        self.how, self.sign, self.steps = how, sign, 0

    def step(self, action):
        self.steps += bool(training._alive)
        if self.steps == 10:
            self.wait()
        return super().step(action)

    def wait(self):
        if self.how in ("simulator", "terminate"):
            simulator = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
        if self.how == "terminate":
            simulator.terminate()
            simulator.wait(60)
        if self.sign:
            Path(self.sign).touch()
        match self.how:
            case "simulator":
                simulator.wait()
            case "sleep":
                time.sleep(300)
            case "input":
                input()
            case "breakpoint":
                breakpoint()
            case "pdb":
                pdb.set_trace()


gymnasium.register("Stuck-v0", Stuck)
