"""The report files of a folder."""

from pathlib import Path

from rewardlab.reports.comparison import comparison_of
from rewardlab.reports.formats.latex import to_latex
from rewardlab.reports.formats.markdown import to_markdown
from rewardlab.reports.tables.scores import pairwise_table
from rewardlab.reports.tables.summary import summarise
from rewardlab.store.files import write_atomically
from rewardlab.store.folder import load_results, publishing, write_tables
from rewardlab.store.job_files import job_folder
from rewardlab.store.records import Results


def report(out: Path | str) -> Results:
    """Write a folder's tables, plots and report again, from its records. A run may still be adding to it."""
    return publish(Path(out).expanduser(), html=True)


def publish(folder: Path, html: bool) -> Results:
    with publishing(folder):
        results = load_results(folder)
        if results.records:
            write_tables(folder, results)
            write_reports(results, folder, html=html)
    return results


def write_reports(results: Results, folder: Path, *, html: bool = False) -> None:
    """Write the tables and plots. Grids and searches always get report.html, and a single run with `html`."""
    from rewardlab.reports.formats import page
    from rewardlab.reports.plots import curves, distribution, drawing, heatmap, search, terms

    comparison = comparison_of(results)
    summary = summarise(results, comparison)
    write_atomically(folder / "table.md", to_markdown(summary))
    write_atomically(folder / "table.tex", to_latex(summary))

    pictures = {}
    if results.kind == "grid":
        pictures["heatmap.png"] = heatmap.heatmap_picture(comparison)
    if results.search:
        pictures["history.png"] = search.history_picture(results.search)
        pictures["parameters.png"] = search.parameters_picture(results.search)
    pictures["curves.png"] = curves.curves_picture(comparison)
    if picture := terms.terms_picture(comparison):
        pictures["terms.png"] = picture
    for name, picture in pictures.items():
        write_atomically(folder / name, picture.content)

    if html or results.kind != "run":
        shown = list(pictures.values())
        names = {cell.record.number: cell.name for cell in comparison.cells}
        for diagnosis in results.diagnoses:
            if (gif := job_folder(folder, diagnosis.job) / "exploit.gif").exists():
                caption = f"An episode of the policy that the reward of {names[diagnosis.job]} pays most."
                shown.append(drawing.Picture("The exploit", caption, gif.read_bytes(), "gif"))
        if any(cell.scores for cell in comparison.cells):
            shown.append(distribution.distribution_picture(comparison))
        write_atomically(
            folder / "report.html", page.to_html(results, summary, shown, pairwise_table(comparison))
        )
