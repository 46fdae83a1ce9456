# @package _global_
agent:
  copies: 400 # an iteration is 400 whole episodes, as in the study
  vf_clip_param: ${oc.select:bonus.vf_clip_param,800}
