# PPO that seeks out new feasible states early, and imitates its best episode late.
defaults:
  - ppo
  - _self_

name: ppo_explore
novelty: ${when_picking:0,2} # when picking, nearly every state is feasible and new
imitation: 3
entropy: ${when_picking:0.05,0.1}
action_levels: 3
normalising_share: 1 # new states turn up until late
