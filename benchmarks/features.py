"""Each feature as users call it, at its usual size and at ten times that: python -m benchmarks.features"""

import random
import shlex
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import measure

# Each command has its size as {n}. Later ones may use the folder of an earlier one, by its name.
FEATURES = {
    "run": ("env=cartpole seeds={n}", 8),
    "steps": ("env=cartpole seeds=4 steps={n}", 100_000),
    "seeds": ("env=knapsack steps=2000 seeds={n}", 100),
    "tabular": ("env=pendulum agent=q_tiles steps={n}", 1_000_000),
    "sweep": ("env=pendulum seeds=1 steps=1000 episodes=2 agent.split_num=range({n},0,-1) -m", 100),
    "tuning": ("experiment=pendulum_tuning trials={n} -m", 20),
    "report": ("task=report out={root}/sweep-{scale}", 1),
    "audit": ("task=audit env.action_mode=single,all env.episode_steps={n} -m", 10),
    "play": ("task=play checkpoint={root}/run-1 show=1 episodes={n}", 200),
    "python": ("env=gym env.id=MountainCar-v0 seeds=4 episodes=16 steps={n}", 10_000),
    "file": ("env.file={root}/{n}.txt seeds=2", 200),
}


def main() -> None:
    program = [sys.executable, "-m", "src.main"]
    print("| Feature | Command | n | Seconds | MB | 10 n: seconds | MB |\n" + "|---" * 7 + "|")
    for line, code in (("--help", 0), ("agent.lr=-1", 2)):
        seconds = sorted(measure([[*program, line]], code=code).seconds for _ in range(5))[2]
        print(f"| | `{line}` | | {seconds:.2f} | | | |", flush=True)
    with tempfile.TemporaryDirectory() as root:
        draw = random.Random(0).randint
        for items in (200, 2000):
            rows = "".join(f"{draw(1, 1000)} {draw(1, 1000)}\n" for _ in range(items))
            Path(root, f"{items}.txt").write_text(f"{items} {items * 25}\n{rows}")
        for name in sys.argv[1:] or FEATURES:
            (line, size), cells = FEATURES[name], []
            for scale in (1, 10):
                arguments = [
                    word.format(n=size * scale, root=root, scale=scale) for word in shlex.split(line)
                ]
                out = [] if "out=" in line else [f"out={root}/{name}-{scale}"]
                measured = measure([[*program, *arguments, *out]])
                cells += [f"{measured.seconds:.1f}", f"{measured.megabytes:,.0f}"]
            shown = line.format(n="n", root="…", scale="n")
            print(f"| {name} | `{shown}` | {size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
