"""What an environment adds to reports."""

from typing import Any

from rewardlab.store.records import Results

MAX_LISTED = 4
"""The most seeds whose results are listed one by one."""


class View:
    """What an environment adds to reports. Its `view()` returns an instance of a subclass.

    The methods are given cells. A cell has its job's `record`, and `scores`, one for each seed.

    Attributes:
        metric: The result that ranks cells, where every seed has it and the user names no objective.
        metric_name: That result in words, for titles.
        maximise: Whether more of it is better.

    Example:
        >>> class Lengths(rl.View):
        ...     def columns(self, results, cells):
        ...         longest = [f"{max(cell.record.metric('episode_length')):g}" for cell in cells]
        ...         return {"longest": longest}, ["Longest: the highest of the seeds' mean episode lengths."]
        >>> class Measured(rl.CartPole):
        ...     @classmethod
        ...     def view(cls):
        ...         return Lengths()
        >>> Measured.view().metric
        'score'
    """

    metric, metric_name = "score", "score (return)"
    maximise = True

    def seed_results(self, cell: Any) -> str | None:
        """The seeds' values of `metric`, in a form of its own."""
        return None

    def legend(self, seeds: int) -> str:
        """Explains that form, for a cell with so many seeds."""
        return ""

    def columns(self, results: Results, cells: list[Any]) -> tuple[dict[str, list[str]], list[str]]:
        """More columns of the main table, with an entry for each cell, and notes to go below it."""
        return {}, []

    def tables(self, comparison: Any) -> list[Any]:
        """More `Table`s. None is left out."""
        return []

    def commands(self, results: Results) -> list[tuple[str, str]]:
        """Commands to suggest, each after the words that introduce it."""
        return []
