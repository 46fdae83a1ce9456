"""What else differs between the cells of folders that are compared."""

from typing import Any

from rewardlab.reports.comparison import Comparison
from rewardlab.reports.naming import key_columns
from rewardlab.reports.tables.table import Table, columns_of
from rewardlab.reports.text import setting
from rewardlab.store.cells import differences

_MAX_SETTINGS, _LONGEST = 12, 40
_SHOWN_ELSEWHERE = ("seed", "seeds", "steps", "design", "env.name", "agent.name")


def settings_table(comparison: Comparison) -> Table | None:
    configs = [cell.record.config for cell in comparison.cells]
    changes = [list(differences(configs[0], config)) for config in configs]
    first = {change.path: change.old for own in changes for change in own}
    left_out = _left_out(comparison)
    paths = [
        path
        for path in first
        if not f"{path}.".startswith(left_out) and all(_has_setting(config, path) for config in configs)
    ]
    if not paths:
        return None
    rows = []
    for own in changes:
        values = first | {change.path: change.new for change in own}
        rows.append({path: _short(setting(values[path])) for path in paths[:_MAX_SETTINGS]})
    more = f"And {len(paths) - _MAX_SETTINGS} more: see each config.yaml." if paths[_MAX_SETTINGS:] else ""
    return Table("Settings that differ", key_columns(comparison.cells), columns_of(rows), [more])


def _left_out(comparison: Comparison) -> tuple[str, ...]:
    """What the cells' keys tell already, and the settings of agents or environments of several kinds."""
    keys = {key for cell in comparison.cells for key in cell.keys}
    paths = [*_SHOWN_ELSEWHERE, *keys, *(f"env.{key}" for key in keys)]
    for part in ("env", "agent"):
        if len({cell.record.config[part].get("_target_") for cell in comparison.cells}) > 1:
            paths.append(part)
    return tuple(f"{path}." for path in paths)


def _has_setting(config: dict[str, Any], path: str) -> bool:
    """A setting that is newer than a folder is no difference of the user's making."""
    section, *inner = path.split(".")
    return inner[0] in config[section] if section in ("env", "agent") else section in config


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"
