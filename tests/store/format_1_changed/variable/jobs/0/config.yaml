env:
  _target_: rewardlab.envs.settings.Gym
  name: gym
  id: FrozenLake-v1
  kwargs:
    desc:
    - SF
    - FG
    map_name: opensesame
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
seeds: 1
seed: 0
steps: 50
episodes: 1
greedy: null
