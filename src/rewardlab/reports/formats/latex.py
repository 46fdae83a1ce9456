"""The tables as LaTeX, to be input into a document that loads booktabs."""

from rewardlab.reports.tables.table import Summary, Table

_WIDTH = 84
_ROWS = 40
_PREAMBLE = r"""% Needs \usepackage{booktabs}.
% pdfLaTeX shows a character that it has no font for by its code point; XeLaTeX and LuaLaTeX keep it.
\providecommand{\rewardlabchar}[2]{\ifdefined\Umathchar#1\else{[U+#2]}\fi}"""
_SPELLED = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    # Bare, these could join their neighbours in a ligature, or be read as part of a row's end.
    **{char: f"{{{char}}}" for char in "[]*-`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "–": "--",
    "…": r"\dots{}",
    "×": r"$\times$",
    "·": r"$\cdot$",
    "−": "$-$",
    "≤": r"$\leq$",
    "→": r"$\to$",
    "α": r"$\alpha$",
    "γ": r"$\gamma$",
    "ε": r"$\varepsilon$",
    **{char: char for char in "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝ"},
}


def to_latex(summary: Summary) -> str:
    """A table too wide or too long for a page continues in another float."""
    floats = []
    for index, table in enumerate(summary.tables):
        pieces = [
            _tabular(part, start)
            for part in table.split(_WIDTH)
            for start in range(0, len(table.rows), _ROWS)
        ]
        if 0 < len(pieces) * len(table.rows) <= _ROWS:
            pieces = ["\n\\par\\medskip\n".join(pieces)]
        notes = (summary.opening + summary.warnings if index == 0 else []) + table.notes
        caption = f"{table.title}: {summary.heading}"
        for number, piece in enumerate(pieces, 1):
            floats.append(_float(caption, piece, notes if number == len(pieces) else []))
    if not floats:
        floats = [rf"{_escaped(note)}\par" for note in summary.opening + summary.warnings]
    comments = [f"% {words}: {command}" for words, command in summary.commands]
    return "\n\n".join([_PREAMBLE, *floats, *comments]) + "\n"


def _float(caption: str, body: str, notes: list[str]) -> str:
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize",
        rf"\caption{{{_escaped(caption)}}}\smallskip",
        body,
    ]
    if notes:
        lines += [r"\par\medskip\raggedright", *(rf"{_escaped(note)}\par" for note in notes)]
    return "\n".join([*lines, r"\end{table}"])


def _tabular(table: Table, start: int) -> str:
    alignment = "".join("r" if column.numeric else "l" for column in table.columns)
    header = [column.header for column in table.columns]
    rows = zip(*(column.entries[start : start + _ROWS] for column in table.columns), strict=True)
    first, *others = (" & ".join(map(_escaped, row)) + r" \\" for row in [header, *rows])
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", first, r"\midrule", *others]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _escaped(text: str) -> str:
    return "".join(
        _SPELLED.get(char) or (char if char.isascii() else rf"\rewardlabchar{{{char}}}{{{ord(char):04X}}}")
        for char in text
    )
