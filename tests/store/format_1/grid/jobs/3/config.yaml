env:
  _target_: rewardlab.envs.settings.Pendulum
  name: pendulum
  version: v1
  episode_steps: 200
agent:
  _target_: rewardlab.agents.random_search.RandomSearch
  name: random
seeds: 1
seed: 0
steps: 200
episodes: 3
greedy: null
