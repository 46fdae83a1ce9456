env:
  _target_: rewardlab.Knapsack
  name: knapsack
  bonus:
    env_weight: 1.0
    terms: {}
    rules:
    - above: 750.0
      add: 100.0
    - above: 760.0
      add: 200.0
    - above: 765.0
      add: 400.0
    name: '2'
  instance: study
  file: null
  items: null
  capacity: null
  max_count: null
  action_mode: null
  reward: null
  shaping: null
  episode_steps: null
  burst: -100.0
  state_range: null
agent:
  _target_: rewardlab.PPO
  name: ppo_explore
  hidden:
  - 8
  batch_steps: 200
  copies: 10
  minibatch: 100
  epochs: 4
  lr: 0.003
  lr_end: 0.0
  gamma: 0.99
  gae_lambda: 0.98
  clip: 0.2
  entropy: 0.1
  entropy_end: 0.0
  kl_coeff: 0.0
  kl_target: 0.01
  vf_coeff: 1.0
  vf_clip_param: null
  max_grad_norm: null
  normalising_share: 1.0
  scale_rewards: true
  action_levels: 3
  state_dependent_std: false
  novelty: 2.0
  imitation: 3.0
  exploring_share: 0.7
  stack: null
  device: cpu
seeds: 2
seed: 0
steps: 1000
episodes: 20
greedy: null
score: null
target: null
design: null
