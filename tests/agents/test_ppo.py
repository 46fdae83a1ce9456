import math
from functools import partial

import numpy as np
import pytest
import torch
from torch import distributions

from rewardlab import PPO, CartPole, Knapsack, Pendulum, configure
from rewardlab.agents.ppo.inputs import inputs_of
from rewardlab.agents.ppo.learner import explained_variance
from rewardlab.agents.ppo.loss import policy_loss, value_loss
from rewardlab.agents.ppo.minibatches import Minibatch, Samples, minibatches
from rewardlab.agents.ppo.rollout import collect, generalised_advantages
from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED, Dimension, Ranges
from rewardlab.nn.distributions import Categorical, Gaussian
from rewardlab.nn.networks import ALL, Network
from rewardlab.nn.normalisers import Encoder
from rewardlab.nn.on_torch import TorchAdam, TorchNetwork
from tests.probes import outcome, probe, trained

SMALL = PPO(hidden=(16,), batch_steps=200, copies=20, minibatch=50)


def generators(count=2):
    return [np.random.default_rng(seed) for seed in range(count)]


def test_advantages_by_hand():
    # γ 0.9, λ 0.5. The errors are 1 + 1.8 − 1 = 1.8, 2 − 2 = 0, 3 + 3.6 − 3 = 3.6 and 4 + 4.5 − 4 = 4.5.
    def column(*numbers):
        return np.array(numbers).reshape(1, -1, 1)

    rewards, before = column(1, 2, 3, 4), column(1, 2, 3, 4)
    ended = column(RUNNING, TERMINATED, RUNNING, TRUNCATED).astype(np.int8)
    found = generalised_advantages(PPO(gamma=0.9, gae_lambda=0.5), rewards, before, column(2, 0, 4, 5), ended)
    assert found.ravel() == pytest.approx([1.8, 0, 3.6 + 0.45 * 4.5, 4.5])


def test_the_studys_loss_by_hand():
    def row(*numbers):
        return np.array([numbers], float)

    distribution = Categorical((2,))
    new, old = (np.log(p).reshape(1, 1, 2, 1).repeat(3, -1) for p in ([0.8, 0.2], [0.5, 0.5]))
    actions = np.array([[[0, 1, 1]]])
    samples = Samples(
        actions, old, distribution.log_prob(old, actions), row(0, 0, 0), row(1, -1, 2), row(40, 7, 0)
    )
    agent, minibatch = PPO(clip=0.3, vf_clip_param=10, kl_coeff=0.2), Minibatch(None, None, 1 / 3, samples)
    _, of_policy = policy_loss(agent, distribution, new, minibatch, row(0.2), ent_coef=0.1)
    _, of_value = value_loss(agent, row(30, 5, 30), minibatch)
    assert {name: numbers.mean() for name, numbers in (of_policy() | of_value()).items()} == pytest.approx(
        {
            "policy_loss": -(1.3 * 1 + 0.7 * -1 + 0.4 * 2) / 3,  # the ratios are 1.6, 0.4 and 0.4
            "value_loss": ((10 - 40) ** 2 + (5 - 7) ** 2 + (30 - 0) ** 2) / 3,
            "kl": 0.5 * math.log(0.5 / 0.8) + 0.5 * math.log(0.5 / 0.2),
            "entropy": -(0.8 * math.log(0.8) + 0.2 * math.log(0.2)),
            "clip_fraction": 1,
        }
    )


def torchs_categorical(outputs):
    return distributions.Categorical(logits=outputs.unflatten(1, (2, 3)).transpose(2, 3))


def torchs_gaussian(outputs):
    return distributions.Normal(outputs[:, :3], outputs[:, 3:].exp())


@pytest.mark.parametrize(
    ("ours", "torchs"),
    [(Categorical((3, 3)), torchs_categorical), (Gaussian(Ranges((0,) * 3, (1,) * 3)), torchs_gaussian)],
)
def test_the_losses_have_autograds_gradients(ours, torchs):
    torch.manual_seed(0)
    outputs, values = -torch.rand(2, 6, 500).double(), torch.randn(2, 500).double()
    old_outputs = outputs - 0.4 * torch.rand(2, 6, 500)
    old, new = torchs(old_outputs), torchs(outputs.requires_grad_())
    actions, (old_values, advantages, returns) = old.sample(), torch.randn(3, 2, 500).double()
    kl_coef = torch.tensor([[0.2], [3]]).double()

    ratio = (new.log_prob(actions) - old.log_prob(actions)).sum(1).exp()
    held = old_values + (values.requires_grad_() - old_values).clamp(-0.5, 0.5)
    expected = {
        "policy_loss": -torch.minimum(ratio * advantages, ratio.clamp(0.7, 1.3) * advantages),
        "value_loss": torch.maximum((values - returns) ** 2, (held - returns) ** 2),
        "kl": distributions.kl_divergence(old, new).sum(1),
        "entropy": new.entropy().sum(1),
    }
    loss = expected["policy_loss"] + 0.7 * expected["value_loss"]
    (loss + kl_coef * expected["kl"] - 0.1 * expected["entropy"]).mean(1).sum().backward()

    agent, old_params = (
        PPO(clip=0.3, vf_clip_param=0.5, vf_coeff=0.7, kl_coeff=1),
        ours.params(old_outputs.numpy()),
    )
    log_probs = ours.log_prob(old_params, actions.numpy())
    np.testing.assert_allclose(log_probs, old.log_prob(actions).sum(1))
    samples = Samples(
        actions.numpy(), old_params, log_probs, *(x.numpy() for x in (old_values, advantages, returns))
    )
    dist_params, minibatch = ours.params(outputs.detach().numpy()), Minibatch(None, None, 1 / 500, samples)
    policy_grad, of_policy = policy_loss(agent, ours, dist_params, minibatch, kl_coef.numpy(), 0.1)
    value_grad, of_value = value_loss(agent, values.detach().numpy(), minibatch)
    np.testing.assert_allclose(policy_grad, outputs.grad, atol=1e-12)
    np.testing.assert_allclose(value_grad, values.grad, atol=1e-12)
    for name, numbers in expected.items():
        np.testing.assert_allclose((of_policy() | of_value())[name], numbers.detach(), atol=1e-9)


def test_explained_variance_by_hand():
    returns = np.array([[0.0, 2], [0, 2], [0, 2], [1, 1]])
    with np.errstate(all="ignore"):
        found = explained_variance(np.array([[5, 7], [1, 1], [0, 1], [0, 3]]), returns)
    assert found.tolist() == [1, 0, 0.75, 0]


def test_ppo_2020_has_the_studys_settings():
    agent = configure("agent=ppo_2020", "bonus=2").agent
    expected = {
        **{
            "hidden": (256, 256),
            "batch_steps": 4000,
            "minibatch": 128,
            "epochs": 30,
            "lr": 5e-5,
            "lr_end": None,
        },
        **{"gamma": 0.99, "gae_lambda": 1, "clip": 0.3, "entropy": 0, "kl_coeff": 0.2, "kl_target": 0.01},
        **{"vf_coeff": 1, "vf_clip_param": 1500, "max_grad_norm": None, "action_levels": None},
        **{"normalising_share": 0, "scale_rewards": False, "novelty": 0, "imitation": 0},
        "state_dependent_std": True,
    }
    assert {key: getattr(agent, key) for key in expected} == expected
    cells = [
        ["bonus=0"],
        ["bonus=1"],
        ["bonus=3"],
        ["env=knapsack_small"],
        ["env=knapsack_small", "bonus=small"],
    ]
    assert [configure("agent=ppo_2020", *cell).agent.vf_clip_param for cell in cells] == [
        800,
        1100,
        2200,
        10,
        60,
    ]


def test_weights_start_as_in_the_study():
    network = Network((6, 32, 32, 13), generators())
    for (matrix, bias), norm in zip(network.layers(network.weights), (1, 1, 0.01), strict=True):
        assert np.linalg.norm(matrix, axis=2) == pytest.approx(norm, rel=1e-5)
        assert not bias.any()


def test_choices_are_drawn_by_their_probabilities():
    distribution = Categorical((3, 2))
    logits = np.log([0.2, 0.3, 0.5, 0.9, 0.1, 0.7]).reshape(1, 6, 1).repeat(20_000, -1)
    noise = distribution.noise(generators()[0], (1, 2, 20_000))
    shares = [
        np.bincount(row, minlength=3) / 20_000
        for row in distribution.sample(distribution.params(logits), noise)[0]
    ]
    assert np.array(shares) == pytest.approx(np.array([[0.2, 0.3, 0.5], [0.9, 0.1, 0]]), abs=0.01)


def collected(agent, env):
    learner = agent.learner(env.problem(), [0, 1], 10**4)
    learner.train(400)
    rollout = collect(learner.model, learner.batch, 10, generators())
    return learner, rollout


def inputs_and_samples(learner, rollout):
    inputs = inputs_of(learner.model, rollout.observations)
    return inputs, learner._samples(rollout, inputs, rollout.rewards)


@pytest.mark.parametrize("mode", ["single", "all"])
def test_computing_equal_observations_once_changes_no_gradient(mode):
    agent = SMALL.replace(kl_coeff=0.2, vf_clip_param=1, minibatch=64)
    learner, rollout = collected(agent, Knapsack(action_mode=mode))
    seeds = slice(1, 2)
    shared = next(minibatches(agent, *inputs_and_samples(learner, rollout), generators(), seeds))[0]
    learner.model.deduplicate = False
    plain = next(minibatches(agent, *inputs_and_samples(learner, rollout), generators(), seeds))[0]
    assert shared.inputs.shape[2] < plain.inputs.shape[2] == 64
    learner.train(600)  # so that the policy is no longer the one that acted
    found = [learner._gradients(minibatch, 0.1, seeds) for minibatch in (shared, plain)]
    torch.testing.assert_close(*((gradients, report()) for gradients, report in found), atol=1e-6, rtol=1e-4)


def test_minibatches_are_shuffled_once_and_reordered_each_epoch():
    inputs, samples = inputs_and_samples(*collected(SMALL, CartPole()))
    numbered = samples._replace(returns=np.tile(np.arange(200.0), (2, 1)))
    epochs = minibatches(SMALL.replace(minibatch=16, epochs=2), inputs, numbered, generators(), ALL)
    first, second = ([tuple(m.samples.returns[0].tolist()) for m in epoch] for epoch in epochs)
    assert len(first) == 12 and len(set(np.ravel(first))) == 192
    assert first != second and set(first) == set(second)


@pytest.mark.parametrize("env", [Pendulum(), Knapsack()], ids=["real", "whole"])
def test_the_gpus_code_learns_as_the_cpus_and_resumes_from_it(env, monkeypatch):
    agent = SMALL.replace(minibatch=200, max_grad_norm=0.5, kl_coeff=0.2, imitation=1, exploring_share=0.1)
    on_cpu = agent.learner(env.problem(), [0, 1], 600)
    on_cpu.train(200)
    backend = partial(TorchNetwork, device="cpu"), TorchAdam
    monkeypatch.setattr("rewardlab.agents.ppo.model._backend", lambda device: backend)
    on_torch = agent.learner(env.problem(), [0, 1], 600)
    on_torch.restore(on_cpu.state())
    on_torch.steps = 200
    for learner in (on_cpu, on_torch):
        learner.train(400)
    torch.testing.assert_close(on_torch.model.adam.state(), on_cpu.model.adam.state(), atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(on_torch.policy_arrays(1), on_cpu.policy_arrays(1), atol=1e-4, rtol=1e-3)


def test_a_seed_that_turns_nan_harms_no_other():
    healthy = trained(SMALL, Pendulum(), 1000, [0, 1]).learner
    learner = SMALL.learner(Pendulum().problem(), [0, 1], 1000)
    learner.train(400)
    learner.batch.copies.states[-1] = np.nan
    learner.train(1000)
    assert list(learner.failures) == [1] and "NaN" in learner.failures[1]
    np.testing.assert_equal(learner.policy_arrays(0), healthy.policy_arrays(0))


@pytest.mark.parametrize(("target", "factor"), [(1e-9, 1.5), (10, 0.5)])
def test_beta_adapts(target, factor):
    learner = trained(SMALL.replace(kl_coeff=0.2, kl_target=target), CartPole(), 400).learner
    assert learner.kl_coef.item() == pytest.approx(0.2 * factor**2)


@pytest.mark.parametrize(
    ("reward", "terminates", "expected"), [(1, False, 10), (1, True, 1), (-100, False, -1000)]
)
def test_the_critic_finds_the_known_value(reward, terminates, expected):
    agent = SMALL.replace(gamma=0.9, batch_steps=20, minibatch=20, epochs=6, lr=0.03)
    learner = trained(agent, probe("Constant", reward=reward, terminates=terminates), 3000).learner
    value = learner.model.value(learner.model.inputs(np.zeros((1, 1, 1)))).item()
    assert value * learner.extensions[0].scaler.scale()[0] == pytest.approx(expected, rel=0.03)


def test_the_normaliser_keeps_each_seeds_own_moments():
    data = np.random.default_rng(0).normal([[[5]], [[-300]]], [[[2]], [[40]]], (2, 40_000, 1))
    encoder = Encoder([Dimension("x", -1000, 1000, usual=(-1, 1))], seeds=2, normalise=True)
    for part in np.split(data, 4, axis=1):
        encoder.update(part)
    assert encoder(data).mean(2) == pytest.approx(0, abs=0.01)
    assert encoder(data).std(2) == pytest.approx(1, abs=0.01)


def test_the_normaliser_settles():
    learner = SMALL.learner(CartPole().problem(), [0], 2000)
    learner.train(2000)
    assert learner.model.encoder.moments["encoder.count"].item() == 600


@pytest.mark.parametrize("state_dependent", [False, True])
def test_a_gaussians_spread_is_learned_apart_from_the_state_by_default(state_dependent):
    agent = SMALL.replace(state_dependent_std=True) if state_dependent else SMALL
    model = trained(agent, Pendulum(), 1000).learner.model
    mean, log_std = model.dist_params(np.random.default_rng(0).normal(size=(1, 3, 20)))[0]
    assert mean.std() > 0 and log_std.all() and (len(set(log_std)) > 1) == state_dependent


def test_it_balances_the_pole():
    assert outcome(PPO(), CartPole(), 100_000, episodes=20).metrics["return_mean"] > 400
