"""RLlib's own `Algorithm` in one process, the faster way on two cores. Its return is that of training."""

import logging
import math

import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig

from benchmarks.contenders.python_knapsack import make
from benchmarks.work import Stopwatch, assignment

ITERATIONS = 10  # each costs the same, and all fifty would take six minutes

torch.set_flush_denormal(True)
(work, seeds), watch, returns = assignment(), Stopwatch(), []
ray.init(
    "local", num_cpus=1, include_dashboard=False, _node_ip_address="127.0.0.1", logging_level=logging.ERROR
)
ray.tune.register_env("work", lambda _: make(work.env))
for seed in seeds:
    config = PPOConfig().environment("work").debugging(seed=seed)
    config.env_runners(num_env_runners=0, num_envs_per_env_runner=min(work.copies, 100))
    config.rl_module(model_config={"fcnet_hiddens": list(work.hidden), "vf_share_layers": False})
    config.training(
        train_batch_size_per_learner=work.batch,
        minibatch_size=work.minibatch,
        num_epochs=work.epochs,
        lr=work.lr,
        lambda_=work.gae_lambda,
        clip_param=work.clip,
        entropy_coeff=work.entropy,
        use_kl_loss=not work.tuned,
        vf_clip_param=math.inf,
    )
    algorithm = config.build_algo()
    with watch:
        for _ in range(ITERATIONS):
            result = algorithm.train()
    returns.append(result["env_runners"]["episode_return_mean"])
    algorithm.stop()
watch.report(ITERATIONS * work.batch * len(seeds), returns)
ray.shutdown()
