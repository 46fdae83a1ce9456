"""One message and an exit code, in place of a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from rewardlab.core.errors import InputError
from rewardlab.core.notes import note
from rewardlab.core.secrets import hide_in_message


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        _fail("Interrupted.", 130)
    except (InputError, HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        _fail(f"Error: {_explain(error)}", 2)
    except ValueError as error:
        if "Unsupported item value in defaults" not in str(error):
            raise
        _fail(f'Error: {error} In a defaults list, put a number in quotes: `- override /bonus: "2"`.', 2)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        advice = "Finished work is kept, and the same command resumes."
        _fail(f"Error: {where}{error.strerror or error}. {advice}", 1)


def _explain(error: BaseException) -> str:
    if isinstance(error.__cause__, InputError):
        return str(error.__cause__)
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        return f"{group}={option} is not an option. The options are: {', '.join(error.options)}."
    if isinstance(error, OverrideParseException):
        advice = "Write key=value, key=[a,b] or, with -m, key=a,b. Put quotes around text in a list."
        return f"{error.override.lstrip('+')} cannot be read. {advice}"
    text = str(error) or str(error.__context__)
    if text.startswith("Error merging override") and error.__cause__:
        return f"{text.replace('++', '')}: {str(error.__cause__).splitlines()[0]}"
    if text.startswith("Ambiguous value") or "requires --multirun" in text:
        override = text.splitlines()[0].split("'", 1)[1].rsplit("'", 1)[0].lstrip("+").replace("'", "")
        return f"{override} is a sweep, so it needs -m. For a list, write key=[a,b]."
    return text.split("Config search path")[0].split("\nTo append")[0].strip()


def _fail(message: str, code: int) -> NoReturn:
    note(hide_in_message(message))
    sys.exit(code)
