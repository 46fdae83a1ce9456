"""Random programs get the right table or none. `python -m benchmarks.programs` runs thousands."""

import numpy as np
import pytest

from tests.mdp.programs import program
from tests.mdp.programs_judge import compared, imported, judge
from tests.mdp.programs_oracle import Oracle


def test_no_table_is_wrong_and_most_programs_get_one(tmp_path):
    judgements = {seed: judge(seed, tmp_path) for seed in range(48)}
    assert {seed: each.reason for seed, each in judgements.items() if each.verdict == "wrong"} == {}
    assert sum(each.verdict == "right" for each in judgements.values()) > len(judgements) / 2


@pytest.mark.parametrize("seed", range(0, 60, 5))
def test_real_episodes_are_paths_in_the_oracles_graph(seed, tmp_path):
    written, random = program(seed), np.random.default_rng(0)
    with imported(written, "played_program", tmp_path) as module:
        graph = Oracle(module, written).graph()
        for episode in range(5):
            env = module.Program()
            observation, _ = env.reset(seed=episode)
            states = np.flatnonzero((graph.start > 0) & (graph.observations == observation))
            for action in random.integers(env.action_space.n, size=written.limit):
                observation, reward, terminated, truncated, _ = env.step(action)
                fits = np.isin(graph.state, states) & (graph.action == action) & (graph.reward == reward)
                states = graph.next_state[fits & (graph.observations[graph.next_state] == observation)]
                assert len(states)
                if terminated or truncated:
                    break


def test_one_wrong_reward_past_the_start_is_noticed(tmp_path):
    written = program(0)
    with imported(written, "changed_program", tmp_path) as module:
        graph = Oracle(module, written).graph()
    reward = graph.reward.copy()
    reward[np.argmax(graph.state == 3)] += 0.01
    assert compared(graph, graph).verdict == "right"
    assert compared(graph._replace(reward=reward), graph).verdict == "wrong"
