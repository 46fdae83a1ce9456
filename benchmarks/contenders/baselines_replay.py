"""The DQN and SAC of Stable-Baselines3 or of SBX, as LIBRARY says, one seed after another."""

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
library = importlib.import_module(os.environ["LIBRARY"])
(work, seeds), watch, returns = assignment(), Stopwatch(), []
fused = {} if library.__name__ == "sbx" else {"optimizer_kwargs": {"fused": True}}
shared = {
    "learning_rate": lambda left: left * work.lr,
    "buffer_size": work.steps,
    "learning_starts": work.learning_starts,
    "batch_size": work.minibatch,
    "train_freq": work.batch // work.copies,
    "gradient_steps": work.gradient_steps,
    "n_steps": work.n_steps,
    "policy_kwargs": {"net_arch": list(work.hidden), **fused},
}
if work.agent == "dqn":  # its target network moves between iterations, so by as much as ours does in one
    own = {"target_update_interval": work.batch, "tau": 1 - (1 - work.tau) ** work.gradient_steps}
    own |= {"exploration_fraction": work.exploring_share, "exploration_final_eps": work.epsilon_end}
else:
    own = {"tau": work.tau, "ent_coef": f"auto_{work.temperature}"}

for seed in seeds:
    env = VecNormalize(DummyVecEnv([partial(make, work.env)] * work.copies))
    model = getattr(library, work.agent.upper())("MlpPolicy", env, **shared, **own, seed=seed)
    with watch:
        model.learn(work.steps)
    scored = VecNormalize(
        DummyVecEnv([partial(make, work.env)] * work.episodes), training=False, norm_reward=False
    )
    scored.obs_rms = env.obs_rms
    returns.append(evaluate_policy(model, scored, work.episodes)[0])
watch.report(work.steps * len(seeds), returns)
