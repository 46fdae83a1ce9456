import ast
from pathlib import Path

import rewardlab

PACKAGE = Path(rewardlab.__file__).parent
LAYERS = [
    {"errors"},
    {"core"},
    {"settings"},
    {"envs"},
    {"agents", "exact"},
    {"experiments"},
    {"reports"},
    {"lab"},
    {"overrides", "config_files"},
    {"config"},
    {"cli"},
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way_and_hydra_stays_on_top():
    height = {name: level for level, names in enumerate(LAYERS) for name in names}
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for top, _, rest in (name.partition(".") for name in imports(path)):
            if top == "rewardlab" and (other := rest.split(".")[0]) != own:
                assert height[other] < height[own], (path, other)
            assert not top.startswith(("hydra", "omegaconf")) or height[own] > height["lab"], path
