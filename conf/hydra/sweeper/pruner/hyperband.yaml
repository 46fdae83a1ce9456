_target_: optuna.pruners.HyperbandPruner
reduction_factor: 3
