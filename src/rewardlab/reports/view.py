"""What an environment adds to reports."""

from typing import Any

from rewardlab.store.records import Results

MAX_LISTED = 4
"""The most seeds whose results are listed one by one."""


class View:
    """An `Env.view()` returns a subclass. A cell has the job's `record`, and `scores`, one for each seed."""

    metric, metric_name = "score", "return"
    """What cells are ranked by, where every seed has it and the user names no objective."""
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
