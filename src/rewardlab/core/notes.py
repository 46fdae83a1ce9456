"""Messages for the user, beside the results."""

import sys
import unicodedata

from rewardlab.core.secrets import hide_in_urls


def plain(text: str) -> str:
    """On one line, with control codes spelled out so that no terminal obeys them."""
    if text.isprintable():
        return text
    return "".join(
        " " if char.isspace() else ascii(char)[1:-1] if unicodedata.category(char)[0] == "C" else char
        for char in text
    )


def note(text: str) -> None:
    print(*map(plain, hide_in_urls(text).split("\n")), sep="\n", file=sys.stderr, flush=True)
