"""The Pendulum study's Q-learning as a plain Python loop over Gymnasium. Its return is training's."""

import random
from collections import defaultdict

import gymnasium
import numpy as np

from benchmarks.work import Stopwatch, assignment

(work, seeds), watch, returns = assignment(), Stopwatch(), []
TORQUES = [np.array([torque], np.float32) for torque in range(-2, 3)]


def cell(observation):
    cos, sin, speed = observation.tolist()
    return round((cos + 1) / 0.25), round((sin + 1) / 0.25), round((speed + 8) / 2)


for seed in seeds:
    random.seed(seed)
    env, table, late = (
        gymnasium.make(work.env),
        defaultdict(lambda: [random.uniform(-1, 1) for _ in TORQUES]),
        0.0,
    )
    with watch:
        values = table[cell(env.reset(seed=seed)[0])]
        for step in range(work.steps):
            action = random.randrange(5) if random.random() < 0.1 else values.index(max(values))
            observation, reward, _, truncated, _ = env.step(TORQUES[action])
            reached = table[cell(observation)]
            values[action] += 0.5 * (float(reward) + 0.99 * max(reached) - values[action])
            values = table[cell(env.reset()[0])] if truncated else reached
            late += reward if step >= work.steps - 200 * work.episodes else 0
    returns.append(late / work.episodes)
watch.report(work.steps * len(seeds), returns)
