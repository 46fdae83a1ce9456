"""Every way that a piece of code can run, with its probability.

The code asks `Chance.choose` wherever it would draw. Running it again for each script of choices visits
the whole tree of draws. A loop that draws until it is content makes that tree endless, but comes back to
states that it was in before. Those are the states of a Markov chain.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from rewardlab.mdp.enumeration.interruptions import Endless, Interruption, Refusal

Fork = Sequence[float]
"""The probabilities of a draw's results. None is 0."""
Script = tuple[int, ...]
NEGLIGIBLE = 1e-18
"""A branch that is less likely is not divided further."""
_MOST_DRAWS, _ESTIMATED_AFTER, _MOST_TURNS = 20_000, 3_000, 100_000
_DRAWS_A_RUN = 10
"""So many cost as much as another run."""
_PADDING = random.Random(0).sample(range(1 << 20), 1 << 10)


class Turn(NamedTuple):
    """In place of a result: a loop begins another turn. The key holds all that the rest of the run reads."""

    key: Hashable


class Looped(Interruption):
    """Its argument is the `Turn`."""


class Chance:
    def __init__(self, most_runs: int) -> None:
        self.most_runs = most_runs
        """For one call of `outcomes`."""
        self.runs = 0
        self.choices: list[int] = []
        """Those of this run so far."""
        self._forks: list[Fork] = []
        self._script: Script = ()
        self._root: float = 0
        """How many choices lead to the tree that is being visited."""
        self._spent = 0.0
        self._random: random.Random | None = None
        self._most_draws = _MOST_DRAWS

    def choose(self, fork: Fork) -> int:
        """Past the script's end the choices vary, or a loop that draws until it is content would not end."""
        if Interruption.pending:  # the code has caught it, and this run is over
            raise Interruption.pending[0]
        if (width := len(fork)) == 1:
            return 0
        past = len(self._forks) - len(self._script)
        if past < 0:
            choice = self._script[past] % width
        elif past >= self._most_draws:
            raise Endless() if self._most_draws else self.too_many()
        elif self._random:
            choice = self._random.choices(range(width), fork)[0]
        else:
            choice = _PADDING[past % len(_PADDING)] % width
        self._forks.append(fork)
        self.choices.append(choice)
        return choice

    def too_many(self) -> Refusal:
        return Refusal(f"the random draws of one reset or step can fall in over {self.most_runs:,} ways")

    @property
    def may_loop(self) -> bool:
        """Whether this run may end with `Looped` here."""
        return len(self.choices) > self._root

    def any_result(self, code: Callable[[], Any], generator: random.Random | None = None) -> Any:
        """Of one run. Without a generator, it makes the same choices each time."""
        self._random, self._root = generator, float("inf")
        try:
            return self._run(code, ())
        finally:
            self._random = None

    def outcomes(self, code: Callable[[], Any]) -> dict[Any, float]:
        """The probability of each result."""
        self._spent, scripts = 0, dict[Turn, Script]()
        results = self._tree(code, (), scripts)
        return self._without_turns(code, results, scripts) if scripts else results

    def _run(self, code: Callable[[], Any], script: Script) -> Any:
        self.runs += 1
        self._script, self._forks, self.choices = script, [], []
        try:
            return code()
        except Looped as looped:
            return looped.args[0]

    def _tree(self, code: Callable[[], Any], root: Script, scripts: dict[Turn, Script]) -> dict[Any, float]:
        """The results of all runs that begin with these choices. `scripts` gains a way to each turn."""
        leaves = []
        self._root, began, explored = len(root), self._spent, 0.0
        waiting = [(root, 1.0, 1.0)]  # with its probability, and its share of the tree if branches were equal
        while waiting:
            script, probability, share = waiting.pop()
            result, choices = self._run(code, script), tuple(self.choices)
            self._spent += 1 + len(choices) / _DRAWS_A_RUN
            for depth in range(len(script), len(choices)):
                if probability < NEGLIGIBLE:
                    break
                fork, share = self._forks[depth], share / len(self._forks[depth])
                if self._spent + len(waiting) + len(fork) > self.most_runs:
                    self._give_up(code, choices[:depth])
                waiting += [
                    ((*choices[:depth], choice), probability * given, share)
                    for choice, given in enumerate(fork)
                    if choice != choices[depth]
                ]
                probability *= fork[choices[depth]]
            leaves.append((choices, result, probability))
            if type(result) is Turn:
                scripts.setdefault(result, choices)
            explored, spent = explored + share, self._spent - began
            if spent > _ESTIMATED_AFTER and spent > 1.5 * self.most_runs * explored:
                self._give_up(code, choices[:-1])
        results: dict[Any, float] = {}
        for _, result, probability in sorted(leaves):  # checkpoints hold the states' numbers
            results[result] = results.get(result, 0.0) + probability
        return results

    def _without_turns(
        self, code: Callable[[], Any], first: dict[Any, float], scripts: dict[Turn, Script]
    ) -> dict[Any, float]:
        """Hand each turn's probability on to what follows it, until none to speak of is left."""
        trees: dict[Any, dict[Any, float]] = {None: first}
        onward: dict[Any, list[tuple[Turn, float]]] = {}
        visits = defaultdict[Any, float](float)
        looping: dict[Any, float] = {None: 1.0}
        for _ in range(_MOST_TURNS):
            earlier, looping = looping, defaultdict(float)
            for turn, probability in earlier.items():
                if turn not in trees:
                    trees[turn] = self._tree(code, scripts[turn], scripts)
                if turn not in onward:
                    onward[turn] = [pair for pair in trees[turn].items() if type(pair[0]) is Turn]
                visits[turn] += probability
                for following, given in onward[turn]:
                    looping[following] += probability * given
            if sum(looping.values()) < NEGLIGIBLE:
                break
            if looping.keys() == earlier.keys() and all(
                len(onward[own]) == len(trees[own]) for own in looping
            ):
                raise Endless
        else:
            self._give_up(code, scripts[next(iter(looping))])
        results = defaultdict[Any, float](float)
        for turn, count in visits.items():
            for result, given in trees[turn].items():
                if type(result) is not Turn:
                    results[result] += count * given
        return dict(results)

    def _give_up(self, code: Callable[[], Any], script: Script) -> None:
        """Raises from within the draw that follows the script, so that the traceback shows it."""
        self._most_draws, self._root = 0, float("inf")
        try:
            self._run(code, script)
        finally:
            self._most_draws = _MOST_DRAWS
        raise self.too_many()
