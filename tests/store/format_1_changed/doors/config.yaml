env:
  _target_: rewardlab.envs.settings.Gym
  name: gym
  id: stored_envs:StoredDoors-v0
  kwargs: {}
  eval_kwargs: {}
  episode_steps: null
agent:
  _target_: rewardlab.agents.tabular.settings.QLearning
  name: q_learning
  alpha: 0.5
  alpha_end: 0.0
  epsilon: 1.0
  epsilon_end: 0.0
  gamma: 0.99
  initial: 0.0
  split_num: 8
  bounds: null
  tilings: 1
  actions: 5
seeds: 4
seed: 0
steps: 1000
episodes: 1
greedy: null
