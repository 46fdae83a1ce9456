"""What else differs between the cells of folders that are compared."""

from rewardlab.reports.comparison import Comparison, key_columns
from rewardlab.reports.tables.table import Table, columns_of
from rewardlab.reports.text import setting
from rewardlab.store.cells import differences

_MAX_SETTINGS, _LONGEST = 12, 40
_SHOWN_ELSEWHERE = ("seeds", "steps", "design", "env.bonus", "env.state_range", "env.name", "agent.name")


def settings_table(comparison: Comparison) -> Table | None:
    """Settings of the agents are left out unless all are of one kind."""
    configs = [cell.record.config for cell in comparison.cells]
    left_out = [*_SHOWN_ELSEWHERE, *comparison.axes]
    left_out += [part for part in ("env", "agent") if len({own[part].get("_target_") for own in configs}) > 1]
    prefixes = tuple(f"{path}." for path in left_out)
    found = [{each.path: each for each in differences(configs[0], config)} for config in configs]
    first = {
        path: each.old for own in found for path, each in own.items() if not f"{path}.".startswith(prefixes)
    }
    paths = [path for path in first if all(_has_setting(config, path) for config in configs)]
    rows = [
        {
            path: _short(setting(own[path].new if path in own else first[path]))
            for path in paths[:_MAX_SETTINGS]
        }
        for own in found
    ]
    more = f"And {len(paths) - _MAX_SETTINGS} more: see each config.yaml." if paths[_MAX_SETTINGS:] else ""
    return (
        Table("Settings that differ", key_columns(comparison.cells), columns_of(rows), [more])
        if paths
        else None
    )


def _has_setting(config: dict, path: str) -> bool:
    """A setting that is newer than a folder is no difference of the user's making."""
    section, *inner = path.split(".")
    return section in config and (
        not inner or not isinstance(config[section], dict) or inner[0] in config[section]
    )


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"
