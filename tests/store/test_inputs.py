"""The files, variables and class attributes that an environment reads are part of a folder's experiment."""

import json
import shutil
import sys
from pathlib import Path

import gymnasium
import pytest

import rewardlab as rl
from rewardlab.core.digests import digest
from tests.quirks import Bandit

pytestmark = pytest.mark.usefixtures("no_reports")
QUIET = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}}
LINE = "env=gym env.id=shop:Shop env.max_states=0 agent=random steps=600 episodes=1"
SHOP = """
import os
from pathlib import Path
from tests.quirks import Bandit
{at_import}

class Shop(Bandit):
    calls = 0

    def __init__(self):
        super().__init__()
        {when_made}

    def step(self, action):
        self.calls += 1
        {in_step}
        return super().step(action)
"""
READS = "Path('prices.txt').read_text()"


@pytest.fixture
def shop(tmp_path, monkeypatch, cli):
    """Writes the environment, with lines of code in the places named."""
    monkeypatch.setenv("SEASON", "spring")
    (tmp_path / "prices.txt").write_text("1")

    def write(**lines):
        places = dict.fromkeys(("at_import", "when_made", "in_step"), "")
        (tmp_path / "shop.py").write_text(SHOP.format(**places | lines))

    return write


def change(monkeypatch):
    Path("prices.txt").write_text("5")
    monkeypatch.setenv("SEASON", "winter")
    del sys.modules["shop"]


@pytest.mark.parametrize(
    ("place", "line", "name"),
    [
        ("when_made", READS, "the file prices.txt"),
        ("at_import", "(Path(__file__).parent / 'prices.txt').read_text()", "the file prices.txt"),
        ("in_step", f"self.calls == 500 and {READS}", "the file prices.txt"),
        ("when_made", "os.getenv('SEASON')", "the variable SEASON"),
        ("at_import", "os.environ['SEASON']", "the variable SEASON"),
    ],
)
def test_a_folder_neither_grows_nor_is_ranked_across_a_change(cli, shop, monkeypatch, place, line, name):
    shop(**{place: line})
    cli(f"{LINE} seeds=1")
    del sys.modules["shop"]
    cli(f"{LINE} seeds=1", "same")
    change(monkeypatch)
    for more in ("seeds=2", "seeds=1 steps=600,700 -m"):
        grown = f"{LINE} {more}".replace("steps=600 ", "") if "-m" in more else f"{LINE} {more}"
        assert f"{name}, which your code reads, has changed" in cli(grown, code=2).err
    sys.modules.pop("shop")
    cli(f"{LINE} seeds=1", "changed")
    assert cli("task=compare runs=[out,same]", "compared").rows("comparisons.csv")
    ran = cli("task=compare runs=[out,changed]", "compared")
    assert not ran.rows("comparisons.csv") and f"{name} differs" in " ".join(ran.out.split())


def test_a_folder_without_a_record_must_score_as_it_did(cli, shop, monkeypatch):
    shop(when_made=f"self.hint = int({READS})")
    line = LINE.replace("episodes=1", "episodes=20")

    def unrecorded(name):
        manifest = cli(f"{line} seeds=1", name).folder / "run.json"
        content = json.loads(manifest.read_text())
        del content["header"]["inputs"]
        manifest.write_text(json.dumps(content))

    for name in ("out", "same"):
        unrecorded(name)
    assert cli("task=compare runs=[out,same]", "compared").rows("comparisons.csv")
    assert rl.load_results(cli(f"{line} seeds=2", "same").folder).inputs
    change(monkeypatch)
    cli(f"{line} seeds=1")
    assert "the file prices.txt, which your code reads, may have" in cli(f"{line} seeds=2", code=2).err
    unrecorded("changed")
    assert not cli("task=compare runs=[out,changed]", "compared").rows("comparisons.csv")


def test_a_worker_process_tells_what_it_read(cli, shop, monkeypatch):
    shop(when_made=READS)
    cli(f"{LINE} seeds=1 hydra/launcher=joblib")
    change(monkeypatch)
    assert "the file prices.txt" in cli(f"{LINE} seeds=2", code=2).err


@pytest.mark.parametrize(
    "line",
    [
        f"{READS}; Path('prices.txt').write_text('2')",
        f"{READS}; os.system('echo 1 >> prices.txt')",
        "dict(os.environ), os.environ.copy(), [os.environ[name] for name in os.environ]",
        "os.environ['SEASON'] = os.environ['SEASON'].lower()",
        "import gettext; gettext.find('shop')",  # which reads LANGUAGE
        "os.getenv('SLURM_JOB_ID')",
    ],
)
def test_its_own_outputs_and_what_others_read_do_not_count(cli, shop, monkeypatch, line):
    shop(when_made=line)
    cli(f"{LINE} seeds=1")
    change(monkeypatch)
    monkeypatch.setenv("LANGUAGE", "eo")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert len(cli(f"{LINE} seeds=2").rows()) == 2


def test_a_librarys_own_file_is_no_input(cli, shop):
    shop(when_made="import importlib.metadata; importlib.metadata.version('numpy')")
    assert rl.load_results(cli(f"{LINE} seeds=1").folder).inputs == {}


def test_secrets_leave_no_trace_and_may_change(cli, shop, monkeypatch, tmp_path):
    shop(when_made="os.environ['SHOP_TOKEN'], os.environ['SEASON'], Path('credentials.json').read_text()")
    for secret, seeds in (("opensesame", 1), ("renewed", 2)):
        monkeypatch.setenv("SHOP_TOKEN", secret)
        (tmp_path / "credentials.json").write_text(secret)
        folder = cli(f"{LINE} seeds={seeds}").folder
    assert list(rl.load_results(folder).inputs) == ["the variable SEASON"]
    saved = (folder / "run.json").read_text()
    assert "spring" not in saved and digest("spring") not in saved


def test_a_project_can_move_with_its_data(cli, shop, monkeypatch, tmp_path):
    shop(when_made="(Path(__file__).parent / 'prices.txt').read_text()")
    cli(f"{LINE} seeds=1")
    (moved := tmp_path / "moved").mkdir()
    for name in ("shop.py", "prices.txt", "out"):
        shutil.move(tmp_path / name, moved)
    del sys.modules["shop"]
    monkeypatch.chdir(moved)
    assert "not trained again" in cli(f"{LINE} seeds=2 out=out").err


def test_what_only_a_term_reads_stops_growth_but_not_a_comparison(cli, shop, monkeypatch, tmp_path):
    shop()
    (tmp_path / "tips.py").write_text(f"from pathlib import Path\ndef tip(step):\n    return int({READS})\n")
    line = f"{LINE} seeds=1 bonus=tips:tip"
    cli(line)
    change(monkeypatch)
    assert "the file prices.txt" in cli(line, code=2).err
    cli(line, "changed")
    assert cli("task=compare runs=[out,changed]", "compared").rows("comparisons.csv")


CELL = """
RATE = 1
class Cell(Bandit):
    prize, steps_taken = 1, 0
    def raise_stakes(self):
        global RATE
        self.prize, RATE = 2 * self.prize, 2 * RATE
    def step(self, action):
        Cell.steps_taken += 1
        return 0, action * self.prize * RATE, True, False, {}
"""


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize(
    ("old", "new", "name"), [("= 1, 0", "= 5, 0", "Cell.prize"), ("RATE = 1", "RATE = 5", "RATE")]
)
def test_a_notebooks_value_that_a_method_may_assign_counts_and_a_counter_does_not(tmp_path, old, new, name):
    def define(text):
        exec(text, namespace := {"__name__": "__main__", "Bandit": Bandit})
        gymnasium.register("Stakes-v0", namespace["Cell"])

    def run(seeds, out="first"):
        job = rl.Job(env=rl.Gym(id="Stakes-v0", max_states=0), agent=rl.RandomSearch(), steps=9, episodes=1)
        return rl.run(job.replace(seeds=seeds), out=tmp_path / out, **QUIET)

    define(CELL)
    run(1)
    assert len(run(2).rows()) == 2
    define(CELL.replace(old, new))
    with pytest.raises(rl.InputError, match=f"in the value of {name}, has changed"):
        run(3)
    run(1, "second")
    assert not rl.comparisons(
        rl.compare([tmp_path / "first", tmp_path / "second"], out=tmp_path / "compared")
    )
