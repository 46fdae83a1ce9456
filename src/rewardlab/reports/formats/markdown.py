"""The tables as GitHub-flavoured Markdown."""

import re

from rewardlab.reports.tables.table import Summary, Table

# An underscore inside a word and a bracket without a link's target after it are text already.
_MARKUP = re.compile(r"[\\`*<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])")


def to_markdown(summary: Summary) -> str:
    blocks = [f"## {_escaped(summary.heading)}", *map(_escaped, summary.opening)]
    blocks += [f"> {_escaped(warning)}" for warning in summary.warnings]
    for table in summary.tables:
        blocks += [f"### {_escaped(table.title)}", _grid(table), *map(_escaped, table.notes)]
    blocks += [f"{_escaped(words)}:\n\n    {command}" for words, command in summary.commands]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _grid(table: Table) -> str:
    if not table.columns:
        return ""
    lines = [
        [_escaped(column.header) for column in table.columns],
        ["---:" if column.numeric else ":---" for column in table.columns],
        *([_escaped(entry) for entry in row] for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
