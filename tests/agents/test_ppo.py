import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import distributions

from rewardlab import PPO, CartPole, Knapsack, Pendulum, configure
from rewardlab.agents.ppo.loss import ppo_loss
from rewardlab.agents.ppo.minibatches import Minibatch, Samples, minibatches
from rewardlab.agents.ppo.rollout import collect, generalised_advantages
from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED, Dimension, Ranges
from rewardlab.nn.distributions import Categorical, Gaussian
from rewardlab.nn.networks import Network
from rewardlab.nn.normalisers import Encoder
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
        return torch.tensor([numbers], dtype=torch.float32)

    distribution = Categorical((2,))
    new, old = (torch.tensor(p).log().view(1, 1, 2, 1).expand(1, 1, 2, 3) for p in ([0.8, 0.2], [0.5, 0.5]))
    model = SimpleNamespace(
        distribution=distribution, dist_params=lambda _: new, value=lambda _: row(30, 5, 30)
    )
    actions = torch.tensor([[[0, 1, 1]]])
    samples = Samples(
        actions, old, distribution.log_prob(old, actions), row(0, 0, 0), row(1, -1, 2), row(40, 7, 0)
    )
    agent = PPO(clip=0.3, vf_clip_param=10, kl_coeff=0.2)
    loss, _ = ppo_loss(agent, model, Minibatch(None, None, samples), torch.tensor([[0.2]]), ent_coef=0.1)
    gain = (1.3 * 1 + 0.7 * -1 + 0.4 * 2) / 3  # the ratios are 1.6, 0.4 and 0.4
    error = ((10 - 40) ** 2 + (5 - 7) ** 2 + (30 - 0) ** 2) / 3
    kl = 0.5 * math.log(0.5 / 0.8) + 0.5 * math.log(0.5 / 0.2)
    entropy = -(0.8 * math.log(0.8) + 0.2 * math.log(0.2))
    assert loss.mean().item() == pytest.approx(error - gain + 0.2 * kl - 0.1 * entropy, abs=2e-4)


def test_the_cheap_clips_have_the_gradient_of_the_plain_ones():
    torch.manual_seed(0)
    distribution, (logits, values) = (
        Categorical((3,)),
        (torch.randn(2, n, 500, requires_grad=True) for n in (3, 1)),
    )
    old, actions = distribution.params(torch.randn(2, 3, 500)), torch.randint(3, (2, 1, 500))
    samples = Samples(actions, old, distribution.log_prob(old, actions), *torch.randn(3, 2, 500))
    model = SimpleNamespace(
        distribution=distribution,
        dist_params=lambda _: distribution.params(logits),
        value=lambda _: values[:, 0],
    )
    cheap, _ = ppo_loss(PPO(clip=0.3, vf_clip_param=0.5), model, Minibatch(None, None, samples), None, 0)

    ratio = (distribution.log_prob(distribution.params(logits), actions) - samples.log_probs).exp()
    gain = torch.minimum(ratio * samples.advantages, ratio.clamp(0.7, 1.3) * samples.advantages)
    held = samples.values + (values[:, 0] - samples.values).clamp(-0.5, 0.5)
    plain = torch.maximum((values[:, 0] - samples.returns) ** 2, (held - samples.returns) ** 2) - gain
    torch.testing.assert_close(cheap, plain)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), (logits, values)) for x in (cheap, plain)))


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
    network = Network((6, 32, 32, 13), generators(), "cpu")
    for (matrix, bias), norm in zip(
        network.layers(network.weights.detach().numpy()), (1, 1, 0.01), strict=True
    ):
        assert np.linalg.norm(matrix, axis=2) == pytest.approx(norm, rel=1e-5)
        assert not bias.any()


@pytest.mark.parametrize("sizes", [(3, 1), (3, 8, 1), (5, 16, 8, 4)])
def test_the_numpy_shortcut_gives_plain_autograds_gradient(sizes):
    torch.manual_seed(0)
    network, x, slope = (
        Network(sizes, generators(), "cpu"),
        torch.randn(2, sizes[0], 40),
        torch.randn(2, sizes[-1], 37),
    )
    network.weights.detach().normal_(std=0.5)
    fast, plain = network(x[..., :37]), network.plainly(x[..., :37])
    torch.testing.assert_close(fast, plain)
    gradients = [torch.autograd.grad(outputs, network.weights, slope) for outputs in (fast, plain)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_the_heads_agree_with_torchs_distributions():
    torch.manual_seed(0)
    old, new, actions = -torch.rand(1, 4, 5), -torch.rand(1, 4, 5), torch.randn(1, 2, 5)
    distribution = Gaussian(Ranges((0, 0), (1, 1)))
    p, q = (distributions.Normal(x[:, :2], x[:, 2:].exp()) for x in (old, new))
    torch.testing.assert_close(distribution.log_prob(old, actions), p.log_prob(actions).sum(1))
    torch.testing.assert_close(distribution.entropy(old), p.entropy().sum(1))
    torch.testing.assert_close(distribution.kl(old, new), distributions.kl_divergence(p, q).sum(1))

    distribution = Categorical((3, 2))
    shape = distribution.params(
        torch.tensor([0.2, 0.3, 0.5, 0.9, 0.1, 0.7]).log().view(1, 6, 1).expand(1, 6, 20_000)
    )
    drawn = distribution.sample(shape, torch.from_numpy(distribution.noise(generators()[0], (1, 2, 20_000))))[
        0
    ]
    shares = [np.bincount(row, minlength=3) / 20_000 for row in drawn]
    assert np.array(shares) == pytest.approx(np.array([[0.2, 0.3, 0.5], [0.9, 0.1, 0]]), abs=0.01)


def collected(agent, env):
    learner = agent.learner(env.problem(), [0, 1], 10**4)
    learner.train(400)
    rollout = collect(learner.model, learner.batch, 10, generators())
    return learner, rollout.acted_on(), learner._samples(rollout, rollout.rewards)


@pytest.mark.parametrize("mode", ["single", "all"])
def test_computing_equal_observations_once_changes_no_gradient(mode):
    agent = SMALL.replace(kl_coeff=0.2, vf_clip_param=1, minibatch=64)
    learner, acted_on, samples = collected(agent, Knapsack(action_mode=mode))
    shared = next(next(minibatches(agent, learner.model, acted_on, samples, generators())))
    learner.model.deduplicate = False
    plain = next(next(minibatches(agent, learner.model, acted_on, samples, generators())))
    assert shared.inputs.shape[2] < plain.inputs.shape[2] == 64
    losses = [
        ppo_loss(agent, learner.model, minibatch, learner.kl_coef, 0.1)[0].sum()
        for minibatch in (shared, plain)
    ]
    for pair in zip(*(torch.autograd.grad(loss, learner.adam.parameters) for loss in losses), strict=True):
        torch.testing.assert_close(*pair, atol=1e-4, rtol=1e-4)


def test_minibatches_are_shuffled_once_and_reordered_each_epoch():
    learner, acted_on, samples = collected(SMALL, CartPole())
    numbered = samples._replace(returns=torch.arange(200.0).expand(2, -1))
    epochs = minibatches(
        SMALL.replace(minibatch=16, epochs=2), learner.model, acted_on, numbered, generators()
    )
    first, second = ([tuple(m.samples.returns[0].tolist()) for m in epoch] for epoch in epochs)
    assert len(first) == 12 and len(set(np.ravel(first))) == 192
    assert first != second and set(first) == set(second)


def test_adam_and_clipping_match_torchs_for_each_seed():
    learner = SMALL.replace(max_grad_norm=0.5).learner(CartPole().problem(), [0, 1], 100)
    alone = [weights[1].detach().clone().requires_grad_() for weights in learner.adam.parameters]
    optimiser = torch.optim.Adam(alone, lr=0.01)
    for scale in (1, 0.001, 5):
        cubes = sum((w**3).sum(1, keepdim=True) for w in learner.adam.parameters)
        learner.adam.step(scale * cubes.expand(2, 3) * torch.tensor([[99], [1]]), 0.01)
        optimiser.zero_grad()
        (scale * sum((w**3).sum() for w in alone)).backward()
        torch.nn.utils.clip_grad_norm_(alone, 0.5)
        optimiser.step()
    torch.testing.assert_close([weights[1] for weights in learner.adam.parameters], alone)


def test_a_seed_learns_the_same_whatever_its_neighbour_meets():
    agent = SMALL.replace(kl_coeff=0.2, max_grad_norm=0.5, novelty=1)
    one, other = (trained(agent, Pendulum(), 1000, seeds).learner for seeds in ([0, 1], [0, 2]))
    for mine, theirs in zip(one.adam.parameters, other.adam.parameters, strict=True):
        assert torch.equal(mine[0], theirs[0]) and not torch.equal(mine[1], theirs[1])


def test_a_seed_that_turns_nan_harms_no_other():
    healthy = trained(SMALL, Pendulum(), 1000, [0, 1]).learner
    learner = SMALL.learner(Pendulum().problem(), [0, 1], 1000)
    learner.train(400)
    learner.batch.copies.states[-1] = np.nan
    learner.train(1000)
    assert list(learner.failures) == [1] and "NaN" in learner.failures[1]
    assert torch.equal(learner.adam.parameters[0][0], healthy.adam.parameters[0][0])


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


def test_it_balances_the_pole():
    assert outcome(PPO(), CartPole(), 100_000, episodes=20).metrics["return_mean"] > 400
