# @package _global_
defaults:
  - override /bonus: expert

episodes: 50

hydra:
  sweeper:
    params:
      bonus.terms.hungry_thirsty.weight: interval(-1,1)
      bonus.terms.hungry.weight: interval(-1,1)
      bonus.terms.thirsty.weight: interval(-1,1)
      bonus.terms.neither.weight: interval(-1,1)
