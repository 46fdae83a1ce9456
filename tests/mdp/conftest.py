import sys
from pathlib import Path

import pytest

from tests.mdp.snippets import snippet  # noqa: F401 - a fixture

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def _short_checks(monkeypatch):
    monkeypatch.setattr("rewardlab.mdp.tables.LEAST_CHECKED", 600)
    monkeypatch.setattr("rewardlab.auditing.episodes.MOST_EPISODES", 2)


@pytest.fixture
def example(monkeypatch):
    """Puts an example on the import path. Returns the arguments that choose its environment."""

    def choose(name):
        monkeypatch.setattr(sys, "path", [*sys.path, str(EXAMPLES / name)])
        return f"--config-dir {EXAMPLES / name / 'conf'} env={name}"

    return choose
