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
  _target_: rewardlab.RLlibPPO
  name: rllib_ppo
  config:
    train_batch_size_per_learner: 200
    num_envs_per_env_runner: 2
    minibatch_size: 100
    num_epochs: 2
    shuffle_batch_per_epoch: true
    lr: 0.003
    gamma: 0.99
    lambda_: 0.95
    clip_param: 0.2
    entropy_coeff: 0.0
    use_kl_loss: true
    kl_coeff: 0.2
    kl_target: 0.02
    use_critic: true
    vf_loss_coeff: 1.0
    vf_clip_param: null
    grad_clip: null
    grad_clip_by: global_norm
    model:
      fcnet_hiddens:
      - 8
      fcnet_activation: tanh
      fcnet_use_layernorm: false
      head_fcnet_hiddens: []
      head_fcnet_activation: relu
      vf_share_layers: false
      free_log_std: false
      log_std_clip_param: 20.0
  normalise_observations: true
  scale_rewards: true
seeds: 1
seed: 0
steps: 400
episodes: 3
greedy: null
score: null
target: null
design: null
