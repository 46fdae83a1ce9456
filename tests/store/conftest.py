import pytest


@pytest.fixture
def pictures():
    """A test that asks for this has its plots drawn."""


@pytest.fixture(autouse=True)
def _no_pictures(request, monkeypatch):
    """They take longer than all else in these tiny runs. Tables and pages are still written."""
    if "pictures" not in request.fixturenames:
        monkeypatch.setattr("rewardlab.reports.writing._pictures", lambda *_: {})
