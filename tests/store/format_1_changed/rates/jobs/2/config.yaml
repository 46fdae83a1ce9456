env:
  _target_: rewardlab.envs.settings.CartPole
  name: cartpole
  episode_steps: 500
agent:
  _target_: rewardlab.agents.ppo.settings.PPO
  name: ppo
  hidden:
  - 4
  batch_steps: 100
  copies: 10
  minibatch: 50
  epochs: 4
  lr: 0.03
  lr_end: 0.0
  gamma: 0.99
  gae_lambda: 0.98
  clip: 0.2
  entropy: 0.01
  entropy_end: 0.0
  kl_coeff: 0.0
  kl_target: 0.01
  vf_coeff: 1.0
  vf_clip_param: null
  max_grad_norm: null
  normalising_share: 0.25
  scale_rewards: true
  action_levels: null
  novelty: 0.0
  imitation: 0.0
  exploring_share: 0.7
  stack: null
  device: cpu
seeds: 1
seed: 0
steps: 100
episodes: 1
greedy: null
