name: "2"
rules:
  - {above: 750, add: 100}
  - {above: 760, add: 200}
  - {above: 765, add: 400}
vf_clip_param: 1500 # what ppo_2020 uses with this bonus
