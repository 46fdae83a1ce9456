"""The audit's speed: python -m benchmarks.audits [audit] [enumeration] [solver] [ranges]"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import rewardlab as rl
from benchmarks.measuring import measure
from benchmarks.tables import grid_table, random_table
from rewardlab.designs.design import Design
from rewardlab.mdp.audit import audit_of
from rewardlab.mdp.auditor import Auditor
from rewardlab.mdp.enumeration import search
from rewardlab.mdp.enumeration.chance import Chance
from rewardlab.mdp.model import Model
from rewardlab.mdp.tables import subjects

EXAMPLES = Path(__file__).parents[1] / "examples"
ROUNDS = 3


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def uncached(work: Callable[[], object]) -> float:
    """The median, with no table on the disk."""

    def once() -> float:
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch("rewardlab.mdp.table_cache.folder", lambda: Path(folder)),
        ):
            return seconds(work)

    return statistics.median(once() for _ in range(ROUNDS))


def audit() -> None:
    rl.audit(rl.Gym(id="FrozenLake-v1"))  # loads the compiled code
    for name in ("Taxi-v3", "CartPole-v1", "Blackjack-v1"):

        def work(env: rl.Gym = rl.Gym(id=name)) -> None:  # noqa: B008
            with suppress(rl.InputError):
                rl.audit(env)

        print(f"rl.audit, {name}: {uncached(work):.2f} s")
    times = []
    for number in range(ROUNDS):  # an option that changes nothing, but makes the table new
        with tempfile.TemporaryDirectory() as out:
            fresh = f"env.max_states={10**5 + os.getpid() * ROUNDS + number}"
            command = [sys.executable, "-m", "src.main", "task=audit", "env=gym", "env.id=Taxi-v3", fresh]
            times.append(measure([[*command, f"out={out}"]]).seconds)
    print(f"task=audit, Taxi-v3, the whole command: {statistics.median(times):.2f} s")


def bare_rate(env: rl.Gym, steps: int = 30_000) -> float:
    """Of `gymnasium.make`, with random actions."""
    made = env.problem().training[0].make()
    made.reset(seed=0)
    actions = np.random.default_rng(0).integers(made.action_space.n, size=steps).tolist()

    def play() -> None:
        for action in actions:
            if any(made.step(action)[2:4]):
                made.reset()

    return steps / seconds(play)


def enumeration_rate(env: rl.Gym) -> tuple[int, float]:
    """The states, and the steps and resets a second, from making the environment to the finished table."""
    subject, chance = subjects(env.problem(), Design(env.bonus, 0.99, None))[0], Chance(10**5)
    limits, began = search.Limits(10**6, 10**8, 10**10), time.perf_counter()
    with mock.patch.object(search, "Chance", lambda most: chance):
        table, _ = search.enumerated(subject, limits, (), (), lambda done, found: None)
    return table.states, chance.runs / (time.perf_counter() - began)


def enumeration() -> None:
    lake = {"desc": generate_random_map(60, 0.95, seed=1)}
    envs = {
        "Taxi-v3": rl.Gym(id="Taxi-v3"),
        "Taxi-v3, rainy": rl.Gym(id="Taxi-v3", kwargs={"is_rainy": True}),
        "FrozenLake-v1, 60×60": rl.Gym(id="FrozenLake-v1", kwargs=lake, episode_steps=1000),
        "Hungry Thirsty, 6×6": rl.Gym(
            id="hungry_thirsty:HungryThirsty", kwargs={"size": 6}, episode_steps=200
        ),
    }
    with suppress(ImportError):
        import minigrid  # noqa: F401 - optional

        envs["MiniGrid-Empty-5x5-v0"] = rl.Gym(id="MiniGrid-Empty-5x5-v0")
    print("| Environment | States | Enumeration, steps/s | Bare, steps/s | Ratio |\n" + "|---" * 5 + "|")
    for name, env in envs.items():
        rounds = [(*enumeration_rate(env), bare_rate(env)) for _ in range(ROUNDS)]
        states, ours, bare = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {name} | {states:,} | {ours:,.0f} | {bare:,.0f} | {ours / bare:.2f} |", flush=True)


def solver() -> None:
    for name, make in (
        ("A slippery grid", lambda: grid_table(1000)),
        ("Random moves", lambda: random_table(10**6)),
    ):
        table = make()
        auditor, design = Auditor(Model(table, table), 0.99), Design(rl.Bonus(), 0.99, None)
        solving = seconds(lambda: auditor.plain_actions)  # noqa: B023
        scoring = seconds(lambda: audit_of(auditor, design))  # noqa: B023
        print(
            f"{name}, a million states: best actions in {solving:.1f} s, then the scores in {scoring:.1f} s"
        )


def ranges() -> None:
    env = rl.Gym(
        id="four_by_three:FourByThree", episode_steps=1000, bonus={"terms": {"step": {"info": "step"}}}
    )
    work = lambda: rl.sound_ranges(env, {"bonus.terms.step.weight": (-2, 0)}, gamma=1)  # noqa: E731
    print(f"rl.sound_ranges, the 4×3 world: {uncached(work):.2f} s")


if __name__ == "__main__":
    sys.path += map(str, EXAMPLES.iterdir())
    gymnasium.logger.min_level = gymnasium.logger.ERROR
    for part in (audit, enumeration, solver, ranges):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
