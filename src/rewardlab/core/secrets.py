"""Keeping passwords, tokens and the values of environment variables out of all that is saved or shown."""

import os
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from rewardlab.core.errors import InputError

HIDDEN = "***"
_PASSWORD = r"pass(?:word|wd|phrase)|pwd"
_KEY = r"(?:api|access|private|secret|licen[cs]e)[_-]?key"
_SECRET = rf"(?:{_PASSWORD}|{_KEY}|secret|token|credentials?|auth(?:orization)?)"
_WORD_TOKEN = r"(?:start|end|stop|[be]os|pad|mask|unk|sep|cls|blank|player)[_-]?token"
_VARIABLE = re.compile(r"\$\{oc\.env:\s*(\w+)[^}]*\}")
_SHORTEST = 4
"""A shorter value would be found in too many other words of a message."""
_met: dict[str, str] = {}


@lru_cache(maxsize=4096)
def _ends_in(key: str, names: str) -> bool:
    return bool(re.search(rf"(?i)(?:{names})$", key))


def is_secret(key: str, value: Any) -> bool:
    """By the end of its name, and where that is in doubt by its look: `secret=7` is more likely a game's."""
    if type(value) not in (str, int) or value == "" or _ends_in(key, _WORD_TOKEN):
        return False
    if _ends_in(key, f"(?:{_PASSWORD}|{_KEY})s?"):
        return True
    if _ends_in(key, _SECRET):
        return isinstance(value, str) or value >= 100_000
    return _ends_in(key, "keys?|tokens|secrets") and bool(re.fullmatch(r"(?=.*\d)\S{16,}", str(value)))


def hide_in_urls(text: str) -> str:
    """A URL may hold a secret after the user's name, or as a parameter."""
    text = re.sub(r"(https?\\?://)[^:/\s@$]+@", rf"\1{HIDDEN}@", text)
    text = re.sub(r"(://[^:/\s]*:)[^\s'\"]*@", rf"\1{HIDDEN}@", text)
    return re.sub(
        rf"(?i)([?&;][\w-]*?{_SECRET}=|\b(?:{_PASSWORD})=)(?!\$\{{)[^&;\s'\"]+", rf"\1{HIDDEN}", text
    )


def hide_in_override(text: str) -> str:
    """As in `env.kwargs.token=abc`, or `env.kwargs={token:abc}`. The name of a variable is no secret."""
    key, equals, value = text.partition("=")
    value = value.strip("[]")
    if equals and is_secret(key, int(value) if value.isdigit() else value) and not _VARIABLE.search(value):
        return text if value == "null" else f"{key}={HIDDEN}"

    def hide(pair: re.Match[str]) -> str:
        secret = is_secret(pair[2], int(pair[3]) if pair[3].isdigit() else pair[3])
        return pair[1] + HIDDEN if secret and not pair[3].startswith("$") else pair[0]

    return hide_in_urls(re.sub(r"""(?<=[{,])(\s*([\w-]+)\s*:\s*)('[^']*'|"[^"]*"|[^,{}\[\]]+)""", hide, text))


def hide_in_message(text: str) -> str:
    """Also every value that `hidden` has met, since an environment's error may quote one."""
    for value in sorted(_met, key=len, reverse=True):
        text = text.replace(value, _met[value])
    return hide_in_urls(text)


def _mapped(node: Any, change: Callable[[str, Any], Any], key: str = "") -> Any:
    if isinstance(node, dict):
        return {name: _mapped(item, change, f"{key}.{name}".lstrip(".")) for name, item in node.items()}
    return [_mapped(item, change, key) for item in node] if isinstance(node, list) else change(key, node)


def hidden(config: Any, variables: Mapping[str, str] | None = None) -> Any:
    """`variables` maps each value that came from `${oc.env:NAME}` to that spelling of it."""

    def hide(key: str, value: Any) -> Any:
        if isinstance(value, str) and variables and value in variables:
            shown = hide_in_urls(variables[value])
        elif isinstance(value, str) and _VARIABLE.search(value):
            return value
        elif is_secret(key.removesuffix(".$tuple"), value):
            shown = HIDDEN
        else:
            shown = hide_in_urls(value) if isinstance(value, str) else value
        if isinstance(value, str | int) and shown != value and len(str(value)) >= _SHORTEST:
            _met[str(value)] = shown
        return shown

    return _mapped(config, hide)


def without_secrets(config: Any) -> Any:
    """For comparing configs: a secret may change, or come from another place, between two runs."""
    return _mapped(hidden(config), lambda key, value: HIDDEN if is_secret(key, value) else value)


def names_secret(spelling: str) -> bool:
    return spelling == HIDDEN or any(map(is_secret_variable, _VARIABLE.findall(spelling)))


def is_secret_variable(name: str) -> bool:
    return is_secret(name, name) or _ends_in(name, "_(?:key|pass|dsn)")


def is_secret_file(name: str) -> bool:
    return bool(
        re.search(
            rf"(?i)(?:^|[._-])(?:{_SECRET}|secrets)(?:\.\w+)?$|^\.env\b|netrc$|\.(?:env|pem|key)$", name
        )
    )


def strings_in(config: Any) -> list[str]:
    """Its values that are text, at any depth, less those that are hidden."""
    found: list[Any] = []
    _mapped(config, lambda key, value: found.append(value))
    return [value for value in found if isinstance(value, str) and value != HIDDEN]


def variables_in(written: Any, resolved: Any) -> dict[str, str]:
    """The `variables` of `hidden`, from a config before and after its interpolations are resolved."""
    values = {name: os.environ[name] for name in _VARIABLE.findall(str(written)) if os.environ.get(name)}
    interpolated, found = [], {}
    _mapped(written, lambda key, value: interpolated.append(key) if "${" in str(value) else None)

    def spell(key: str, value: Any) -> None:
        if isinstance(value, str) and f"{key}.".startswith(tuple(f"{key}." for key in interpolated)):
            names = {values[name]: name for name in values if values[name] in value}
            if pattern := "|".join(map(re.escape, sorted(names, key=len, reverse=True))):
                found[value] = re.sub(pattern, lambda match: f"${{oc.env:{names[match[0]]}}}", value)

    if values:
        _mapped(resolved, spell)
    return found


def revealed(config: Any) -> Any:
    """A saved config, with the variables' values of today."""

    def reveal(key: str, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        for name in _VARIABLE.findall(value):
            if name not in os.environ:
                raise InputError(f"{key} came from the variable {name}. Set that again, or give {key}=.")
        return _VARIABLE.sub(lambda match: os.environ[match[1]], value)

    return _mapped(config, reveal)


def refuse_hidden(config: Any) -> None:
    def refuse(key: str, value: Any) -> None:
        is_hidden = isinstance(value, str) and HIDDEN in value
        if is_hidden and (is_secret(key, value) or re.search(r"[:=/]\*\*\*", value)):
            raise InputError(
                f"{key} holds a secret, which is never saved. Give it again, in place of the {HIDDEN}."
            )

    _mapped(config, refuse)
