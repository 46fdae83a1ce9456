"""No learner at all: the most steps a second that a Python environment allows."""

import numpy as np

from benchmarks.contenders.python_knapsack import make
from benchmarks.work import Stopwatch, assignment

(work, seeds), watch, total, episodes = assignment(), Stopwatch(), 0.0, 0
for seed in seeds:
    env = make(work.env)
    env.reset(seed=seed)
    actions = np.random.default_rng(seed).integers(env.action_space.n, size=work.steps).tolist()
    with watch:
        for action in actions:
            _, reward, terminated, truncated, _ = env.step(action)
            total += reward
            if terminated or truncated:
                episodes += 1
                env.reset()
watch.report(work.steps * len(seeds), [total / episodes])
