"""Rejax's PPO."""

import jax
import jax.numpy as jnp
import optax
import rejax
from flax import struct
from gymnax.environments import environment, spaces

from benchmarks.contenders.rejax_common import train_and_report
from benchmarks.work import (
    BONUSES,
    BURST,
    CAPACITY,
    EPISODE_STEPS,
    MOST,
    VALUES,
    WEIGHTS,
    assignment,
)


@struct.dataclass
class State(environment.EnvState):
    counts: jax.Array


class Knapsack(environment.Environment):
    default_params = environment.EnvParams(max_steps_in_episode=EPISODE_STEPS)
    num_actions = 2 * len(VALUES) + 1

    def reset_env(self, key, params):
        counts = jnp.zeros(len(VALUES))
        return counts, State(0, counts)

    def step_env(self, key, state, action, params):
        change = (jnp.arange(len(VALUES)) == action // 2) * (2 * (action % 2) - 1)
        counts = jnp.clip(state.counts + change, 0, MOST)
        value = jnp.where(counts @ jnp.array(WEIGHTS) <= CAPACITY, counts @ jnp.array(VALUES), BURST)
        reward = value + sum(add * (value > above) for above, add in BONUSES)
        return counts, State(state.time + 1, counts), reward, state.time + 1 == EPISODE_STEPS, {}

    def action_space(self, params=None):
        return spaces.Discrete(self.num_actions)

    def observation_space(self, params=None):
        return spaces.Box(0, MOST, (len(VALUES),))


class GreedyPPO(rejax.PPO):
    """Scored on its likeliest actions, as the others are on CartPole."""

    def make_act(self, state):
        def likeliest(actor, observation):
            return actor.action_logits(actor.features(observation[None])).argmax()

        return lambda observation, key: self.actor.apply(state.actor_ts.params, observation, method=likeliest)


work, seeds = assignment()
# Rejax needs minibatches that divide the batch: the study's become 32 of 125, in place of 31 of 128.
minibatches = next(n for n in range(work.batch // work.minibatch, work.batch) if work.batch % n == 0)
updates = work.steps // work.batch * work.epochs * minibatches
algorithm = (rejax.PPO if work.env == "knapsack" else GreedyPPO).create(
    env=Knapsack() if work.env == "knapsack" else work.env,
    total_timesteps=work.steps,
    eval_freq=work.steps,
    skip_initial_evaluation=True,
    num_envs=work.copies,
    num_steps=work.batch // work.copies,
    num_epochs=work.epochs,
    num_minibatches=minibatches,
    learning_rate=optax.linear_schedule(work.lr, 0, updates) if work.tuned else work.lr,
    gae_lambda=work.gae_lambda,
    clip_eps=work.clip,
    ent_coef=work.entropy,
    normalize_observations=work.normalise_observations,
    normalize_rewards=work.tuned,
    agent_kwargs={"activation": "tanh", "hidden_layer_sizes": work.hidden},
)
train_and_report(algorithm, work, seeds)
