"""Messages for the user, beside the results."""

import re
import sys


def hide_passwords(text: str) -> str:
    """A storage URL may hold one, after the user's name or as a parameter."""
    text = re.sub(r"(://[^:/\s]*:)\S*@", r"\1***@", text)
    return re.sub(r"(?i)\b(password|passwd|pwd)=[^&;\s'\"]+", r"\1=***", text)


def harmless(text: str) -> str:
    """Without the control characters through which users' text could command a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def note(text: str) -> None:
    print(harmless(hide_passwords(text)), file=sys.stderr, flush=True)
