"""The report files of a folder."""

from pathlib import Path

from rewardlab.experiments.files import write_atomically
from rewardlab.experiments.records import Results
from rewardlab.reports.cells import grid_of
from rewardlab.reports.latex import to_latex
from rewardlab.reports.markdown import to_markdown
from rewardlab.reports.scores import comparison_table
from rewardlab.reports.summary import summarise


def write_reports(results: Results, folder: Path, *, html: bool = False) -> None:
    """Write the tables and plots. Grids and searches always get report.html, and a single run with `html`."""
    from rewardlab.reports import curves, distribution, heatmap, page, search_plots

    grid = grid_of(results)
    summary = summarise(results, grid)
    write_atomically(folder / "table.md", to_markdown(summary))
    write_atomically(folder / "table.tex", to_latex(summary))

    pictures = {}
    if results.kind == "grid":
        pictures["heatmap.png"] = heatmap.heatmap_picture(grid)
    if results.search:
        pictures["history.png"] = search_plots.history_picture(results.search)
        pictures["parameters.png"] = search_plots.parameters_picture(results.search)
    pictures["curves.png"] = curves.curves_picture(grid)
    for name, picture in pictures.items():
        write_atomically(folder / name, picture.png)

    if html or results.kind != "run":
        shown = list(pictures.values())
        if any(cell.scores for cell in grid.cells):
            shown.append(distribution.distribution_picture(grid))
        write_atomically(
            folder / "report.html", page.to_html(results, summary, shown, comparison_table(grid))
        )
