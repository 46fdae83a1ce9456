# @package _global_
# Pendulum, compiled. env.version is v1 or v0.
defaults:
  - /schema/Pendulum@env
  - _self_
  - optional /tuned/pendulum@_global_: ${agent}
  - override /agent: q_learning
