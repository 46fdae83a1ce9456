"""The report files of a folder."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, get_args

from rewardlab.core.errors import InputError
from rewardlab.core.notes import note
from rewardlab.core.readings import readings_kept
from rewardlab.designs.design import Direction
from rewardlab.reports.baselines import as_saved, check_baseline
from rewardlab.reports.comparison import comparison_of
from rewardlab.reports.formats.latex import to_latex
from rewardlab.reports.formats.markdown import to_markdown
from rewardlab.reports.picture import Picture
from rewardlab.reports.tables.scores import pairwise_table
from rewardlab.reports.tables.summary import summarise
from rewardlab.reports.verdicts import COLUMNS, Verdicts
from rewardlab.store.files import write_atomically, write_csv
from rewardlab.store.folder import claim_for_comparing, load_results, new_folder, publishing, write_tables
from rewardlab.store.job_files import job_folder
from rewardlab.store.merging import merged
from rewardlab.store.records import Results

_OF_RELEASE_1 = ("curves", "heatmap", "history", "parameters")
"""The PNG files that are ours even without our mark."""


def report(out: Path | str, *, baseline: Any = None, direction: Direction | None = None) -> Results:
    """Write a folder's tables, plots and report again, from its records. A run may still be adding to it.

    Args:
        out: The folder of a run, grid or search.
        baseline: A swept value or a cell's name, in place of the folder's own baseline for this report.
        direction: Of the score, likewise.

    Returns:
        The folder's results.

    Example:
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=400, episodes=2)
        >>> quiet = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}}
        >>> _ = rl.run(job, out="reported", **quiet)
        >>> rl.report("reported").complete  # and reported/report.html is written
        True
    """
    return publish(Path(out).expanduser(), html=True, baseline=baseline, direction=_checked(direction))


@readings_kept()
def compare(
    runs: Sequence[Path | str],
    *,
    out: Path | str | None = None,
    baseline: Any = None,
    direction: Direction | None = None,
    command: str = "",
) -> Results:
    """Judge the cells of several folders against each other, and write a report. The folders are only read.

    Args:
        runs: Folders of runs, grids or searches.
        out: Where the report goes; by default a new folder under outputs/.
        baseline: A folder among `runs`, a swept value or a cell's name; by default the first cell.
        direction: Of the score; by default as the folders have it.
        command: Shown in the report.

    Returns:
        The cells of all the folders, each with one more swept key, `run`.

    Example:
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=400, episodes=2)
        >>> quiet = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}}
        >>> _ = rl.run(job, out="monday", **quiet)
        >>> _ = rl.run(job.changed({"agent.alpha": 0.1}), out="friday", **quiet)
        >>> results = rl.compare(["monday", "friday"], out="compared")
        >>> [(row["run"], row["result"]) for row in rl.comparisons(results)]
        [('friday', 'undecided')]
    """
    from rewardlab.running.watching import inputs_of

    if isinstance(runs, str | Path):
        raise InputError(f"runs needs a list of folders, and not {runs} alone.")
    folders = [Path(run).expanduser() for run in runs]
    results = merged(folders, as_saved(baseline), _checked(direction), inputs_of)
    _add_replays(results, folders)
    check_baseline(comparison_of(results))
    folder = Path(out).expanduser() if out else new_folder()
    with claim_for_comparing(folder, runs):
        _write(replace(results, command=command), folder, html=True)
    return results


def _add_replays(results: Results, folders: Sequence[Path]) -> None:
    if results.lacks_replays:
        from rewardlab.running.replaying import replays_of, trained_jobs_of
        from rewardlab.running.workers import this_process

        jobs = [each for folder in folders for each in trained_jobs_of(folder, load_results(folder), {})]
        with this_process(1) as (worker,):
            results.replays |= replays_of(jobs, worker)


def _checked(direction: Direction | None) -> Direction | None:
    if direction not in (None, *get_args(Direction)):
        raise InputError(f"direction={direction} is not allowed: it should be 'maximize' or 'minimize'.")
    return direction


def publish(folder: Path, html: bool, baseline: Any = None, direction: Direction | None = None) -> Results:
    with publishing(folder):
        results = load_results(folder)
        if results.search and direction not in (None, results.score_direction or "maximize"):
            raise InputError(f"{folder} holds a search, whose trials were chosen in the other direction.")
        results = results.directed(direction)
        if html:  # training has not replayed them if it was cut short, or of an earlier release
            _add_replays(results, [folder])
        if results.records:
            if baseline is not None:
                results.baseline = as_saved(baseline)
                check_baseline(comparison_of(results))
            _write(results, folder, html)
    return results


def _write(results: Results, folder: Path, html: bool) -> None:
    write_tables(folder, results)
    verdicts = Verdicts(comparison_of(results))
    path, heading = folder / "comparisons.csv", ",".join(COLUMNS)
    if results.kind != "run" and _is_free(path, heading):
        keys = [key for cell in verdicts.comparison.cells for key in cell.keys]
        rows = (verdict.row() for verdict in verdicts.against_baseline)
        write_csv(path, rows, first=[*keys, *COLUMNS])
    write_reports(results, verdicts, folder, html=html)


def _is_free(path: Path, mark: str) -> bool:
    """A folder of an earlier release may have a file of the user's under a name that we have taken since."""
    if path.exists() and mark.encode() not in path.read_bytes():
        note(f"{path} was not written by rewardlab, and is left as it is.")
        return False
    return True


def write_reports(results: Results, verdicts: Verdicts, folder: Path, *, html: bool = False) -> None:
    """Write the tables and plots. Grids and searches always get report.html, and a single run with `html`.

    PDF files take as long as all else, so they too wait for `html`, and are then kept up to date.
    """
    from rewardlab.reports.formats import page
    from rewardlab.reports.plots import drawing

    comparison, summary = verdicts.comparison, summarise(results, verdicts)
    write_atomically(folder / "table.md", to_markdown(summary))
    write_atomically(folder / "table.tex", to_latex(summary))

    has_page = html or results.kind != "run"
    pictures = _pictures(results, verdicts, has_page)
    for (name, picture), kind in product(pictures.items(), ("png", "svg", "pdf")):
        path = folder / f"{name}.{kind}"
        if kind == "pdf" and not (html or path.exists()):
            continue
        if (kind == "png" and name in _OF_RELEASE_1) or _is_free(path, drawing.CREATOR):
            if picture:
                write_atomically(path, drawing.in_format(picture, kind))
            else:
                path.unlink(missing_ok=True)  # it would show what no longer holds

    if has_page:
        shown = list(filter(None, pictures.values()))
        names = {cell.record.number: cell.name for cell in comparison.cells}
        for diagnosis in results.diagnoses:
            if (gif := job_folder(folder, diagnosis.job) / "exploit.gif").exists():
                caption = f"An episode of the policy that the reward of {names[diagnosis.job]} pays most."
                shown.append(Picture("The exploit", caption, gif.read_bytes(), "gif"))
        write_atomically(
            folder / "report.html", page.to_html(results, summary, shown, pairwise_table(comparison))
        )


def _pictures(results: Results, verdicts: Verdicts, has_page: bool) -> dict[str, Picture | None]:
    """By their files' names, in the order of the page."""
    from rewardlab.reports.plots import curves, differences, distribution, heatmap, search, terms

    comparison = verdicts.comparison
    pictures: dict[str, Picture | None] = {}
    if results.kind != "run":
        pictures["differences"] = differences.differences_picture(verdicts)
    if results.kind == "grid":
        pictures["heatmap"] = heatmap.heatmap_picture(comparison)
    if results.search:
        pictures["history"] = search.history_picture(results.search)
        pictures["parameters"] = search.parameters_picture(results.search)
    pictures["curves"] = curves.curves_picture(comparison)
    pictures["terms"] = terms.terms_picture(comparison)
    if has_page and any(cell.scores for cell in comparison.cells):
        pictures["distribution"] = distribution.distribution_picture(comparison)
    return pictures
