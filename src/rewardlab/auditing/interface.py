"""`rl.audit`, `rl.sound_ranges` and `rl.repair`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from rewardlab.auditing.auditors import Auditors, refusing
from rewardlab.auditing.episodes import Episodes
from rewardlab.core.errors import InputError
from rewardlab.core.settings import Names, Settings
from rewardlab.designs.code import Code
from rewardlab.designs.design import Design
from rewardlab.envs.base import Env
from rewardlab.mdp.findings import Audit
from rewardlab.mdp.ranges import Interval, SoundRanges, check_intervals, ranges_of
from rewardlab.mdp.repair import Repair, check_held, repair_of
from rewardlab.store.job import Job

GAMMA, MARGIN = 0.99, 0.02


class _Arguments(Settings):
    gamma: float = GAMMA
    intervals: Mapping[str, Interval] = Field(default_factory=dict)
    hold: Names = ()
    margin: Annotated[float, Field(gt=0, lt=1)] = MARGIN


def audit(env: Env | Job, gamma: float | None = None, score: Code | None = None) -> Any:
    """What a perfect learner would do with a reward, computed exactly.

    Args:
        env: An environment with its bonus, or a job, which also gives the next two.
        gamma: The learner's discount. By default 0.99; or 1, for an environment with an audit of its own.
        score: As `score=` on the command line. By default the environment's own reward.

    Example:
        found = rl.audit(rl.Gym(id="FrozenLake-v1", bonus=closer))
        print(found.finding, found.learner_score_low, *found.lines())
    """
    env, design = _subject(env, gamma, score)
    if auditor := env.auditor():
        return auditor(design.gamma)
    auditors = Auditors()
    found = auditors.audit(env, design)
    return with_episodes(found, played(auditors, env, design))


def sound_ranges(
    env: Env | Job, intervals: Mapping[str, Interval], gamma: float | None = None, score: Code | None = None
) -> SoundRanges:
    """The exact weights at which the best policy changes, and the ranges in which the reward is sound.

    Args:
        intervals: From one or two keys, such as "bonus.terms.closer.weight", to their (low, high).
        env, gamma, score: As for `audit`.

    Example:
        found = rl.sound_ranges(lake, {"bonus.terms.closer.weight": (0, 0.1)})
        print(found.sentence(), found.points, found.stretches("sound"))
    """
    return ranged(Auditors(), *_subject(env, gamma, score), _Arguments(intervals=intervals).intervals)


def ranged(auditors: Auditors, env: Env, design: Design, intervals: Mapping[str, Interval]) -> SoundRanges:
    check_intervals(design, intervals)
    with refusing(env):
        return ranges_of(auditors.of(env, design), design, intervals)


def repair(
    env: Env | Job,
    gamma: float | None = None,
    score: Code | None = None,
    hold: Collection[str] = (),
    margin: float = MARGIN,
) -> Repair:
    """The weights of the bonus's terms that are nearest to the given ones, and sound.

    Args:
        env, gamma, score: As for `audit`.
        hold: The names of the terms whose weights must stay as they are.
        margin: How far inside the sound weights to go, as a share of their size.

    Example:
        mended = rl.repair(lake)
        print(*mended.lines())
        lake = lake.replace(bonus=mended.bonus)
    """
    env, design = _subject(env, gamma, score)
    return repaired(Auditors(), env, design, hold, margin)


def repaired(auditors: Auditors, env: Env, design: Design, hold: Any, margin: float | None) -> Repair:
    given = _Arguments(hold=hold, margin=MARGIN if margin is None else margin)
    hold, margin = given.hold, given.margin
    check_held(design, hold)
    with refusing(env):
        found = repair_of(auditors.of(env, design), design, hold, margin)
    if found.bonus:
        played(auditors, env, replace(design, bonus=found.bonus))
    return found


def played(auditors: Auditors, env: Env, design: Design) -> Episodes:
    """Refuses a table that the real episodes of these policies contradict."""
    with refusing(env):
        return Episodes(auditors.problem(env, design), auditors.of(env, design), design)


def with_episodes(found: Audit, episodes: Episodes) -> Audit:
    return replace(found, episodes=[] if found.finding == "sound" else episodes.rows())


def _subject(env: Env | Job, gamma: float | None, score: Code | None) -> tuple[Env, Design]:
    if isinstance(env, Job):
        gamma, score, env = env.agent.discount() if gamma is None else gamma, score or env.score, env.env
    if not isinstance(env, Env):
        raise InputError(
            f'An audit takes a job, or an environment as in rl.Gym(id="module:Class"): not {env!r:.60}.'
        )
    if gamma is None:
        gamma = 1.0 if env.has_own_audit() else GAMMA
    return env, Design.of(env.bonus, _Arguments(gamma=gamma).gamma, score)
