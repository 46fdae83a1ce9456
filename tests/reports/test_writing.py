import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

from rewardlab.reports.comparison import comparison_of
from rewardlab.reports.formats.latex import to_latex
from rewardlab.reports.formats.markdown import to_markdown
from rewardlab.reports.plots.curves import quartiles
from rewardlab.reports.plots.drawing import short_names
from rewardlab.reports.tables.summary import summarise
from rewardlab.reports.verdicts import Verdicts
from rewardlab.reports.writing import write_reports
from rewardlab.store.records import SeedResult

pytestmark = pytest.mark.filterwarnings("error")


def figures(*stems):
    return {f"{stem}.{kind}" for stem in stems for kind in ("png", "svg")}


ALWAYS = {"table.md", "table.tex", *figures("curves")}
OF_SWEEPS = ALWAYS | {"report.html", *figures("differences", "distribution")}
AWKWARD = ["<script>x</script>", r"_$\frac{$ 日本", "[a](b) *c* | 5% & #1 ~^`", r"\input{x}"]


def names(folder):
    return {path.name for path in folder.iterdir()}


def summary_of(results):
    return summarise(results, Verdicts(comparison_of(results)))


def write(results, folder, **options):
    write_reports(results, Verdicts(comparison_of(results)), folder, **options)


@pytest.fixture
def awkward(make):
    return make.results([make.control([k, 2, 3, 4, 9], {"_a$b$": name}) for k, name in enumerate(AWKWARD)])


def test_a_single_run_gets_a_page_only_on_request(make, tmp_path):
    results = make.results([make.knapsack([770], perfect=765)])
    write(results, tmp_path)
    assert names(tmp_path) == ALWAYS
    with Image.open(tmp_path / "curves.png") as image:
        assert (np.asarray(image.convert("RGB")) == (0x00, 0x72, 0xB2)).all(axis=-1).sum() > 500
    write(results, tmp_path, html=True)
    assert "A perfect learner stops at 765, not 770" in (tmp_path / "report.html").read_text("utf-8")


def test_a_grids_page_is_self_contained_and_keeps_users_text_as_text(awkward, tmp_path):
    write(awkward, tmp_path)
    assert names(tmp_path) == OF_SWEEPS | figures("heatmap")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 4
    assert "<script" not in page
    for expected in ("&lt;script&gt;x", "one cell beats another", awkward.command, "torch&nbsp;2.13.0"):
        assert expected in page
    assert page.index("undecided") < page.index("<table")
    assert not [node for node in ElementTree.parse(tmp_path / "curves.svg").iter() if "script" in node.tag]


def test_a_report_adds_pdf_files_that_then_keep_up_and_leaves_the_users_own(make, tmp_path, capsys):
    (tmp_path / "curves.svg").write_text("mine")
    write(make.results([make.control([1, 2])]), tmp_path, html=True)
    first = (tmp_path / "curves.pdf").read_bytes()
    assert first.startswith(b"%PDF") and b"/Type3" not in first
    write(make.results([make.control([100, 2])]), tmp_path)
    assert (tmp_path / "curves.pdf").read_bytes() != first
    assert (tmp_path / "curves.svg").read_text() == "mine" and "curves.svg was not" in capsys.readouterr().err


def test_a_legend_names_the_keys_once_and_only_those_that_it_needs(make):
    points = [
        {"agent.lr": lr, "env.kwargs.hint": hint, "steps": 2 * hint} for lr in (0.1, 1) for hint in (0, 5)
    ]
    cells = comparison_of(make.results([make.control([1], point) for point in points])).cells
    assert short_names(cells) == ("agent.lr, env.kwargs.hint", ["0.1, 0", "0.1, 5", "1, 0", "1, 5"])


def test_a_search_gets_its_own_plots(make, tmp_path):
    write(make.search(), tmp_path)
    assert names(tmp_path) == OF_SWEEPS | figures("history", "parameters")


def test_a_large_grid_lists_every_cell_and_says_what_is_not_drawn(make, tmp_path):
    cells = [make.control([k] * 5, {"agent.lr": k + 0.5}) for k in range(45)]
    write(make.results(cells), tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(f">{k + 0.5}<" in page for k in range(45))
    for expected in (
        "12 of 45 with the highest means are drawn",
        "means are compared",
        "first 40 of 45 cells",
    ):
        assert expected in page


def test_a_grid_whose_seeds_all_failed_is_reported(make, tmp_path):
    cells = [make.knapsack([], name, perfect=770) for name in "ab"]
    for cell in cells:
        cell.seeds = [SeedResult(0, "failed", error="out of memory")]
    write(make.results(cells), tmp_path)
    for name in ("report.html", "table.md", "table.tex"):
        assert "out of memory" in (tmp_path / name).read_text("utf-8")


@pytest.mark.parametrize("kind", ["grid", "search"])
def test_a_sweep_stopped_before_its_first_result_is_reported(make, tmp_path, kind):
    results = make.search() if kind == "search" else make.results([], kind="grid", planned=4)
    results.records.clear()
    if results.search:
        results.search.trials.clear()
    write(results, tmp_path)
    for name in ("report.html", "table.md", "table.tex"):
        assert "no results for 4 of 4" in (tmp_path / name).read_text("utf-8")


def test_a_curve_is_not_extended_past_the_seeds_last_step(make):
    record = make.control([0, 0])
    record.seeds[0].curve = {"steps": [10, 20, 30], "return": [0, 0, 0]}
    record.seeds[1].curve = {"steps": [10, 20], "return": [8, 8]}
    steps, bands = quartiles(record, "return")
    assert steps.tolist() == [10, 20, 30]
    assert bands.tolist() == [[2, 2, 0], [4, 4, 0], [6, 6, 0]]


def test_markdown_renders_users_text_as_it_was_typed(awkward):
    tokens = MarkdownIt("commonmark").enable("table").parse(to_markdown(summary_of(awkward)))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    assert {"_a$b$", *AWKWARD} <= {"".join(child.content for child in children) for children in inline}


def test_latex_spells_out_special_characters(awkward):
    latex = to_latex(summary_of(awkward))
    assert r"\textbackslash{}input\{x\}" in latex
    assert r"{[}a{]}(b) {*}c{*} \textbar{} 5\% \& \#1" in latex
    assert re.sub(r"\\rewardlabchar\{.\}", "", latex).isascii()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_booktabs_alone(make, awkward, tmp_path):
    grid = [make.knapsack([770] * 5, str(k), perfect=765) for k in range(45)]
    pendulum = make.results([make.control([1])], experiment="pendulum")
    tables = [to_latex(summary_of(each)) for each in (awkward, make.search(), make.results(grid), pendulum)]
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([start, *tables, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-2000:]
