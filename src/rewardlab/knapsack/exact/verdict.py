"""What an audit finds, as JSON values and in words."""

from dataclasses import asdict, dataclass
from decimal import ROUND_CEILING, Context


@dataclass(frozen=True)
class Audit:
    """What a perfect learner does with one reward. Returns include bonuses and shaping."""

    optimum: float
    """The problem's, whatever the state range and the episode length."""
    best_return: float
    """The highest return of any episode, undiscounted."""
    best_path_value: float
    """The highest value on any path that earns `best_return`, from the empty knapsack on."""
    path: list[float | None]
    """The value after each step of one such path that attains it; None where the state is infeasible."""
    path_counts: list[list[int]]
    """Each item's count after each of those steps."""
    reaches_optimum: bool
    gamma: float
    discounted_return: float
    discounted_path: list[float | None]
    discounted_path_value: float
    bonus_needed: float | None
    """With any extra bonus on the optimum above this, a best undiscounted path reaches it. 0 if one does
    already, and None if no path does."""

    def verdict(self) -> str:
        """A sentence without its capital and full stop, to fit a table or a longer sentence."""
        outcome = self._outcome(self.path, self.best_path_value)
        clauses = [f"a perfect learner {outcome}"]
        if self.bonus_needed is None:
            clauses.append("no path reaches the optimum in this state range and episode length")
        elif not self.reaches_optimum:
            # Rounded up, so that the sentence stays true.
            bonus = Context(prec=6, rounding=ROUND_CEILING).create_decimal(str(self.bonus_needed))
            clauses.append(f"a bonus above {float(bonus):.12g} on the optimum would change that")
        discounted = self._outcome(self.discounted_path, self.discounted_path_value)
        if discounted != outcome:
            clauses.append(f"at γ {self.gamma:.12g} it {discounted}")
        return "; ".join(clauses)

    def row(self) -> dict[str, object]:
        return {key: _spaced(value) for key, value in asdict(self).items()} | {"verdict": self.verdict()}

    def lines(self) -> list[str]:
        returns = f"best return {self.best_return:.10g} ({self.discounted_return:.10g} at γ {self.gamma:g})"
        return [returns, f"along {_spaced(self.path)}", self.verdict()]

    def _outcome(self, path: list[float | None], value: float) -> str:
        if value >= self.optimum:
            return f"reaches the optimum, {self.optimum:.12g}"
        if all(step is None for step in path):
            return f"stays infeasible, and never reaches {self.optimum:.12g}"
        return f"stops at {value:.12g}, not {self.optimum:.12g}"


def _spaced(value: object) -> object:
    """A path as text: `250 500 685`, or counts as `0,1 1,1`."""
    if not isinstance(value, list | tuple):
        return value
    return " ".join(
        ",".join(map(str, x)) if isinstance(x, list | tuple) else "infeasible" if x is None else f"{x:.10g}"
        for x in value
    )
