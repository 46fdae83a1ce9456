"""RLlib's env runner and PPO learner, driven as `PPO.training_step` drives them.

RLlib's `Algorithm` starts a Ray cluster even when it has no remote worker. Its parts need none.
"""

from collections.abc import Mapping
from typing import cast

import numpy as np
import torch
from ray.rllib.algorithms.ppo.ppo_learner import PPOLearner
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.rl_module import RLModule
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from ray.rllib.env.single_agent_episode import SingleAgentEpisode
from ray.rllib.utils.metrics import NUM_ENV_STEPS_SAMPLED_LIFETIME

from rewardlab.agents.base import Arrays, Learner, fill, under
from rewardlab.agents.rllib.configuration import contained, ppo_config
from rewardlab.agents.rllib.environment import EncodedEnv, encoded
from rewardlab.agents.rllib.policy import acting_arrays
from rewardlab.agents.rllib.settings import RLlibPPOSettings
from rewardlab.core.streams import Purpose, generator, keys
from rewardlab.envs.batch import Tally
from rewardlab.envs.problem import Problem
from rewardlab.nn.normalisers import Encoder, RewardScaler

DIAGNOSTICS = {
    "kl": "mean_kl_loss",
    "entropy": "entropy",
    "explained_variance": "vf_explained_var",
    "policy_loss": "policy_loss",
    "value_loss": "vf_loss",
}
"""RLlib's names for them. They are of its last minibatch."""


class NotFinite(Exception):
    """Names what became NaN or infinite."""


class RLlibLearner(Learner):
    def __init__(self, agent: RLlibPPOSettings, problem: Problem, seed: int) -> None:
        super().__init__()
        self.agent, self.seed = agent, seed
        self.encoder = Encoder(problem.observations, 1, agent.normalise_observations)
        self.scaler = RewardScaler(1, 1, agent.config.gamma)
        self.tally = Tally.empty(problem, 1)
        env_seeds = keys(seed, Purpose.TRAINING, agent.config.num_envs_per_env_runner).tolist()
        with contained(generator(seed, Purpose.WEIGHTS)):
            self.envs = [EncodedEnv(problem, self.encoder, env_seed) for env_seed in env_seeds]
            for env in self.envs:
                env.batch.tally = self.tally
            unclaimed = iter(self.envs)
            config = ppo_config(agent.config, problem.masked).environment(lambda _: next(unclaimed))
            config.validate()
            self.runner = SingleAgentEnvRunner(config=config)
            self.learner = cast(PPOLearner, config.build_learner(spaces=self.runner.get_spaces()))
            self.actor = cast(RLModule, self.runner.module)
            self.module = self.learner.module[DEFAULT_MODULE_ID]
            self._send_weights()

    def train(self, until: int) -> None:
        while self.steps < until and not self.failures:
            try:
                with contained(generator(self.seed, Purpose.EXPLORATION, self.steps)):
                    self._update(self._sample())
            except NotFinite as error:
                self.failures[0] = f"{error} became NaN or infinite by step {self.steps:,}"
            except ValueError as error:
                if not str(error).startswith(("Expected parameter", "Expected value")):  # torch.distributions
                    raise
                self.failures[0] = f"the policy's output became NaN or infinite by step {self.steps:,}"

    def _sample(self) -> list[SingleAgentEpisode]:
        # The runner may overshoot by a step of each copy; the next iteration makes up for it.
        size = self.agent.config.train_batch_size_per_learner
        try:
            episodes = self.runner.sample(num_timesteps=size - self.steps % size, force_reset=True)
        except RuntimeError as error:
            raise error.__cause__ or error from None  # RLlib wraps the environment's error in a blank one
        self.runner.get_metrics()  # until then, it keeps every finished episode
        self.steps += sum(map(len, episodes))
        if not all(np.isfinite(episode.get_rewards()).all() for episode in episodes):
            raise NotFinite("a reward")
        return episodes

    def _update(self, episodes: list[SingleAgentEpisode]) -> None:
        options = self.agent.config
        raw = [np.array([info["observation"] for info in episode.get_infos()]) for episode in episodes]
        # The first steps are taken at random, on blank inputs, and set the scale before any is learned from.
        if is_first := self.encoder.is_blank:
            self.encoder.update(np.concatenate(raw)[None])
            for episode, observations in zip(episodes, raw, strict=True):
                inputs = np.array(episode.get_observations())
                inputs[:, : self.encoder.size] = encoded(self.encoder, observations, None)
                episode.set_observations(new_data=inputs)
        if self.agent.scale_rewards:
            self._scale_rewards(episodes)
        metrics = self.learner.update(
            episodes=list(episodes),
            timesteps={NUM_ENV_STEPS_SAMPLED_LIFETIME: self.steps},
            num_epochs=options.num_epochs,
            minibatch_size=options.minibatch_size,
            shuffle_batch_per_epoch=options.shuffle_batch_per_epoch,
        )
        figures = metrics[DEFAULT_MODULE_ID]
        if not np.isfinite(figures[self.learner.TOTAL_LOSS_KEY].peek()).all():
            raise NotFinite("the loss")
        self.latest = {name: np.array([float(figures[key].peek())]) for name, key in DIAGNOSTICS.items()}
        self._send_weights()
        if not is_first:
            self.encoder.update(np.concatenate(raw)[None])

    def _scale_rewards(self, episodes: list[SingleAgentEpisode]) -> None:
        ends = np.cumsum(list(map(len, episodes)))
        rewards = np.concatenate([episode.get_rewards() for episode in episodes])
        dones = np.isin(np.arange(len(rewards)), ends - 1)
        scaled = self.scaler(rewards[None, :, None], dones[None, :, None])
        for episode, part in zip(episodes, np.split(scaled.ravel(), ends[:-1]), strict=True):
            episode.set_rewards(new_data=part)

    def _send_weights(self) -> None:
        self.actor.set_state(self.module.get_state(inference_only=True))

    def policy_arrays(self, position: int) -> Arrays:
        return acting_arrays(self.actor, self.encoder)

    def _views(self) -> Arrays:
        kl_coeff = cast(torch.Tensor, self.learner.curr_kl_coeffs_per_module[DEFAULT_MODULE_ID])
        scaler = {f"scaler.{name}": array for name, array in self.scaler.arrays.items()}
        return acting_arrays(self.module, self.encoder) | scaler | {"kl_coeff": kl_coeff.numpy(force=True)}

    def state(self) -> Arrays:
        arrays = self._views() | self._latest_state() | {"steps": np.array([self.steps])}
        for index, moments in self.learner.get_optimizer().state_dict()["state"].items():
            arrays |= {f"adam.{index}.{name}": moment.numpy() for name, moment in moments.items()}
        for index, env in enumerate(self.envs):
            arrays |= {f"env.{index}.{name}": array for name, array in env.batch.state().items()}
        return arrays

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        optimiser = self.learner.get_optimizer()
        saved = optimiser.state_dict()
        for key, moment in under("adam.", state).items():
            parameter, name = key.split(".")
            value = moment.item() if name == "step" else moment
            saved["state"].setdefault(int(parameter), {})[name] = torch.tensor(value)
        optimiser.load_state_dict(saved)
        # Moves the schedules of the learning rate and the entropy bonus to where they were.
        timesteps = {NUM_ENV_STEPS_SAMPLED_LIFETIME: state["steps"].item()}
        with contained(generator(self.seed, Purpose.WEIGHTS)):
            self.learner.after_gradient_based_update(timesteps=timesteps)
        fill(self._views(), state)
        self._restore_latest(state)
        for index, env in enumerate(self.envs):
            env.batch.restore(under(f"env.{index}.", state))
            env.problem.pause(env.batch.dynamics)
        self._send_weights()

    def close(self) -> None:
        self.runner.stop()
