# @package _global_
# CartPole-v1, compiled.
defaults:
  - /schema/CartPole@env
  - _self_
  - optional /tuned/cartpole@_global_: ${agent}
  - override /agent: ppo
