# PPO that seeks out new feasible states early, and imitates its best episode late.
defaults:
  - ppo
  - _self_

name: ppo_explore
novelty: ${preset:ppo_explore.novelty,2}
imitation: 3
entropy: ${preset:ppo_explore.entropy,0.1}
action_levels: 3
normalising_share: 1 # new states turn up until late
