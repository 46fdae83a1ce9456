# PPO that seeks out new feasible states early, and imitates its best episode late.
defaults:
  - ppo
  - _self_

name: ppo_explore
novelty: 1.0
imitation: 1.0
entropy: 0.05
action_levels: 3
