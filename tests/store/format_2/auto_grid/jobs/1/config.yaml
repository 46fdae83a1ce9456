env:
  _target_: rewardlab.Gym
  name: gym
  bonus:
    env_weight: 1.0
    terms:
      alive:
        function: kept_envs:alive
        potential: null
        info: null
        weight: 1.0
    rules: []
    name: kept_envs:alive
  id: FrozenLake-v1
  kwargs: {}
  eval_kwargs: {}
  reset_options: {}
  episode_steps: null
  eval_episode_steps: null
  wrappers: []
  masks: true
  train_on_table: true
  max_states: 200000
  keep_state: []
  ignore_state: []
agent:
  _target_: rewardlab.QLearning
  name: q_learning
  alpha: 0.5
  alpha_end: 0.0
  epsilon: 1.0
  epsilon_end: 0.0
  gamma: 0.99
  initial: 0.0
  split_num: 8
  bounds: null
  tilings: 1
  actions: 5
seeds: 8
seed: 0
steps: 2000
episodes: 5
greedy: null
score: null
target: null
design: null
