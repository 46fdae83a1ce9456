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
  _target_: rewardlab.SAC
  name: sac
  hidden:
  - 8
  batch_steps: 128
  copies: 4
  gradient_steps: 32
  minibatch: 128
  buffer_size: 1000000
  learning_starts: 1000
  n_steps: 3
  lr: 0.003
  lr_end: 0.0
  gamma: 0.99
  tau: 0.05
  normalise_observations: true
  scale_rewards: true
  stack: 8
  temperature: 0.1
  target_entropy: -1.0
seeds: 1
seed: 0
steps: 600
episodes: 3
greedy: null
score: null
target: null
design: null
