"""Audit the rewards of 30 experts, beside the verdicts that Booth et al. published: python experts.py

With --repair, it also mends the invalid ones.
"""

import csv
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import rewardlab as rl

TERMS = ("hungry_thirsty", "hungry", "thirsty", "neither")


def cases() -> Iterator[tuple[str, rl.Gym, float, str]]:
    """A name, the environment with an expert's reward, that expert's γ, and the published verdict."""
    with Path(__file__).with_name("experts.csv").open() as file:
        experts = list(csv.DictReader(file))
    for expert in experts:
        bonus = rl.Bonus(
            env_weight=0, terms={name: rl.Term(info=name, weight=expert[name]) for name in TERMS}
        )
        for layout in ("hard", "easy"):
            kwargs = {"size": int(expert["size"]), "layout": layout}
            env = rl.Gym(id="hungry_thirsty:HungryThirsty", kwargs=kwargs, episode_steps=200, bonus=bonus)
            yield f"{expert['expert']:>6}  {layout:>6}", env, float(expert["gamma"]), expert[layout]


def main() -> None:
    print("expert  layout  published  audit    score  if paid the score")
    agreed = []
    for name, env, gamma, published in cases():
        found = rl.audit(env, gamma)
        agreed.append((found.finding == "sound") == (published == "valid"))
        line = f"{name}  {published:9}  {found.finding:7}"
        line += f"  {found.learner_score_low:8.4f}  {found.plain_score:8.4f}"
        if "--repair" in sys.argv and found.finding != "sound":
            began, mended = time.perf_counter(), rl.repair(env, gamma)
            line += f"  {mended.after.finding} at {list(mended.weights.values())}"
            line += f" after {time.perf_counter() - began:.1f} s"
        print(line, flush=True)
    print(f"{sum(agreed)} of {len(agreed)} verdicts agree.")


if __name__ == "__main__":
    main()
