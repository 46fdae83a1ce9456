"""Rejax's DQN and SAC. They have no n-step returns, and learn after each step of all copies."""

import optax
import rejax

from benchmarks.contenders.rejax_common import train_and_report
from benchmarks.work import assignment

work, seeds = assignment()
copies = work.batch // work.gradient_steps
shared = {
    "env": work.env,
    "total_timesteps": work.steps,
    "eval_freq": work.steps,
    "skip_initial_evaluation": True,
    "num_envs": copies,
    "num_epochs": 1,
    "buffer_size": work.steps,
    "fill_buffer": work.learning_starts,
    "batch_size": work.minibatch,
    "learning_rate": optax.linear_schedule(work.lr, 0, work.steps // copies),
    "polyak": 1 - work.tau,
    "normalize_observations": True,
    "normalize_rewards": work.agent == "dqn",  # with it, its SAC learns nothing in these steps
    "agent_kwargs": {"activation": "relu"},
}
if work.agent == "dqn":
    assert work.hidden == (64, 64)  # it has no other size
    algorithm = rejax.DQN.create(
        **shared, eps_end=work.epsilon_end, exploration_fraction=work.exploring_share
    )
else:
    algorithm = rejax.SAC.create(**shared, hidden_layer_sizes=work.hidden)
train_and_report(algorithm, work, seeds)
