"""experiment=knapsack_solved on random six-item instances: python -m benchmarks.unseen_instances"""

import tempfile
from collections import Counter

import numpy as np

import rewardlab as rl

INSTANCES, SEEDS = 20, 3


def main() -> None:
    random, reached = np.random.default_rng(2027), Counter()
    for mode in ("single", "all"):
        job = rl.configure("experiment=knapsack_solved", f"env.action_mode={mode}", f"seeds={SEEDS}")
        envs = []
        for number in range(INSTANCES):
            # Like the study's: ratios within a tenth of each other, and room for three to nine items.
            weights = random.integers(7, 23, 6)
            values = np.rint(weights * random.uniform(10.8, 12, 6))
            items = np.column_stack([values, weights]).tolist()
            changes = {"items": items, "capacity": int(random.integers(55, 70)), "max_count": "unbounded"}
            wide = rl.StateRange(name="a", low=-10, high=10)
            envs.append(
                job.env.replace(**changes, name=f"instance {number}", state_range=wide, episode_steps=10)
            )
        with tempfile.TemporaryDirectory() as out:
            results = rl.sweep(job, {"env": envs}, out=out, wandb={"mode": "disabled"})
        reached[mode] = sum(row["value_mode"] == row["optimum"] for row in results.rows())
        print(
            f"{mode}: the optimum is the most frequent result on {reached[mode]} of {INSTANCES * SEEDS} runs"
        )


if __name__ == "__main__":
    main()
