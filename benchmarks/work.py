"""The work that every contender does, and how each reports on it. The peers import this too."""

import json
import os
import sys
import time
from dataclasses import dataclass, replace

# The study's knapsack, with state range c and bonus 2.
VALUES, WEIGHTS, CAPACITY = (120, 130, 80, 100, 250, 185), (10, 12, 7, 9, 21, 16), 65
BONUSES = ((750, 100), (760, 200), (765, 400))
MOST, EPISODE_STEPS, BURST = 3, 10, -100


@dataclass(frozen=True)
class Work:
    env: str
    steps: int
    seeds: int
    hidden: tuple[int, ...] = (64, 64)
    copies: int = 50
    batch: int = 2000
    minibatch: int = 500
    epochs: int = 4
    lr: float = 3e-3
    gae_lambda: float = 0.98
    clip: float = 0.2
    entropy: float = 0.01
    normalise_observations: bool = True
    tuned: bool = True
    """Scale rewards and let the learning rate fade, where the contender can; the study does neither."""
    episodes: int = 200
    """For the return reached."""
    agent: str = "ppo"
    score: float = 0
    """To reach, in a race."""


_CARTPOLE = Work("CartPole-v1", 100_000, 16, normalise_observations=False)
WORKS = {
    "study": Work(
        "knapsack",
        200_000,
        6,
        hidden=(256, 256),
        copies=400,
        batch=4000,
        minibatch=128,
        epochs=30,
        lr=5e-5,
        gae_lambda=1,
        clip=0.3,
        entropy=0,
        normalise_observations=False,
        tuned=False,
    ),
    "cartpole": _CARTPOLE,
    "knapsack": Work("knapsack", 100_000, 16),
    "acrobot": Work("Acrobot-v1", 60_000, 8, copies=20, minibatch=250, gae_lambda=0.95, episodes=16),
    "q_learning": Work("Pendulum-v1", 1_000_000, 8),
    "taxi": Work("Taxi-v3", 20_000_000, 2),
    "lake": Work(
        "FrozenLake-v1", 100_000, 16, copies=20, minibatch=250, gae_lambda=0.95, normalise_observations=False
    ),
}


@dataclass(frozen=True)
class ReplayWork:
    agent: str
    env: str
    score: float
    steps: int
    """Of the first try."""
    gradient_steps: int
    """After each batch."""
    seeds: int = 10
    episodes: int = 100
    hidden: tuple[int, ...] = (64, 64)
    copies: int = 4
    batch: int = 128
    minibatch: int = 128
    learning_starts: int = 1000
    n_steps: int = 3
    lr: float = 3e-3
    tau: float = 0.05
    epsilon_end: float = 0.1
    exploring_share: float = 0.2
    temperature: float = 0.1


RACES = {
    "ppo": replace(_CARTPOLE, seeds=10, episodes=100, score=475),
    "dqn": ReplayWork("dqn", "CartPole-v1", 475, 40_000, gradient_steps=16),
    "sac": ReplayWork("sac", "Pendulum-v1", -155, 12_000, gradient_steps=32),
}


def assignment() -> tuple[Work | ReplayWork, list[int]]:
    """From the command line: the work's name, then this process's seeds. STEPS may replace its steps."""
    work = (WORKS | RACES)[sys.argv[1]]
    return replace(work, steps=int(os.environ.get("STEPS", work.steps))), list(map(int, sys.argv[2:]))


class Stopwatch:
    """Adds up the time inside `with`: the training, without start-up, compilation or evaluation."""

    def __init__(self) -> None:
        self.seconds, self.first = 0.0, 0.0

    def __enter__(self) -> None:
        self.began = time.time()
        self.first = self.first or self.began

    def __exit__(self, *_: object) -> None:
        self.seconds += time.time() - self.began

    def report(self, steps: int, returns: list[float], compiling: float = 0.0) -> None:
        fields = {"steps": steps, "seconds": self.seconds, "first": self.first, "compiling": compiling}
        print(json.dumps(fields | {"returns": [float(x) for x in returns]}), flush=True)
