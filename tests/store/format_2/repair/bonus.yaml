env_weight: 1.0
terms:
  alive:
    function: kept_envs:alive
    weight: 0.0815
