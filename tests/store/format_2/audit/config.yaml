env:
  _target_: rewardlab.Gym
  name: gym
  bonus:
    env_weight: 1.0
    terms:
      alive:
        function: kept_envs:alive
        potential: null
        info: null
        weight: 1.0
    rules: []
    name: kept_envs:alive
  id: FrozenLake-v1
  kwargs: {}
  eval_kwargs: {}
  reset_options: {}
  episode_steps: null
  eval_episode_steps: null
  wrappers: []
  masks: true
  train_on_table: true
  max_states: 200000
  keep_state: []
  ignore_state: []
agent:
  _target_: rewardlab.PPO
  name: ppo
  hidden:
  - 64
  - 64
  batch_steps: 2000
  copies: 20
  minibatch: 250
  epochs: 4
  lr: 0.003
  lr_end: 0.0
  gamma: 0.99
  gae_lambda: 0.95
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
  state_dependent_std: false
  novelty: 0.0
  imitation: 0.0
  exploring_share: 0.7
  stack: null
  device: cpu
seeds: 10
seed: 0
steps: 200000
episodes: null
greedy: null
score: null
target: null
design: null
