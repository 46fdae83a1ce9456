"""DQN and SAC against known values, and against their losses in plain torch."""

import math

import numpy as np
import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution

import rewardlab as rl
from rewardlab.agents.replay.learner import Minibatch
from tests.probes import outcome, probe, trained
from tests.quirks import quirk

SIZES = {"hidden": (16,), "batch_steps": 20, "gradient_steps": 10, "minibatch": 32, "lr": 0.02, "tau": 0.3}
DQN, SAC = rl.DQN(**SIZES), rl.SAC(**SIZES)
FIRST = slice(0, 1)


def q_values(learner, *observations):
    """In the reward's own units."""
    inputs = learner.model.inputs(np.array([observations], float))
    return learner.model.outputs(learner.network, inputs)[0].T * learner.scaler.scale()[0]


def soft_values(learner, observation, *actions):
    inputs = learner.model.inputs(np.full((1, len(actions), 1), observation))
    pairs = np.concatenate([inputs, [[actions]]], 1)
    return np.array([critic(pairs)[0, 0] for critic in learner.critics]) * learner.scaler.scale()[0]


@pytest.mark.parametrize(
    ("reward", "terminates", "expected"),
    [(1, False, 10), (1, True, 1), (-1e4, False, -1e5), (1e-6, True, 1e-6)],
)
def test_both_find_the_known_value_and_look_past_a_truncation(reward, terminates, expected):
    env = probe("Constant", reward=reward, terminates=terminates)
    learner = trained(DQN.replace(gamma=0.9), env, 1500).learner
    assert q_values(learner, [0]) == pytest.approx(expected, rel=0.02)
    env = probe("Constant", reward=reward, terminates=terminates, real=True)
    learner = trained(SAC.replace(gamma=0.9, temperature=1e-9), env, 1500).learner
    assert soft_values(learner, 0, -0.5, 0.5) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("n_steps", [1, 2, 5])
@pytest.mark.parametrize("limit", [None, 3])
def test_both_discount_a_late_reward(n_steps, limit):
    """The reward comes with every third step, which ends the episode or meets its time limit."""
    expected = np.array([0.25, 0.5, 1]) / (1 - 0.5**3 if limit else 1)
    env = probe("Late", terminates=not limit).replace(episode_steps=limit)
    learner = trained(DQN.replace(gamma=0.5, n_steps=n_steps), env, 1200).learner
    assert pytest.approx(np.array([expected] * 2), rel=0.02) == q_values(learner, [0], [1], [2]).T
    env = env.replace(kwargs=env.kwargs | {"real": True})
    learner = trained(SAC.replace(gamma=0.5, n_steps=n_steps, temperature=1e-9), env, 1200).learner
    assert [soft_values(learner, place, 0).mean() for place in range(3)] == pytest.approx(expected, rel=0.03)


def test_sacs_values_hold_the_entropy_to_come():
    """With no reward, the best policy is about uniform on ±1, and earns α·log 2 at each step."""
    agent = SAC.replace(gamma=0.5, temperature=1, lr=0.005)
    learner = agent.learner(probe("Constant", reward=0, real=True).problem(), [0], 2000)
    while learner.steps < 2000:
        learner.log_temperature[...] = 0
        learner.train(learner.steps + 1)
    assert soft_values(learner, 0, -0.5, 0.5) == pytest.approx(math.log(2), rel=0.07)


@pytest.mark.parametrize("target", [-2, 0])
def test_the_temperature_holds_the_entropy_at_its_target(target):
    agent = SAC.replace(target_entropy=target, minibatch=128)
    learner = trained(agent, probe("Cue", answer="box"), 2400).learner
    assert learner.diagnostics()["entropy"] == pytest.approx(target, abs=0.3)


@pytest.mark.parametrize("n_steps", [1, 3])
@pytest.mark.parametrize("limit", [None, 1])
def test_dqns_targets_leave_out_what_is_forbidden_even_at_a_truncation(n_steps, limit):
    env = probe("Gate").replace(episode_steps=limit)
    learner = DQN.replace(gamma=0.5, n_steps=n_steps, scale_rewards=False).learner(env.problem(), [0], 200)
    learner.train(200)
    for network in (learner.network, learner.target):
        network.weights[...] = 0
        network.weights[0, -2:] = 100, 4
    minibatch = next(learner._minibatches(0, np.random.default_rng(0), 1))
    targets = learner.targets(minibatch, FIRST)[minibatch.discounts > 0]
    assert len(targets) and targets == pytest.approx(4 * minibatch.discounts[minibatch.discounts > 0])


def in_torch(network):
    """Its weights, and the function that they make."""
    weights = torch.tensor(network.weights, dtype=torch.float64, requires_grad=True)

    def function(x):
        for depth, (matrix, bias) in enumerate(network.layers(weights)):
            x = matrix @ (x.relu() if depth else x) + bias
        return x

    return weights, function


def scrambled(agent, env, actions):
    """A learner whose Adam only notes its gradients, and a minibatch for it."""
    random, learner = np.random.default_rng(0), agent.learner(env.problem(), [0], 100)
    for name, weights in learner.weights().items():
        if "weights" in name or "target" in name:
            weights[...] = random.normal(0, 0.5, weights.shape)
    inputs, next_inputs = random.standard_normal((2, 1, learner.model.encoder.size, 32), np.float32)
    minibatch = Minibatch(inputs, next_inputs, np.float32(actions), *random.random((2, 1, 32), np.float32))
    return learner, minibatch, Minibatch._make(torch.tensor(array).double() for array in minibatch)


@pytest.fixture
def gradients(monkeypatch):
    noted = []
    monkeypatch.setattr("rewardlab.nn.adam.Adam.step", lambda self, own, lr, seeds: noted.extend(own))
    return noted


@pytest.mark.parametrize("double", [True, False])
def test_dqn_has_autograds_gradient(double, gradients):
    learner, ours, batch = scrambled(DQN.replace(double=double), rl.Pendulum(), [[np.arange(32) % 5]])
    (weights, q), (old, target) = in_torch(learner.network), in_torch(learner.target)
    chosen = (q if double else target)(batch.next_inputs).argmax(1, keepdim=True)
    targets = batch.returns + batch.discounts * target(batch.next_inputs).gather(1, chosen)
    loss = (q(batch.inputs).gather(1, batch.actions.long()) - targets.detach()).square().mean()
    report = learner.learn(ours, 0.1, FIRST, None)()
    assert report["value_loss"].mean() == pytest.approx(loss.item(), rel=1e-5)
    np.testing.assert_allclose(gradients[0], torch.autograd.grad(loss, weights)[0], atol=1e-4)
    np.testing.assert_allclose(learner.target.weights, old.lerp(weights, 0.3).detach(), atol=1e-6)


def test_sac_has_autograds_gradients(gradients):
    learner, ours, batch = scrambled(
        SAC, probe("Cue", answer="boxes"), np.linspace(-1, 1, 64).reshape(1, 2, 32)
    )
    (policy, actor), *critics = map(in_torch, [learner.actor, *learner.critics])
    log_alpha = torch.tensor(learner.log_temperature, dtype=torch.float64, requires_grad=True)
    alpha = log_alpha.exp().item()

    def soft_value(networks, inputs, noise):
        mean, log_std = actor(inputs).chunk(2, 1)
        gaussian, squash = Normal(mean, log_std.clamp(-10, 2).exp()), TanhTransform(cache_size=1)
        actions = squash(mean + gaussian.scale * torch.tensor(noise))
        log_probs = TransformedDistribution(gaussian, squash).log_prob(actions).sum(1)
        value = torch.minimum(*(q(torch.cat([inputs, actions], 1)) for _, q in networks))
        return value - alpha * log_probs, log_probs

    next_noise, noise = np.random.default_rng(1).standard_normal((2, 1, 2, 32), np.float32)
    next_values, _ = soft_value(map(in_torch, learner.targets), batch.next_inputs, next_noise)
    targets = batch.returns + batch.discounts * next_values.detach()
    pairs, (values, log_probs) = (
        torch.cat([batch.inputs, batch.actions], 1),
        soft_value(critics, batch.inputs, noise),
    )
    losses = [((q(pairs) - targets).square().mean(), weights) for weights, q in critics]
    losses += [(-values.mean(), policy), (-(log_alpha * (log_probs.detach() - 2)).mean(), log_alpha)]

    report = learner.learn(ours, 0.1, FIRST, np.random.default_rng(1))()
    assert report["policy_loss"].mean() == pytest.approx(-values.mean().item(), rel=1e-4)
    for found, (loss, weights) in zip(gradients, losses, strict=True):
        np.testing.assert_allclose(found, torch.autograd.grad(loss, weights)[0], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("agent", "env", "words"),
    [
        (SAC, rl.CartPole(), "needs real actions.*agent=dqn"),
        (SAC, probe("Cue", answer="unbounded"), "needs finite bounds"),
        (DQN, probe("Cue", answer="unbounded"), r"agent\.actions=\[-1,0,1\]"),
        (DQN.replace(actions=1000), probe("Cue", answer="boxes"), "1,000,000 actions"),
        (DQN, quirk("Exclusive"), r"agent\.copies=1 .*dqn"),
    ],
)
def test_what_they_cannot_learn_is_refused(agent, env, words):
    with pytest.raises(rl.InputError, match=words):
        rl.Job(env=env, agent=agent).check(env.problem())


@pytest.mark.parametrize("agent", [DQN, SAC], ids=["dqn", "sac"])
def test_a_seed_that_diverges_fails_alone(agent):
    healthy = trained(agent, rl.Pendulum(), 200, [0, 1]).learner
    learner = agent.learner(rl.Pendulum().problem(), [0, 1], 200)
    learner.train(100)
    learner.model.policy_network.weights[1] = np.nan
    learner.train(200)
    assert list(learner.failures) == [1] and "NaN" in learner.failures[1]
    np.testing.assert_equal(learner.policy_arrays(0), healthy.policy_arrays(0))


def test_the_defaults_balance_the_pole_and_swing_the_pendulum_up():
    assert outcome(rl.DQN(), rl.CartPole(), 15_000, episodes=10).metrics["score"] > 200
    assert outcome(rl.SAC(), rl.Pendulum(), 8_000, episodes=30).metrics["score"] > -250


def test_they_take_designs_searches_and_play(cli, no_reports):
    sizes = "'agent.hidden=[8]' agent.gradient_steps=2 agent.minibatch=8 seeds=2 steps=400 episodes=2"
    ran = cli(f"env=pendulum agent=dqn,sac bonus=tests.ideas:closer {sizes} -m")
    assert [row["agent"] for row in ran.rows() if row["term.closer"]] == ["dqn", "dqn", "sac", "sac"]
    for row in ran.rows()[::2]:
        (played,) = cli(f"task=play checkpoint=out/jobs/{row['job']} show=0", f"play{row['job']}").rows()
        assert played["score"] == row["score"]
    pruning = "hydra/sweeper/pruner=halving hydra.sweeper.check_best=1 hydra.sweeper.check_seeds=1"
    ran = cli(
        f"env=pendulum agent=sac 'agent.lr=interval(0.001,0.1)' trials=5 {pruning} {sizes} -m", "search"
    )
    assert {row["state"] for row in ran.rows("trials.csv")} == {"COMPLETE", "PRUNED"}
