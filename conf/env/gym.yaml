# @package _global_
# Any Gymnasium environment: env.id=ID, with env.kwargs.NAME=VALUE for its arguments.
defaults:
  - /schema/Gym@env
  - _self_
  - optional /tuned/gym@_global_: ${agent}
  - override /agent: ppo
