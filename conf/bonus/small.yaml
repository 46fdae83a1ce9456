name: small
rules:
  - {above: 375, add: 200}
vf_clip_param: 60 # what ppo_2020 uses with this bonus
