name: "1"
rules:
  - {above: 750, add: 100}
  - {above: 760, add: 100}
  - {above: 765, add: 100}
vf_clip_param: 1100 # what ppo_2020 uses with this bonus
