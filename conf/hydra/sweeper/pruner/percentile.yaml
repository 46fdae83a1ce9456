_target_: optuna.pruners.PercentilePruner
percentile: 25
n_startup_trials: 5
