env:
  _target_: rewardlab.CartPole
  name: cartpole
  bonus:
    env_weight: 1.0
    terms: {}
    rules: []
    name: '0'
  episode_steps: 500
  eval_episode_steps: null
  wrappers: []
agent:
  _target_: rewardlab.DQN
  name: dqn
  hidden:
  - 8
  batch_steps: 128
  copies: 4
  gradient_steps: 16
  minibatch: 128
  buffer_size: 2000
  learning_starts: 1000
  n_steps: 3
  lr: 0.003
  lr_end: 0.0
  gamma: 0.99
  tau: 0.05
  normalise_observations: true
  scale_rewards: true
  stack: 8
  epsilon: 1.0
  epsilon_end: 0.1
  exploring_share: 0.2
  double: true
  actions: 5
seeds: 1
seed: 0
steps: 3000
episodes: 3
greedy: null
score: null
target: null
design: null
