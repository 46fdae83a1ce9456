env:
  _target_: rewardlab.CartPole
  name: cartpole
  bonus:
    env_weight: 1.0
    terms: {}
    rules: []
    name: '0'
  episode_steps: 500
  eval_episode_steps: null
  wrappers: []
agent:
  _target_: rewardlab.RandomSearch
  name: random
seeds: 1
seed: 0
steps: 200
episodes: 3
greedy: null
score: null
target: null
design: null
