"""rewardlab's presets, as a worker runs them."""

import os
import time

from benchmarks.work import ReplayWork, Stopwatch, assignment
from rewardlab import configure, this_process
from rewardlab.running.problems import Problems
from rewardlab.running.training import Training

KNAPSACK = "env=knapsack state_range=c bonus=2"
ENVS = {
    "CartPole-v1": "env=cartpole",
    "Acrobot-v1": "env=gym env.id=Acrobot-v1",
    "Pendulum-v1": "env=pendulum",
    "Taxi-v3": f"env=gym env.id=Taxi-v3 agent=q_learning env.train_on_table={os.getenv('TABLE', 'true')}",
    "FrozenLake-v1": "env=gym env.id=FrozenLake-v1",
}

work, seeds = assignment()
if isinstance(work, ReplayWork):
    line = f"{ENVS[work.env]} agent={work.agent}"
else:
    line = ENVS.get(work.env) or f"{KNAPSACK} agent={'ppo' if work.tuned else 'ppo_2020'}"
job = configure(*line.split(), f"steps={work.steps}", f"episodes={work.episodes}")
if isinstance(work, ReplayWork):
    shared = {name: value for name, value in vars(work).items() if name in type(job.agent).model_fields}
    assert job.agent == job.agent.replace(**shared, batch_steps=work.batch)
elif job.agent.name != "q_learning":
    shared = {"hidden": work.hidden, "copies": work.copies, "batch_steps": work.batch, "epochs": work.epochs}
    shared |= {"gae_lambda": work.gae_lambda, "entropy": work.entropy}
    assert job.agent == job.agent.replace(**shared, minibatch=work.minibatch, lr=work.lr, clip=work.clip)
with this_process(1) as (worker,):
    problem = Problems().of(job, worker)  # with its table, if that is cheap
watch, returns, size = Stopwatch(), [], job.agent.group_size(problem)

job.agent.learner(problem, [0], 1)  # imports what the agent needs
began = time.time()
Training(job.changed({"steps": 1}), problem, [0], None).advance(1, 1e9)  # loads the compiled code
loading = time.time() - began

for start in range(0, len(seeds), size):
    with watch:
        training = Training(job, problem, seeds[start : start + size], None)
        # No peer evaluates while it trains. With CURVE, we do as a real run does, for the score's curve.
        training.follows_score &= "CURVE" in os.environ
        training.advance(work.steps, 1e9)
    returns += [result.metrics["return_with_bonus"] for result, _ in training.outcomes("finished")]
watch.report(work.steps * len(seeds), returns, loading)
