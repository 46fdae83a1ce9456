"""The PPO of Stable-Baselines3, or with LIBRARY=sbx of its twin in JAX, one seed after another."""

import importlib
import os
import warnings
from functools import partial

import torch
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from benchmarks.contenders.python_knapsack import make
from benchmarks.work import Stopwatch, assignment

warnings.simplefilter("ignore")
torch.set_flush_denormal(True)
torch.distributions.Distribution.set_default_validate_args(False)
library = importlib.import_module(os.getenv("LIBRARY", "stable_baselines3"))
fused = {} if library.__name__ == "sbx" else {"optimizer_kwargs": {"fused": True}}
(work, seeds), watch, returns = assignment(), Stopwatch(), []
for seed in seeds:
    env = VecNormalize(
        DummyVecEnv([partial(make, work.env)] * work.copies),
        norm_obs=work.normalise_observations,
        norm_reward=work.tuned,
    )
    model = library.PPO(
        "MlpPolicy",
        env if work.tuned else env.venv,
        learning_rate=(lambda left: left * work.lr) if work.tuned else work.lr,
        n_steps=work.batch // work.copies,
        batch_size=work.minibatch,
        n_epochs=work.epochs,
        gae_lambda=work.gae_lambda,
        clip_range=work.clip,
        ent_coef=work.entropy,
        max_grad_norm=1e9,
        policy_kwargs={"net_arch": list(work.hidden), **fused},
        seed=seed,
    )
    with watch:
        model.learn(work.steps)
    env.training = env.norm_reward = False
    returns.append(evaluate_policy(model, env, work.episodes, deterministic=work.env != "knapsack")[0])
watch.report(work.steps * len(seeds), returns)
