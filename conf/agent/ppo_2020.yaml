# The knapsack study's learner: PPO with the defaults of Ray 1.0.
defaults:
  - ppo
  - _self_

name: ppo_2020
hidden: [256, 256]
batch_steps: 4000
copies: 20
minibatch: 128
epochs: 30
lr: 5e-5
lr_end: null
gamma: 0.99
gae_lambda: 1
clip: 0.3
entropy: 0
entropy_end: null
kl_coeff: 0.2
kl_target: 0.01
vf_coeff: 1
vf_clip_param: ${oc.select:bonus.vf_clip_param,10}
max_grad_norm: null
normalising_share: 0
scale_rewards: false
state_dependent_std: true
stack: 4
