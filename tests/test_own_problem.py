"""An optimisation problem from outside the package, with its own metric, reference value and table column."""

import itertools
from typing import NamedTuple

import numpy as np

import rewardlab as rl

EDGES = ((0, 1), (1, 2), (2, 3), (3, 0), (0, 2))


class Cutting(NamedTuple):
    """Put one node after another on one side. The state is the next node, the cut, and each node's side."""

    edges: np.ndarray

    def reset(self, state, key, observation):
        state[0] = state[1] = observation[0] = 0

    def step(self, state, action, observation):
        node, gain = int(state[0]), 0.0
        state[2 + node] = action[0]
        for k in range(len(self.edges)):
            a, b = self.edges[k, 0], self.edges[k, 1]
            gain += max(a, b) == node and state[2 + a] != state[2 + b]
        state[0], state[1], observation[0] = node + 1, state[1] + gain, min(node + 1, 3)
        return gain, gain, int(node == 3)

    def record(self, state, record):
        record[0] = max(record[0], state[1])


class CutView(rl.View):
    metric, metric_name = "uncut", "edges left uncut"
    maximise = False

    def columns(self, results, cells):
        return {"best met": [f"{max(cell.record.metric('best_cut')):g} edges" for cell in cells]}, [
            "Of five."
        ]


class MaxCut(rl.Env):
    name: str = "max_cut"

    def problem(self):
        return rl.CompiledProblem(
            dynamics=Cutting(np.array(EDGES)),
            observations=(rl.Dimension("node", 0, 3, "category"),),
            actions=rl.Choices((2,)),
            state_size=6,
            episode_steps=4,
            blank_record=(0,),
        )

    def metrics(self, evaluation):
        return {
            "uncut": len(EDGES) - evaluation.records.mean(),
            "best_cut": evaluation.training_records.max(),
        }

    def reference(self):
        sides = itertools.product((0, 1), repeat=4)
        return {"optimum": min(sum(side[a] == side[b] for a, b in EDGES) for side in sides)}

    @classmethod
    def view(cls):
        return CutView()


def test_it_gets_all_that_the_knapsack_gets(cli, tmp_path):
    (tmp_path / "mine/env").mkdir(parents=True)
    (tmp_path / "mine/env/max_cut.yaml").write_text(f"_target_: {__name__}.MaxCut")
    ran = cli("--config-dir mine env=max_cut agent=random,ppo seeds=5 steps=30000 episodes=50 -m")
    assert {(row["uncut"], row["best_cut"], row["optimum"]) for row in ran.rows()[5:]} == {("1", "4", "1")}
    for text in (ran.out, cli("task=report").out):
        assert "Edges left uncut in evaluation, where lower is better" in text and "Of five." in text
        rows = [" ".join(line.split()) for line in text.splitlines()]
        assert any(row.startswith("ppo 1.000 to 1.000 4 edges 5/5") for row in rows)
        assert [row.split()[0] for row in rows if row.endswith(" best")] == ["ppo"]
    assert cli(f"task=play checkpoint={ran.folder}/jobs/1", "play").rows()[0]["uncut"] == "1"
