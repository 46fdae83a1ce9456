"""Running any algorithm of Rejax, with the seeds vectorised in one compiled program."""

import time

import jax
import jax.numpy as jnp
from rejax.evaluate import evaluate

from benchmarks.work import Stopwatch


def train_and_report(algorithm, work, seeds):
    algorithm, watch = algorithm.replace(eval_callback=lambda *_: ()), Stopwatch()
    keys = jnp.stack([jax.random.PRNGKey(seed) for seed in seeds])
    began = time.time()
    train = jax.jit(jax.vmap(algorithm.train)).lower(keys).compile()
    compiling = time.time() - began
    with watch:
        states, _ = jax.block_until_ready(train(keys))

    def score(state, key):
        env, params = algorithm.env, algorithm.env_params
        act = algorithm.make_act(state)
        return evaluate(act, key, env, params, work.episodes, params.max_steps_in_episode)[1].mean()

    watch.report(work.steps * len(seeds), jax.jit(jax.vmap(score))(states, keys).tolist(), compiling)
