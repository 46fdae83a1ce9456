"""Build the wheel, install it apart from the checkout, and run the main job in an empty folder."""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        source, site, empty = (Path(name, part) for part in ("source", "site", "empty"))
        shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "outputs", "build", "*.egg-info"))
        pip = [sys.executable, "-m", "pip", "--quiet"]
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", name, source], check=True)
        subprocess.run(
            [*pip, "install", "--no-deps", "--target", site, *Path(name).glob("*.whl")], check=True
        )
        shutil.rmtree(source)
        empty.mkdir()

        def run(*command: str | Path) -> str:
            environment = os.environ | {"PYTHONPATH": str(site)}
            return subprocess.check_output(command, cwd=empty, env=environment, text=True)

        homes = run(
            sys.executable, "-c", "import rewardlab.conf as c, rewardlab as r; print(c.__file__, r.__file__)"
        )
        assert homes.count(str(site)) == 2, homes
        print(
            run(next(site.glob("bin/rewardlab*")), "env=knapsack", "bonus=2", "-m", "seeds=2", "steps=4000")
        )
        (folder,) = empty.glob("outputs/*")
        assert len(list(csv.DictReader((folder / "results.csv").read_text().splitlines()))) == 6
        assert (folder / "report.html").exists()
        print("The wheel works.")


if __name__ == "__main__":
    main()
