_target_: optuna.pruners.SuccessiveHalvingPruner
reduction_factor: 4
