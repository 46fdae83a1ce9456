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
  name: q_published
  alpha: 0.4762
  alpha_end: null
  epsilon: 0.1
  epsilon_end: null
  gamma: 0.8901
  initial:
  - -1.0
  - 1.0
  split_num: 10
  bounds: null
  tilings: 1
  actions: 5
seeds: 1
seed: 0
steps: 200
episodes: 3
greedy: null
score: null
target: null
design: null
