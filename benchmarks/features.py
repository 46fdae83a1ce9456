"""Each feature as users call it, at its usual size and ten times that: python -m benchmarks.features"""

import itertools
import random
import shlex
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import measure


class Feature(NamedTuple):
    """Each text has its size as `{n}`. `{of}NAME` is the folder of an earlier feature of the same scale."""

    size: int
    job: str
    """The overrides that both interfaces get."""
    command: str = ""
    """The command line's other overrides."""
    python: str = "rl.run(job, out=out)"


LAKE = (
    "env=gym env.id=benchmarks.lake:lake env.episode_steps=400 agent=q_learning bonus=benchmarks.lake:closer "
    "env.max_states={fresh} env.kwargs.states="
)
WEIGHT, CAR = "bonus.terms.closer.weight", "env=gym env.id=MountainCar-v0 seeds=4 episodes=16"
SPEED, HILL = "examples.mountain_car.hints:speed", "examples.hill_car.hill_car"
FEATURES = {
    "run": Feature(8, "env=cartpole seeds={n}"),
    "steps": Feature(100_000, "env=cartpole seeds=4 steps={n}"),
    "seeds": Feature(100, "env=knapsack steps=2000 seeds={n}"),
    "tabular": Feature(1_000_000, "env=pendulum agent=q_tiles steps={n}"),
    "dqn": Feature(20_000, "env=cartpole agent=dqn seeds=4 steps={n}"),
    "sac": Feature(5_000, "env=pendulum agent=sac seeds=4 steps={n}"),
    "python": Feature(10_000, CAR + " steps={n}"),
    "compiled": Feature(
        1_000_000,
        f"env={HILL}:HillCar bonus={HILL}:fast agent=q_learning steps={{n}}",
    ),
    "file": Feature(200, "env.file={root}/{n}.txt seeds=2"),
    "sweep": Feature(
        100,
        "env=pendulum seeds=2 steps=1000 episodes=2",
        "agent.split_num=range({n},0,-1) -m",
        "rl.sweep(job, {{'agent.split_num': range({n}, 0, -1)}}, out=out)",
    ),
    "growth": Feature(
        100,
        "env=pendulum seeds=3 steps=1000 episodes=2",
        "agent.split_num=range({n},0,-1) -m out={of}sweep",
        "rl.sweep(job, {{'agent.split_num': range({n}, 0, -1)}}, out='{of}sweep')",
    ),
    "report": Feature(100, "", "task=report out={of}sweep", "rl.report('{of}sweep')"),
    "auto": Feature(
        4,
        "env=pendulum seeds=auto steps=20000 episodes=2 agent.alpha=0.4",
        "agent.split_num=range({n},0,-1) -m",
        "rl.sweep(job, {{'agent.split_num': range({n}, 0, -1)}}, out=out)",
    ),
    "compare": Feature(
        100, "", "task=compare runs=[{of}sweep,{of}auto]", "rl.compare(['{of}sweep', '{of}auto'], out=out)"
    ),
    "designs": Feature(
        10_000,
        CAR + " steps={n}",
        f"bonus=0,{SPEED} -m",
        f"rl.sweep(job, {{{{'bonus': [0, '{SPEED}']}}}}, out=out)",
    ),
    "tuning": Feature(
        20,
        "env=pendulum seeds=3",
        "agent.alpha=interval(0,1) trials={n} -m",
        "rl.tune(job, {{'agent.alpha': interval(0, 1)}}, rl.Tuning(n_trials={n}), out=out)",
    ),
    "audit": Feature(400, LAKE + "{n}", "task=audit", "rl.audit(job)"),
    "ranges": Feature(
        400,
        LAKE + "{n}",
        f"task=audit {WEIGHT}=interval(0,0.01) -m",
        f"rl.sound_ranges(job, {{{{'{WEIGHT}': (0, 0.01)}}}})",
    ),
    "repair": Feature(400, LAKE + "{n}", "task=repair", "rl.repair(job)"),
    "table": Feature(400, LAKE + "{n} steps=1000000 episodes=20"),
    "screening": Feature(
        10,
        LAKE + "400 seeds=3 steps=100000 episodes=20",
        f"{WEIGHT}=tag(log,interval(1e-8,0.1)) trials={{n}} -m",
        f"rl.tune(job, {{{{'{WEIGHT}': interval(1e-8, 0.1, True)}}}}, rl.Tuning(n_trials={{n}}), out=out)",
    ),
    "play": Feature(
        200,
        "",
        "task=play checkpoint={of}run show=1 episodes={n}",
        "policy = rl.load_policy('{of}run'); [policy.predict([0, 0, 0, 0]) for _ in range(500 * {n})]",
    ),
}
_fresh = itertools.count(10**6 + int(time.time()) % 80_000 * 100)
"""Values of an option that changes nothing, but makes a table new to the cache."""


def command_of(feature: Feature, interface: str, out: str, **values: object) -> list[str]:
    job, command, python = (text.format(fresh=next(_fresh), **values) for text in feature[1:])
    if interface == "command":
        words = shlex.split(f"{job} {command}" + ("" if "out=" in command else f" out={out}"))
        return [sys.executable, "-m", "src.main", *words]
    lines = ["import rewardlab as rl", f"out = {out!r}"]
    lines += [f"job = rl.configure(*{shlex.split(job)})"] if job else []
    lines += ["from optuna.distributions import FloatDistribution as interval"] * ("interval" in python)
    return [sys.executable, "-c", "\n".join([*lines, python])]


def main() -> None:
    for line, code in (("--help", 0), ("agent.lr=-1", 2)):
        command = [sys.executable, "-m", "src.main", line]
        print(f"{line}: {sorted(measure([command], code=code).seconds for _ in range(5))[2]:.2f} s")
    print("| Feature | n | Command, s | At 10 n | Python, s | At 10 n | MB | At 10 n |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as root:
        draw = random.Random(0).randint
        for items in (200, 2000):
            rows = "".join(f"{draw(1, 1000)} {draw(1, 1000)}\n" for _ in range(items))
            Path(root, f"{items}.txt").write_text(f"{items} {items * 25}\n{rows}")
        for name in sys.argv[1:] or FEATURES:
            feature, runs = FEATURES[name], []
            for interface, scale in itertools.product(("command", "python"), (1, 10)):
                of = f"{root}/{interface}-{scale}-"
                command = command_of(feature, interface, of + name, n=feature.size * scale, root=root, of=of)
                runs.append(measure([command]))
            cells = [f"{run.seconds:.1f}" for run in runs] + [f"{run.megabytes:,.0f}" for run in runs[:2]]
            print(f"| {name} | {feature.size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
