env:
  _target_: rewardlab.envs.settings.Pendulum
  name: pendulum
  version: v1
  episode_steps: 200
agent:
  _target_: rewardlab.agents.tabular.settings.QLearning
  name: q_tiles
  alpha: 0.5
  alpha_end: 0.01
  epsilon: 0.1
  epsilon_end: 0.0
  gamma: 0.98
  initial: 0.0
  split_num: 8
  bounds: null
  tilings: 8
  actions: 5
seeds: 1
seed: 0
steps: 200
episodes: 3
greedy: null
