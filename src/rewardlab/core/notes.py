"""Messages for the user, beside the results."""

import re
import sys

from rewardlab.core.secrets import hide_in_urls


def harmless(text: str) -> str:
    """Without the control characters through which users' text could command a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def note(text: str) -> None:
    print(harmless(hide_in_urls(text)), file=sys.stderr, flush=True)
