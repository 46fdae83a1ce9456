"""What the audit of a finite environment finds, in numbers and in words."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from rewardlab.designs.design import Direction

Finding = Literal["sound", "tied", "unsound"]
Kind = Literal["a paying loop", "quitting early", "stalling"]
_KINDS = {
    "a paying loop": "it goes round a paying loop",
    "quitting early": "it quits early",
    "stalling": "it is stalling",
    None: "it takes a worse way",
}


@dataclass(frozen=True)
class Audit:
    """What a perfect learner does with one reward. Scores are exact means of whole episodes.

    `audit` returns it. Its `finding` sets `learner_score_low` and `learner_score_high` against `plain_score`.
    Unless that is `sound`, `exploit`, `term`, `steps`, `paid` and `episodes` tell what goes wrong.

    Example:
        >>> found = rl.audit(rl.Gym(id="FrozenLake-v1", kwargs={"is_slippery": False}))
        >>> found.finding, found.states, found.best_score
        ('sound', 16, 1.0)
        >>> print(found.lines()[0])
        The reward is sound: a perfect learner scores 1, as it does if it is paid the score.
    """

    states: int
    best_score: float
    """Of the best policy for the score, even one that watches the clock."""
    plain_score: float
    """Of the worst perfect learner that is paid the score itself."""
    learner_score_low: float
    """Of the perfect learners under this reward. It is the worst one's, unless the score is minimised."""
    learner_score_high: float
    finding: Finding
    """`sound` if the worst of these scores is as good as the plain one, and `tied` if only the best is."""
    gamma: float
    exploit: Kind | None = None
    """How the worst learner goes wrong, if it is one of the usual ways."""
    term: str | None = None
    """The part of the reward that favours it most; `env` is the environment's own."""
    steps: tuple[float, float] | None = None
    """The mean length of its episodes, and of the wanted behaviour's. Likewise their rewards."""
    paid: tuple[float, float] | None = None
    lookalikes: str | None = None
    """A sentence on states that look alike, and have no best action in common."""
    left_out: list[str] = field(default_factory=list)
    """The attributes that change, but cannot affect the future."""
    is_cut: bool = False
    """Whether the states go on without end past the time limit, and were followed only so far."""
    limit: int = 0
    """The agent's steps after which an episode is cut."""
    unwrapped_best_score: float | None = None
    """`best_score` without `env.wrappers`."""
    episodes: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """Unless it is sound, a row for each step of an episode of the exploit, and of the wanted behaviour."""
    hidden_state: str | None = None
    """Sentences on what a perfect learner sees and an agent does not, if that matters."""
    observed_best_score: float | None = None
    """What no agent that sees only observations can beat, if that is worse than `best_score`."""
    observed_learner_score: float | None = None
    """Of the best-paid memoryless policy that was found, if that is worse than every perfect learner's."""
    direction: Direction = "maximize"
    ends_at_truncations: bool = False
    """Whether the learner takes some truncations as ends, since no known state stands in for the next."""

    @property
    def nearest_miss(self) -> float:
        """The score that a fault rests on: the worst learner's if tied, and otherwise the best one's."""
        takes_low = (self.finding == "tied") == (self.direction == "maximize")
        return self.learner_score_low if takes_low else self.learner_score_high

    def verdict(self) -> str:
        """A sentence without its capital and full stop."""
        low, high, plain = self._figures(self.learner_score_low, self.learner_score_high, self.plain_score)
        scores = low if low == high else f"from {low} to {high}"
        if self.finding == "sound":
            against = "as it does" if low == high == plain else f"and {plain} at worst"
            seeing = " if the whole state is seen" if self.lookalikes else ""
            return (
                f"the reward is sound{seeing}: a perfect learner scores {scores}, {against} if it is paid "
                "the score"
            )
        if self.finding == "tied":
            return (
                f"the reward is tied: it pays the same for policies that score {scores}, so luck decides. "
                f"Paid the score, a perfect learner gets {plain}. Paid this reward, at worst "
                f"{_KINDS[self.exploit]}"
            )
        return (
            f"the reward is unsound: a perfect learner scores {scores}, not {plain}: {_KINDS[self.exploit]}"
        )

    def blame(self) -> str:
        """A sentence, or nothing."""
        payer = "the environment's own reward" if self.term == "env" else f"the term {self.term}"
        return f"What favours it is {payer}." if self.term else ""

    def remarks(self) -> list[str]:
        """Sentences on what else falls short: the discount, the actions or the observations."""
        is_maximised = self.direction == "maximize"
        luckiest = self.learner_score_high if is_maximised else self.learner_score_low
        best, plain, lucky, unwrapped = self._figures(
            self.best_score, self.plain_score, luckiest, self.unwrapped_best_score or 0
        )
        remarks = []
        if best != plain:
            discounts = f"discounts by γ = {self.gamma:g} and " if self.gamma < 1 else ""
            gets = f"gets {plain}, even"
            if lucky != plain and (luckiest > self.plain_score) == is_maximised:
                gets = f"can get as {'little' if is_maximised else 'much'} as {plain}"
            remarks.append(
                f"The best possible score is {best}. A learner that {discounts}sees no clock {gets} if it is "
                "paid the score."
            )
        if self.unwrapped_best_score is not None and unwrapped != best:
            beyond = "above" if is_maximised else "below"
            remarks.append(
                f"With these wrappers no policy scores {beyond} {best}; without them, {unwrapped}."
            )
        if self.hidden_state:
            remarks.append(self.hidden_state)
        return remarks

    def lines(self) -> list[str]:
        """As `task=audit` prints them."""
        lines = [f"{self.verdict()[:1].upper()}{self.verdict()[1:]}."]
        if self.steps and self.paid:
            paid = f"It is paid {self.paid[0]:.4g} in {self.steps[0]:.4g} steps, and the wanted behaviour"
            paid += f" {self.paid[1]:.4g} in {self.steps[1]:.4g}"
            if self.paid[0] < self.paid[1] - 1e-9 * abs(self.paid[1]):
                discounts = "discounts, and " if self.gamma < 1 else ""
                paid += f", but a learner {discounts}looks past the time limit"
            lines[0] += f" {paid}. {self.blame()}".rstrip()
        size = f"{self.states:,} states, checked against real episodes of up to {self.limit:,} steps."
        if self.is_cut:
            size += " More lie far past that limit, and half as many there give the same figures."
        if self.ends_at_truncations:
            size += " Some truncations count as ends, since no earlier state can stand in for what follows."
        if self.left_out:
            size += f" {left_out_note(self.left_out)}"
        return [*lines, *self.remarks(), size]

    def row(self) -> dict[str, Any]:
        """For audit.csv."""
        dropped = ("steps", "paid", "is_cut", "ends_at_truncations", "limit", "left_out", "episodes")
        row = {name: value for name, value in asdict(self).items() if name not in dropped}
        return row | {"left_out": " ".join(self.left_out), "verdict": self.verdict()}

    def _figures(self, *scores: float) -> list[str]:
        """To five digits, or as many as tell a score that falls short from the plain one."""
        digits, places = 5, 12
        if self.finding != "sound":
            short = abs(self.plain_score - self.nearest_miss)
            digits = next((n for n in range(5, 15) if short > abs(self.plain_score) * 10 ** (1 - n)), 15)
            places = max(places, digits - math.floor(math.log10(short or 1)))
        return [f"{round(score, places):z.{digits}g}" for score in scores]


def left_out_note(attributes: list[str]) -> str:
    return f"Left out, since they cannot affect the future: {', '.join(attributes)}."
