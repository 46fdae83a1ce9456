"""Every way that a piece of code can run, with its probability.

The code asks `Chance.choose` wherever it would draw. Running it again for each script of choices visits
the whole tree of draws.
"""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Fork = Sequence[float]
"""The probabilities of a draw's results. None is 0."""
NEGLIGIBLE = 1e-18
"""A branch that is less likely is not divided further."""
_MOST_DRAWS, _DEEPEST, _ESTIMATED_AFTER = 20_000, 400, 3_000
_DRAWS_A_RUN = 10
"""So many cost as much as another run."""
_ROUNDS, _PROBES, _LOOPS_TRIED = 64, 4, 4
_PADDING = random.Random(0).sample(range(1 << 20), 1 << 10)


class TooManyDraws(BaseException):
    """Not an `Exception`, which the user's code might catch."""


class _Run(NamedTuple):
    forks: list[Fork]
    choices: list[int]
    result: Any


class _Retry(NamedTuple):
    """In place of a result: the code is back where it was after so many draws."""

    depth: int
    script: tuple[int, ...]


class Chance:
    def __init__(self, most_runs: int) -> None:
        self.most_runs = most_runs
        """For one call of `outcomes`."""
        self.runs = 0
        self._script: Sequence[int] = ()
        self._forks: list[Fork] = []
        self._choices: list[int] = []
        self._salt = self._first_run = self._draws = 0
        self._explored = 0.0
        """The share of the tree, if its branches were equal."""
        self._random: random.Random | None = None
        self._most_draws = _MOST_DRAWS

    def choose(self, fork: Fork) -> int:
        """Past the script's end the choices vary, or a loop that draws until it is content would not end."""
        if (width := len(fork)) == 1:
            return 0
        past = len(self._forks) - len(self._script)
        if past < 0:
            choice = self._script[past] % width
        elif past >= self._most_draws:
            raise TooManyDraws
        elif self._random:
            choice = self._random.randrange(width)
        else:
            choice = _PADDING[(past + self._salt) % len(_PADDING)] % width
        self._forks.append(fork)
        self._choices.append(choice)
        return choice

    def any_result(self, code: Callable[[], Any], generator: random.Random | None = None) -> Any:
        """Of one run. Without a generator, it makes the same choices each time."""
        self._random = generator
        try:
            return self._run(code, ()).result
        finally:
            self._random = None

    def outcomes(self, code: Callable[[], Any]) -> dict[Any, float]:
        """The probability of each result."""
        self._first_run, self._explored, self._draws = self.runs, 0.0, 0
        run = self._run(code, ())
        return self._below(code, run, 0, 1.0, 1.0) if run.forks else {run.result: 1.0}

    def _run(self, code: Callable[[], Any], script: Sequence[int], probe: int = 0) -> _Run:
        self.runs += 1
        self._script, self._salt, self._forks, self._choices = script, 97 * probe, [], []
        result = code()
        self._draws += len(self._forks)
        return _Run(self._forks, self._choices, result)

    def _below(
        self, code: Callable[[], Any], run: _Run, depth: int, likelihood: float, share: float
    ) -> dict[Any, float]:
        """The results of all runs that share this one's first `depth` choices, given those."""
        script, fork = run.choices[:depth], run.forks[depth]
        if depth and (retry := self._retry(code, run, depth)):
            self._explored += share
            return {retry: 1.0}
        runs, share = self.runs - self._first_run + self._draws // _DRAWS_A_RUN, share / len(fork)
        is_hopeless = runs > _ESTIMATED_AFTER and runs > 1.5 * self.most_runs * self._explored
        if depth > _DEEPEST or runs + len(fork) > self.most_runs or is_hopeless:
            self._give_up(code, script)
        results: dict[Any, float] = {}
        is_retried = False
        for choice, probability in enumerate(fork):
            branch = run if choice == run.choices[depth] else self._run(code, [*script, choice])
            if len(branch.forks) <= depth + 1 or likelihood * probability < NEGLIGIBLE:
                results[branch.result] = results.get(branch.result, 0.0) + probability
                self._explored += share
                continue
            is_retried = True
            for result, given in self._below(
                code, branch, depth + 1, likelihood * probability, share
            ).items():
                results[result] = results.get(result, 0.0) + probability * given
        return self._without_retries(code, results, depth) if is_retried else results

    def _give_up(self, code: Callable[[], Any], script: Sequence[int]) -> None:
        """Raises from within the draw that follows the script, so that the traceback shows it."""
        self._most_draws = 0
        self._run(code, script)
        raise TooManyDraws

    def _retry(self, code: Callable[[], Any], run: _Run, depth: int) -> _Retry | None:
        """Whether the latest choices were rejected, as by `while cell in walls: cell = draw()`."""
        fork = run.forks[depth]
        starts = [start for start in range(depth - 1, -1, -1) if run.forks[start] == fork]
        for start in starts[:_LOOPS_TRIED]:
            retry = _Retry(start, tuple(run.choices[:depth]))
            trials = [(_ROUNDS, 0), *((1, probe) for probe in range(_PROBES))]
            if all(self._has_no_effect(code, retry, rounds, probe) for rounds, probe in trials):
                return retry
        return None

    def _has_no_effect(self, code: Callable[[], Any], retry: _Retry, rounds: int, probe: int) -> bool:
        before, rejected = retry.script[: retry.depth], retry.script[retry.depth :]
        script = [*before, *rejected * rounds]
        longer = self._run(code, script, probe)
        if len(longer.forks) <= len(script):
            return False
        direct = self._run(code, before, probe)
        return longer.result == direct.result and longer.forks[len(script) :] == direct.forks[len(before) :]

    def _without_retries(
        self, code: Callable[[], Any], results: dict[Any, float], depth: int
    ) -> dict[Any, float]:
        """What returns to this draw is shared out among its other results."""
        retries = [each for each in results if type(each) is _Retry and each.depth == depth]
        if not retries:
            return results
        again = sum(map(results.pop, retries))
        accepted = math.fsum(results.values())
        rounds = math.ceil(math.log(1e-13) / math.log(again)) if again < 1 else math.inf
        # A loop may give up after more rounds than were tried so far, and yet few enough to matter.
        if rounds > _MOST_DRAWS or not self._has_no_effect(code, retries[0], int(rounds), 0):
            self._give_up(code, retries[0].script[:depth])
        return {result: probability / accepted for result, probability in results.items()}
