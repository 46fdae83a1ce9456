"""A job: one environment, one agent, many seeds."""

import math
from collections.abc import Iterable, Mapping
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
import psutil
from pydantic import Field, model_validator

from rewardlab.agents.base import Agent, Policy
from rewardlab.core.digests import digest, named_digests
from rewardlab.core.errors import InputError
from rewardlab.core.plain import untagged
from rewardlab.core.readings import SHORT
from rewardlab.core.secrets import names_secret, refuse_hidden, revealed, variables_in
from rewardlab.core.settings import Settings, as_json
from rewardlab.designs.code import Code, id_of
from rewardlab.designs.design import Design, Direction
from rewardlab.envs.base import Env

if TYPE_CHECKING:
    from rewardlab.envs.problem import Problem

MAX_SEEDS = 10_000
FIRST_ROUND = 6
"""The seeds that seeds=auto begins with. Five have too few splits for the level of a first test."""


class Job(Settings):
    """One environment and one agent, trained and scored on several seeds. It is frozen, and checked at once.

    Args:
        env: Such as `Gym(id="Acrobot-v1")`, with any bonus and wrappers.
        agent: Such as `PPO()`.
        seeds: How many, or "auto".
        seed: The first of them.
        steps: Of training.
        episodes: Of evaluation.
        greedy: How actions are chosen in evaluation.
        score: What a seed is judged by.
        direction: With "minimize", a lower score is better.
        target: A score to time the seeds to.
        design: A label, which a sweep over designs sets.

    Example:
        >>> job = rl.Job(env=rl.CartPole(), agent=rl.PPO(), seeds=3, seed=10)
        >>> list(job.seed_numbers), job.budget
        ([10, 11, 12], 100000)
    """

    env: Env
    agent: Agent
    seeds: Annotated[int, Field(ge=1, le=MAX_SEEDS)] | Literal["auto"] = 10
    """With "auto", a sweep adds seeds in rounds to the cells that are undecided."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """The first seed; the others follow it."""
    steps: Annotated[int, Field(ge=1, le=10**12)] | None = None
    """Environment steps for each seed. This and the next two default to the environment's choice."""
    episodes: Annotated[int, Field(ge=1, le=10**6)] | None = None
    """Evaluation episodes for each seed."""
    greedy: bool | None = None
    """Evaluate the likeliest actions, and not sampled ones."""
    score: Code | None = None
    """`return`, `sum.KEY`, `last.KEY` or a function of a step; by default the environment's choice.

    Given, it lets cells with different `env.kwargs` be compared, if replays show that those leave it alone.
    """
    direction: Direction | None = None
    """Of the score. By default that of the folder which the job joins, and otherwise "maximize"."""
    target: float | None = None
    """A score. Results then tell after how many steps each seed reached it."""
    design: str | None = None
    """The label of the overlay that made this job."""
    variables: dict[str, str] = Field(default_factory=dict, exclude=True, repr=False)
    """The values that came from environment variables, each with the text that is saved in its place."""

    @model_validator(mode="after")
    def _check_score(self) -> Self:
        _ = self.reward_design
        return self

    @classmethod
    def _advice(cls, name: str, value: Any) -> str:
        if name == "env" and not isinstance(value, Mapping):
            if isinstance(value, type) and issubclass(value, Env):
                return f"Make one, as in {value.__name__}()."
            return f"For a Gymnasium environment, write env=rl.Gym(id={id_of(value)!r})."
        if name == "agent" and not isinstance(value, Mapping):
            return "Make one, as in rl.QLearning() or rl.PPO(), or choose a preset with rl.configure."
        return ""

    @property
    def reward_design(self) -> Design:
        return Design.of(self.env.bonus, self.agent.discount(), self.score, self.direction or "maximize")

    def own_direction(self) -> Direction | None:
        """To minimise, if the score is the environment's own, and its view says that less of it is better."""
        view = None if self.score else self.env.view()
        is_cost = view and not view.maximise and view.metric in ("score", self.env.score_metric)
        return "minimize" if is_cost else None

    @property
    def is_scored_in_training(self) -> bool:
        """Whether training episodes show the score."""
        return self.env.is_scored_as_trained() and bool(self.score or self.env.returns_its_score())

    @property
    def budget(self) -> int:
        return self.steps or self.env.default_steps()

    @property
    def scored_greedily(self) -> bool:
        return self.env.scored_greedily() if self.greedy is None else self.greedy

    @property
    def evaluation_episodes(self) -> int:
        return self.episodes or self.env.default_episodes()

    @property
    def enumeration_steps(self) -> int:
        """The most steps that a table is worth. The seeds play no part, since they must change no result."""
        return max(self.budget // 10, 25_000)

    @property
    def seed_numbers(self) -> range:
        return range(self.seed, self.seed + (FIRST_ROUND if self.seeds == "auto" else self.seeds))

    def seed_groups(
        self, seeds: Iterable[int] | None = None, problem: "Problem | None" = None
    ) -> list[list[int]]:
        """The seeds, by default all of them, in consecutive runs that train together.

        Their number is even where that keeps two cores busy to the end. Given the problem, they are
        small enough for a group on each core to fit in memory.
        """
        groups, ordered = [], sorted(self.seed_numbers if seeds is None else seeds)
        size = self.agent.group_size(problem)
        if problem and size > 1 and (needed := self.agent.bytes_per_seed(problem, self.budget)):
            size = max(min(size, int(_usable_memory() / (psutil.cpu_count() or 1) // needed)), 1)
        for _, pairs in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
            run = [seed for _, seed in pairs]
            count = math.ceil(len(run) / size)
            count = min(count + count % 2, len(run)) if len(run) >= 4 else count
            edges = (len(run) * k // count for k in range(count + 1))
            groups += [run[start:end] for start, end in pairwise(edges)]
        return groups

    def labels(self) -> dict[str, str]:
        labels = self.env.labels()
        labels |= {"bonus": self.env.bonus.name} if self.env.bonus.has_terms else {}
        labels |= {"design": self.design} if self.design else {}
        return {"env": labels.pop("env"), "agent": self.agent.name, **labels}

    def check(self, problem: "Problem") -> None:
        """Raise an `InputError` unless the agent can train on the problem, and the job fits in memory."""
        if problem.masked and not (self.agent.honours_masks or problem.punishes_forbidden):
            raise InputError(
                f"agent={self.agent.name} does not honour this environment's action masks. Have it keep to "
                "batch.masks and set its honours_masks, or ignore the masks with env.masks=false."
            )
        if problem.exclusive and self.agent.copies_open() * len(max(self.seed_groups(), key=len)) > 1:
            raise InputError(
                "Only one copy of this environment can be open in a process. Use agent=ppo agent.copies=1 "
                "agent.stack=1 (likewise dqn and sac), agent=rllib_ppo "
                "agent.config.num_envs_per_env_runner=1, or agent=q_learning."
            )
        self.agent.check(problem)
        if not self.fits(problem, seeds=1):
            needed, total = self.agent.bytes_per_seed(problem, self.budget), psutil.virtual_memory().total
            sizes = ("hidden", "batch_steps", "buffer_size")
            keys = " or ".join(f"agent.{name}" for name in sizes if hasattr(self.agent, name))
            raise InputError(
                f"Training one seed would take about {needed / 1e9:,.0f} GB, and this machine has "
                f"{total / 1e9:.0f} GB. Lower {keys or 'the sizes of the agent'}."
            )

    def fits(self, problem: "Problem", seeds: int) -> bool:
        """Whether so many of its seeds can be in memory at once."""
        needed = seeds * self.agent.bytes_per_seed(problem, self.budget)
        return needed < 1e8 or needed <= _usable_memory()

    def policy(self, problem: "Problem", arrays: Mapping[str, np.ndarray]) -> Policy:
        """The agent's, as one that can be given masks whether or not it uses them."""
        own = self.agent.policy(problem, arrays)
        if problem.masked and self.agent.honours_masks:
            return own
        return lambda observations, random, masks=None: own(observations, random)

    def digests(self) -> dict[str, str]:
        """Of the score's code, and of variables. A known secret is free to change, and has none.

        A variable's is too short to give away a secret that has a harmless name.
        """
        score = self.score and self.reward_design.score_function()
        return (named_digests("the code of the score", score) if score else {}) | {
            spelling: digest(value)[:SHORT]
            for value, spelling in self.variables.items()
            if not names_secret(spelling)
        }

    def to_config(self) -> dict[str, Any]:
        own = as_json(self.model_dump(exclude={"env", "agent"})) | {"steps": self.budget}
        return {
            "env": self.env.to_config(self.variables),
            "agent": self.agent.to_config(self.variables),
            **own,
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Job":
        refuse_hidden({key: config[key] for key in ("env", "agent")})
        return cls(
            **{
                **config,
                "score": untagged(config.get("score"), "score"),
                "env": Env.from_config(config["env"]),
                "agent": Agent.from_config(config["agent"]),
            }
        )

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> "Job":
        """With today's values of the variables that the config names."""
        config = revealed(saved)
        return cls.from_config(config | {"variables": variables_in(saved, config)})

    def changed(self, changes: Mapping[str, Any]) -> "Job":
        """A copy with some settings changed.

        Args:
            changes: Values by dotted key, such as "agent.lr" or "bonus.terms.near.weight".

        Returns:
            The new job, checked like any other.

        Example:
            >>> rl.Job(env=rl.CartPole(), agent=rl.PPO()).changed({"agent.lr": 0.01}).agent.lr
            0.01
        """
        job = self
        for key, value in changes.items():
            job = _with(job, (f"env.{key}" if key.split(".")[0] == "bonus" else key).split("."), value)
        return job


def _usable_memory() -> float:
    """The rest is for checkpoints on their way to the disk, and for other programs."""
    return psutil.virtual_memory().total / 2


def _with(node: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    key, *rest = path
    if isinstance(node, Settings):
        return node.replace(**{key: _with(getattr(node, key, None), rest, value)})
    return {**(node or {}), key: _with((node or {}).get(key), rest, value)}
