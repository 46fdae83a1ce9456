import pytest


@pytest.fixture
def no_reports(monkeypatch):
    """Leaves out the plots, report.html, table.md and table.tex, which take longer than a tiny run."""
    monkeypatch.setattr("rewardlab.reports.writing.write_reports", lambda *_, **__: None)
