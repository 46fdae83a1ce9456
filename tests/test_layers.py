"""The shape of the package: who may import whom."""

import ast
import graphlib
import re
from pathlib import Path

import rewardlab

PACKAGE = Path(rewardlab.__file__).parent
LAYERS = [
    "core",
    "designs",
    "envs",
    "nn",
    "agents",
    "store",
    "mdp",
    "running",
    "tracking",
    "sweeps",
    "reports",
    "knapsack",
    "auditing",
    "diagnosing",
    "auto_seeds",
    "conduct",
    "lab",
    "cli",
]
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
    for path in PACKAGE.rglob("*.py")
    if path.name != "__init__.py"
}


def imports(path):
    """All of them, in functions and for type checking too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            below = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in below)


def layer(module):
    return module.split(".")[1]


def test_imports_point_one_way_and_hydra_stays_on_top():
    for module, path in FILES.items():
        for name in imports(path):
            if name.startswith("rewardlab."):
                assert LAYERS.index(layer(name)) <= LAYERS.index(layer(module)), (module, name)
            assert not name.startswith(("hydra", "omegaconf")) or layer(module) == "cli", module


def test_no_imports_run_in_a_circle():
    graph = {module: set(imports(path)) & FILES.keys() for module, path in FILES.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(FILES)


def test_nothing_outside_the_knapsack_imports_it_or_speaks_of_it():
    """Save for the public names in `__init__`, and the registered Gymnasium id."""
    for module, path in FILES.items():
        if layer(module) != "knapsack" and module != "rewardlab.envs.registered":
            text = path.read_text("utf-8")
            words = "feasib|capacit|picking" + (
                "" if module.endswith(".migrations") else "|knapsack|packing|value_mode"
            )
            assert not re.findall(words, text, re.IGNORECASE), module
