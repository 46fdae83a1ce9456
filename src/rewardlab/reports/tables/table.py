"""Tables as plain data. Each is built once, then rendered to the console, Markdown, LaTeX and HTML."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from rich.cells import cell_len

from rewardlab.core.notes import plain
from rewardlab.reports.text import NOTHING

GUTTER = 2


@dataclass
class Column:
    header: str
    entries: list[str]
    numeric: bool = True
    """Numbers are aligned to the right."""

    def __post_init__(self) -> None:
        self.header = plain(self.header)
        self.entries = [plain(entry) or NOTHING for entry in self.entries]

    @property
    def width(self) -> int:
        return max(map(cell_len, [self.header, *self.entries]))


@dataclass
class Table:
    title: str
    keys: list[Column]
    """The columns that name a row."""
    figures: list[Column]
    """Those without any entry are dropped."""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.title = plain(self.title)
        self.figures = [column for column in self.figures if set(column.entries) - {NOTHING}]
        self.notes = [plain(note) for note in self.notes if note]

    @property
    def columns(self) -> list[Column]:
        return self.keys + self.figures

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.entries for column in self.columns), strict=True))

    @property
    def width(self) -> int:
        return sum(column.width + GUTTER for column in self.columns) - GUTTER

    def split(self, width: int) -> list["Table"]:
        """Parts that fit in `width` characters where they can, each with all the key columns."""
        parts = [replace(self, figures=self.figures[:1])]
        for column in self.figures[1:]:
            if parts[-1].width + GUTTER + column.width <= width:
                parts[-1].figures.append(column)
            else:
                parts.append(replace(self, figures=[column]))
        if len(parts) > 1 and len(parts[-1].figures) == 1 and len(parts[-2].figures) > 2:
            # A column left alone is hard to read, so it takes its neighbour along.
            pair = replace(self, figures=self.figures[-2:])
            if pair.width <= width:
                parts[-2].figures.pop()
                parts[-1] = pair
        return parts


@dataclass
class Summary:
    """All that is said about a folder in words and figures."""

    heading: str
    warnings: list[str]
    """What is missing, partial or failed."""
    tables: list[Table]
    commands: list[tuple[str, str]]
    """Each with the words that introduce it."""
    opening: list[str] = field(default_factory=list)
    """What was found, in short paragraphs that come before all else."""

    def __post_init__(self) -> None:
        self.heading = plain(self.heading)
        self.opening = [plain(paragraph) for paragraph in self.opening if paragraph]
        self.warnings = [plain(warning) for warning in self.warnings]
        self.commands = [(words, plain(command)) for words, command in self.commands]


def columns_of(rows: Iterable[Mapping[str, str]], words: Iterable[str] = ()) -> list[Column]:
    """A column for each key of any row. Those named in `words` are aligned to the left."""
    rows, words = list(rows), set(words)
    headers = dict.fromkeys(header for row in rows for header in row)
    return [Column(name, [row.get(name, "") for row in rows], name not in words) for name in headers]
