env:
  _target_: rewardlab.Pendulum
  name: pendulum
  bonus:
    env_weight: 1.0
    terms: {}
    rules: []
    name: '0'
  episode_steps: 200
  eval_episode_steps: null
  wrappers: []
  version: v1
agent:
  _target_: rewardlab.QLearning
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
score: null
target: null
design: null
