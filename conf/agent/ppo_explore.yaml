# PPO that seeks out new feasible states early, and imitates its best episode late.
defaults:
  - ppo
  - _self_

name: ppo_explore
novelty: ${when_picking:0,1} # when picking, nearly every state is feasible and new
imitation: 3
entropy: 0.05
action_levels: 3
