"""`rl.audit`, `rl.sound_ranges` and `rl.repair`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from pydantic import Field

from rewardlab.auditing.auditors import MARGIN, NO_SCORE, Auditors, is_its_own_score, own_audit
from rewardlab.core.errors import InputError
from rewardlab.core.notes import note
from rewardlab.core.settings import Settings
from rewardlab.designs.code import Code
from rewardlab.designs.design import Design, Direction
from rewardlab.envs.base import Env
from rewardlab.mdp.ranges import Interval, SoundRanges
from rewardlab.mdp.repair import Repair
from rewardlab.store.job import Job

GAMMA = 0.99


class _Arguments(Settings):
    gamma: float = GAMMA
    direction: Direction = "maximize"
    intervals: Mapping[str, Interval] = Field(default_factory=dict)


def audit(
    env: Env | Job, gamma: float | None = None, score: Code | None = None, direction: Direction | None = None
) -> Any:
    """What a perfect learner would do with a reward, computed exactly.

    Args:
        env: An environment with its bonus, or a job, which also gives the next two.
        gamma: The learner's discount. By default 0.99; or 1, for an environment with an audit of its own.
        score: As `score=` on the command line. By default the environment's own reward.
        direction: "minimize" if a lower score is better. By default "maximize", or the job's.

    Returns:
        An `Audit`. An environment with an audit of its own gives that, with `lines()` and `row()` too.

    Raises:
        InputError: If the states cannot be enumerated. The message says why.

    Example:
        >>> def alive(step):
        ...     return 1
        >>> found = rl.audit(rl.Gym(id="FrozenLake-v1", bonus=alive))
        >>> found.finding, found.term, found.learner_score_high, round(found.plain_score, 2)
        ('unsound', 'alive', 0.0, 0.74)
    """
    env, design = _env_and_design(env, gamma, score, direction)
    if own := own_audit(env, design):
        return own
    auditors = Auditors()
    found, episodes = auditors.audit(env, design), auditors.episodes(env, design)
    return found if found.finding == "sound" else replace(found, episodes=episodes.rows())


def sound_ranges(
    env: Env | Job,
    intervals: Mapping[str, Interval],
    gamma: float | None = None,
    score: Code | None = None,
    direction: Direction | None = None,
) -> SoundRanges:
    """The exact weights at which the best policy changes, and the ranges in which the reward is sound.

    Args:
        env: A Gymnasium environment with its bonus, or a job, which also gives `gamma` and `score`.
        intervals: From one or two keys, such as "bonus.terms.closer.weight", to their (low, high).
        gamma: The learner's discount. By default 0.99.
        score: As for `audit`.
        direction: As for `audit`.

    Returns:
        A `SoundRanges`, with `sentence()`, `rows()` and, for one weight, `points` and `stretches()`.

    Example:
        >>> def alive(step):
        ...     return 1
        >>> lake = rl.Gym(id="FrozenLake-v1", kwargs={"is_slippery": False}, bonus=alive)
        >>> ((low, high),) = rl.sound_ranges(lake, {"bonus.terms.alive.weight": (0, 1)}).stretches("sound")
        >>> low, round(high, 4)
        (0.0, 0.0101)
    """
    env, design = _env_and_design(env, gamma, score, direction)
    return Auditors().ranges(env, design, _Arguments(intervals=intervals).intervals)


def repair(
    env: Env | Job,
    gamma: float | None = None,
    score: Code | None = None,
    hold: Collection[str] = (),
    margin: float = MARGIN,
    direction: Direction | None = None,
) -> Repair:
    """The weights of the bonus's terms that are nearest to the given ones, and sound.

    Args:
        env: A Gymnasium environment with its bonus, or a job, which also gives the next two.
        gamma: The learner's discount. By default 0.99.
        score: As for `audit`.
        hold: The names of the terms whose weights must stay as they are.
        margin: How far inside the sound weights to go, as a share of their size.
        direction: As for `audit`.

    Returns:
        A `Repair`, whose `bonus` is None if no weights will do.

    Example:
        >>> def alive(step):
        ...     return 1
        >>> lake = rl.Gym(id="FrozenLake-v1", kwargs={"is_slippery": False}, bonus=alive)
        >>> mended = rl.repair(lake)
        >>> print(mended.explanation[0])
        `alive` may pay at most 0.0101, not 1. Its weight is now 0.00992.
        >>> rl.audit(lake.replace(bonus=mended.bonus)).finding
        'sound'
    """
    env, design = _env_and_design(env, gamma, score, direction)
    return Auditors().repair(env, design, hold, margin)


def _env_and_design(
    env: Env | Job, gamma: float | None, score: Code | None, direction: Direction | None
) -> tuple[Env, Design]:
    if isinstance(env, Job):
        direction = direction or env.direction
        gamma, score, env = env.agent.discount() if gamma is None else gamma, score or env.score, env.env
    if not isinstance(env, Env):
        raise InputError(
            f'An audit takes a job, or an environment as in rl.Gym(id="module:Class"): not {env!r:.60}.'
        )
    if gamma is None:
        gamma = 1.0 if env.has_own_audit() else GAMMA
    checked = _Arguments(gamma=gamma, direction=direction or "maximize")
    design = Design.of(env.bonus, checked.gamma, score, checked.direction)
    if is_its_own_score(env, design):
        note(NO_SCORE)
    return env, design
