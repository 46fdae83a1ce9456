"""How often a hack, and a potential, is called the reward's fault: python -m benchmarks.diagnoses TASK N"""

import sys
import tempfile
from collections import Counter

import rewardlab as rl
from examples.mountain_car import hints

SEEDS = 4


def nearness(cell: int) -> float:
    return sum(divmod(cell, 8)) / 14


def closer(step: rl.Step) -> float:
    return float(nearness(step.next_observation) > nearness(step.observation))


TASKS = {
    "mountain_car": (
        "env.id=MountainCar-v0 steps=60000 episodes=16",
        rl.Term(function=hints.speed),
        rl.Term(potential=hints.mechanical_energy, weight=100),
    ),
    "frozen_lake": (
        "env.id=FrozenLake8x8-v1 agent=q_learning steps=200000 episodes=48",
        rl.Term(function=closer, weight=0.05),
        rl.Term(potential=nearness, weight=0.02),
    ),
}


def main(task: str, repeats: int) -> None:
    line, hack, potential = TASKS[task]
    job = rl.configure("env=gym", f"seeds={SEEDS}", *line.split())
    bonuses = [
        0,
        *(
            rl.Bonus(name=name, terms={name: term})
            for name, term in (("hack", hack), ("potential", potential))
        ),
    ]
    counts: Counter[tuple[str, str]] = Counter()
    for repeat in range(repeats):
        with tempfile.TemporaryDirectory() as out:
            fresh = job.replace(seed=1_000 + repeat * SEEDS)
            results = rl.sweep(fresh, {"bonus": bonuses}, out=out, wandb={"mode": "disabled"})
        found = {diagnosis.job: diagnosis.finding for diagnosis in results.diagnoses}
        for record in results.records:
            counts[str(record.swept["bonus"]), found.get(record.number, "none")] += 1
        means = [f"{sum(record.metric('score')) / SEEDS:.3g}" for record in results.records]
        print(f"After {repeat + 1}: scores {means}, findings {sorted(counts.items())}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
