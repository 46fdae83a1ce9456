"""The parts of the install that are optional, and the refusal of a feature whose part is missing."""

from importlib.util import find_spec
from typing import Literal

from rewardlab.core.errors import InputError

Extra = Literal["ray", "rllib", "torch"]

_MODULES: dict[Extra, tuple[str, ...]] = {
    "ray": ("ray",),
    "rllib": ("ray", "torch", "tree", "lz4", "ormsgpack", "pandas", "pyarrow"),
    "torch": ("torch",),
}
"""What each extra of pyproject.toml is known by. Ray ships RLlib's code without what that code imports."""


class MissingExtra(InputError):
    """A feature needs an extra that is not installed."""


def require(extra: Extra, feature: str) -> None:
    """Refuse the feature unless the extra is installed. It imports nothing."""
    if not all(find_spec(module) for module in _MODULES[extra]):
        raise MissingExtra(how_to_install(extra, feature))


def how_to_install(extra: Extra, feature: str) -> str:
    return (
        f"{feature} needs the {extra} extra, which is not installed. "
        f'In the folder of rewardlab\'s source, run: pip install ".[{extra}]"'
    )
