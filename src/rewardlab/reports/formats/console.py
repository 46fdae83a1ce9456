"""The tables on the terminal, or in a pipe."""

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from rewardlab.reports.comparison import comparison_of
from rewardlab.reports.tables.summary import summarise
from rewardlab.reports.tables.table import GUTTER, Summary, Table
from rewardlab.reports.verdicts import Verdicts
from rewardlab.store.records import Results

WIDTH = 104


def print_results(results: Results) -> None:
    """Print the verdicts and tables, as the command line does.

    Args:
        results: From `run`, `sweep`, `tune`, `compare` or `load_results`.

    Example:
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=400, episodes=2)
        >>> quiet = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}}
        >>> rl.print_results(rl.run(job, **quiet))  # doctest: +ELLIPSIS
        <BLANKLINE>
        pendulum · q_learning · ...2 seeds × 400 steps
        <BLANKLINE>
        Score (return) in evaluation
        ...
    """
    print_summary(summarise(results, Verdicts(comparison_of(results))))


def print_summary(summary: Summary) -> None:
    """Prose wraps. A table too wide is split by columns, so that no figure is ever cut or wrapped."""
    is_notebook = Console().is_jupyter  # where rich would display each line as an output of its own
    console = Console(force_jupyter=False, force_terminal=False if is_notebook else None)
    with console:  # holds it all back for one write
        _print_parts(console, summary)


def _print_parts(console: Console, summary: Summary) -> None:
    width = min(console.width, WIDTH) if console.is_terminal else WIDTH
    console.print()
    console.print(_text(console, summary.heading, "bold"), soft_wrap=True)
    for paragraph in summary.opening:
        _print_prose(console, paragraph, "bold", width)
    for table in summary.tables:
        console.print()
        console.print(_text(console, table.title, "bold cyan"), soft_wrap=True)
        for index, part in enumerate(table.split(width) if table.columns else []):
            if index:
                console.print()
            _print_table(console, part)
        for note in table.notes:
            _print_prose(console, note, "dim", width)
    if summary.warnings or summary.commands:
        console.print()
    for warning in summary.warnings:
        _print_prose(console, warning, "yellow", width)
    for words, command in summary.commands:
        console.print(_text(console, f"{words}:\n  {command}"), soft_wrap=True)


def _print_table(console: Console, table: Table) -> None:
    drawn = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, padding=(0, GUTTER - 1, 0, 0), pad_edge=False
    )
    for column in table.columns:
        drawn.add_column(_text(console, column.header), justify="right" if column.numeric else "left")
    for row in table.rows:
        drawn.add_row(*(_text(console, entry) for entry in row))
    unbounded = Console(width=10**6, force_jupyter=False)
    with unbounded.capture() as capture:
        unbounded.print(drawn)
    for line in Text.from_ansi(capture.get().rstrip("\n")).split():
        line.rstrip()
        console.print(line, soft_wrap=True)


def _print_prose(console: Console, prose: str, style: str, width: int) -> None:
    for line in _text(console, prose, style).wrap(console, width):
        line.rstrip()
        console.print(line, soft_wrap=True)


def _text(console: Console, text: str, style: str = "") -> Text:
    """Never read as markup. What the output's encoding lacks is spelled by its code."""
    return Text(text.encode(console.encoding, "backslashreplace").decode(console.encoding), style)
