"""Made-up results with known answers."""

import numpy as np
import pytest

from rewardlab.reports.formats.console import print_results
from rewardlab.store.records import JobRecord, Results, Search, SeedResult, Trial

RULES = {"0": [], "1": [100, 100, 100], "2": [100, 200, 400], "3": [200, 400, 800]}
RANGES = {"a": (-10, 10), "b": (0, 5), "c": (0, 3)}


class Make:
    @staticmethod
    def seed(number, score, steps=1000, **metrics):
        noise = np.random.default_rng(number).normal(size=20) * 10
        returns = (score - 300 * np.exp(-np.arange(20) / 4) + noise).tolist()
        curve = {"steps": np.linspace(50, steps, 20).tolist(), "score": returns, "episode_length": [10] * 20}
        return SeedResult(number, "finished", steps, {"score": score, "return_mean": score} | metrics, curve)

    def knapsack(self, values, state_range="c", bonus="2", perfect=None, agent="ppo", **env):
        extra = {"value_mode_count": 995, "return_with_bonus": 9000}
        seeds = [self.seed(k, v, value_mode=v, value_best=v, **extra) for k, v in enumerate(values)]
        for seed in seeds:
            seed.details = {"packing": []}
        labels = {"env": "knapsack", "agent": agent, "action_mode": "single", "reward": "value"}
        swept = {"state_range": state_range, "bonus": bonus}
        rules = [{"above": a, "add": b} for a, b in zip((750, 760, 765), RULES[bonus], strict=False)]
        low, high = RANGES.get(state_range, (0, 3))
        study = {"_target_": "rewardlab.Knapsack", "instance": "study"}
        study |= dict.fromkeys(("action_mode", "reward", "file", "items"))
        study |= {"episode_steps": None, "burst": -100, "bonus": {"rules": rules}}
        config = {"env": study | {"state_range": {"low": low, "high": high}} | env, "steps": 1000}
        reference = {"optimum": 770, "best_ratio_first": 720}
        audit = perfect and self.audit(perfect)
        return JobRecord(0, "cell", swept, labels | swept, config, seeds, reference, audit)

    @staticmethod
    def audit(value):
        paths = {"path": [value], "path_counts": [[1]], "discounted_path": [value], "gamma": 0.99}
        returns = {"best_return": 9760, "discounted_return": 9000, "bonus_needed": 0 if value == 770 else 30}
        values = {"optimum": 770, "best_path_value": value, "discounted_path_value": value}
        return paths | returns | values | {"reaches_optimum": value == 770}

    def control(self, returns, swept=None, role="cell", first_seed=0, **labels):
        seeds = [self.seed(first_seed + k, score) for k, score in enumerate(returns)]
        labels = {"env": "pendulum", "agent": "q_learning"} | labels
        return JobRecord(
            0, role, swept or {}, labels, {"env": {"_target_": labels["env"]}, "steps": 1000}, seeds
        )

    @staticmethod
    def results(records, **fields):
        for number, record in enumerate(records):
            record.number = number
        usual = {
            "kind": "grid" if len(records) > 1 else "run",
            "id": "x",
            "command": "python -m src.main env=knapsack -m",
            "experiment": None,
            "axes": list(records[0].swept) if records else [],
            "planned": len(records),
            "created": "2027-01-02T08:00:00",
            "versions": {"rewardlab": "0.1.0", "torch": "2.13.0"},
        }
        return Results(**usual | fields, records=records)

    def search(self):
        """Two complete trials, one pruned and one failed; trial 1 and the untuned config are checked."""
        points = [{"agent.alpha": 0.123456 / 3**k, "agent.hidden": [8 + k % 2]} for k in range(4)]
        records = [self.control([-900 + 500 * k, -700 + 500 * k], points[k], "trial") for k in range(4)]
        records[2].seeds = [SeedResult(k, "pruned", 250) for k in range(2)]
        records[3].seeds = [SeedResult(k, "failed", 10, error="the loss is NaN") for k in range(2)]
        records.append(self.control([-500, -450, -400, -350, -300], points[1], "check", 100))
        records.append(self.control([-800] * 5, {}, "check", 100))
        ends = [("COMPLETE", -800), ("COMPLETE", -300), ("PRUNED", None), ("FAIL", None)]
        trials = [Trial(k, state, value, points[k]) for k, (state, value) in enumerate(ends)]
        command = "rewardlab " + "agent.alpha=0.041152 " * 9 + "seed=100"
        search = Search(
            "return_mean", "maximize", 4, ["agent.alpha"], trials, {"4": 1, "5": None}, 4, command
        )
        return self.results(records, kind="search", planned=4, search=search)


@pytest.fixture
def make():
    return Make()


@pytest.fixture
def printed(capsys):
    """The console's output; unless `raw`, with each run of white space as one space."""

    def run(results, raw=False):
        print_results(results)
        output = capsys.readouterr().out
        return output if raw else " ".join(output.split())

    return run
