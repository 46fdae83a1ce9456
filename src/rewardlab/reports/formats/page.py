"""report.html: one file, with no script and nothing fetched."""

import base64
from importlib.resources import files

import jinja2

from rewardlab.core.notes import plain
from rewardlab.reports.picture import Picture
from rewardlab.reports.tables.table import Summary, Table
from rewardlab.reports.text import counted
from rewardlab.store.records import Results


def to_html(results: Results, summary: Summary, pictures: list[Picture], comparison: Table | None) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"base64": lambda data: base64.b64encode(data).decode(), "plain": plain}
    folder = files("rewardlab.reports.formats")
    size = {
        "run": "A single run",
        "grid": f"A grid of {counted(results.planned, 'cell')} over {' × '.join(results.axes)}",
        "search": f"A search of {counted(results.planned, 'trial')} over {', '.join(results.axes)}",
        "audit": "An exact audit",
        "repair": "A repair of the reward",
        "compare": f"A comparison of {counted(len(results.records), 'cell')} from several folders",
    }
    return environment.from_string(folder.joinpath("report.html.j2").read_text(encoding="utf-8")).render(
        results=results,
        title=size[results.kind].removesuffix(" over "),
        summary=summary,
        pictures=pictures,
        comparison=comparison,
        seconds=sum(record.seconds for record in results.records),
        style=folder.joinpath("report.css").read_text(encoding="utf-8"),
    )
