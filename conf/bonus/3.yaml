name: "3"
rules:
  - {above: 750, add: 200}
  - {above: 760, add: 400}
  - {above: 765, add: 800}
vf_clip_param: 2200 # what ppo_2020 uses with this bonus
