env:
  _target_: rewardlab.envs.knapsack.settings.Knapsack
  name: knapsack
  instance: study
  file: null
  items:
  - - 60
    - 10
  - - 100
    - 20
  - - 120
    - 30
  capacity: 50.0
  max_count: null
  action_mode: null
  reward: null
  shaping: null
  episode_steps: null
  burst: -100.0
  bonus:
    rules: []
    name: '0'
  state_range: null
agent:
  _target_: rewardlab.agents.tabular.settings.QLearning
  name: q_learning
  alpha: 0.5
  alpha_end: null
  epsilon: 0.1
  epsilon_end: null
  gamma: 0.99
  initial:
  - -1.0
  - 1.0
  split_num: 8
  bounds: null
  tilings: 1
  actions: 5
seeds: 1
seed: 0
steps: 200
episodes: 3
greedy: null
