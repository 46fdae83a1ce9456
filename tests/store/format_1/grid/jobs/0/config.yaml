env:
  _target_: rewardlab.envs.settings.Pendulum
  name: pendulum
  version: v1
  episode_steps: 200
agent:
  _target_: rewardlab.agents.tabular.settings.QLearning
  name: q_learning
  alpha: 0.5
  alpha_end: null
  epsilon: 0.1
  epsilon_end: null
  gamma: 0.99
  initial:
  - -1.0
  - 1.0
  split_num: 8
  bounds: null
  tilings: 1
  actions: 5
seeds: 1
seed: 0
steps: 200
episodes: 3
greedy: null
