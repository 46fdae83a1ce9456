"""Install the wheel, without extras, in a new environment that has the newest Gymnasium, and try it there.

`make test` covers the other end: the oldest Gymnasium that we support, with every extra.
"""

import csv
import json
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]
MOST_MEGABYTES = 800
OF_EXTRAS = {"ray", "hydra-ray-launcher", "torch", "pandas"}
TEST_TOOLS = ("pytest", "pytest-xdist", "hypothesis", "nbclient")
TESTS = (
    "tests/test_tutorial.py",
    "tests/test_extras.py",
    "tests/envs/gym",
    "tests/envs/test_control.py",
    "tests/designs/test_meter.py",
    "tests/designs/test_sweeping.py",
    "tests/mdp/test_enumeration.py",
)
"""Those that depend most on Gymnasium, or on what is installed."""
SELECTION = "not slow or test_the_tutorial_prints_what_it_shows"
DRAWS_FROM_TORCH = "test_seeds_differ and torch"


class Environment:
    """A new virtual environment."""

    def __init__(self, folder: Path) -> None:
        venv.create(folder, with_pip=True)
        self.folder = folder
        self.programs = folder / ("Scripts" if sys.platform == "win32" else "bin")

    def run(self, program: str, *arguments: str | Path, cwd: Path | None = None) -> None:
        subprocess.run([self.programs / program, *arguments], cwd=cwd, check=True)

    def install(self, *requirements: str | Path) -> None:
        self.run("python", "-m", "pip", "install", "--quiet", *requirements)

    def versions(self) -> dict[str, str]:
        listed = subprocess.check_output([self.programs / "python", "-m", "pip", "list", "--format=json"])
        return {package["name"].lower(): package["version"] for package in json.loads(listed)}

    def megabytes(self) -> float:
        files = (path for path in self.folder.rglob("*") if path.is_file() and not path.is_symlink())
        return sum(path.stat().st_size for path in files) / 1e6


def build_wheel(copy: Path) -> Path:
    """From a copy of the checkout, which then loses the package so that its tests import the wheel."""
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "outputs", "build", "*.egg-info"))
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", copy / "dist", copy], check=True)
    for part in ("src/rewardlab", "conf", "rewardlab.egg-info"):
        shutil.rmtree(copy / part)
    (wheel,) = copy.glob("dist/*.whl")
    return wheel


def check_install(environment: Environment, wheel: Path) -> None:
    environment.install("gymnasium")
    before = environment.versions()
    environment.install(wheel)
    after, size = environment.versions(), environment.megabytes()
    print(f"With Gymnasium {after['gymnasium']}, the environment takes {size:.0f} MB.", flush=True)
    assert after["gymnasium"] == before["gymnasium"], f"It replaced Gymnasium {before['gymnasium']}."
    assert not OF_EXTRAS & after.keys(), f"It installed {OF_EXTRAS & after.keys()}."
    assert size < MOST_MEGABYTES


def check_main_job(environment: Environment, empty: Path) -> None:
    empty.mkdir()
    environment.run("rewardlab", "env=knapsack", "bonus=2", "-m", "wandb.mode=offline", cwd=empty)
    (folder,) = empty.glob("outputs/*")
    rows = list(csv.DictReader((folder / "results.csv").read_text("utf-8").splitlines()))
    assert [row["status"] for row in rows] == ["finished"] * 30
    assert (folder / "report.html").exists()


def check_tests(environment: Environment, copy: Path) -> None:
    environment.install(*TEST_TOOLS)
    side_by_side = ("-n", "auto", "--maxprocesses", "4", "--dist", "worksteal")
    chosen = f"({SELECTION}) and not ({DRAWS_FROM_TORCH})"
    environment.run("python", "-m", "pytest", "-q", *side_by_side, "-k", chosen, *TESTS, cwd=copy)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        copy, environment = Path(name, "copy"), Environment(Path(name, "environment"))
        check_install(environment, build_wheel(copy))
        check_main_job(environment, Path(name, "empty"))
        check_tests(environment, copy)
    print("The wheel works.")


if __name__ == "__main__":
    main()
