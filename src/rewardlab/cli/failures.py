"""One message and an exit code, in place of a traceback."""

import glob
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn, get_args

import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from rewardlab.cli.overrides import Command
from rewardlab.core.errors import InputError
from rewardlab.core.extras import how_to_install
from rewardlab.core.notes import note
from rewardlab.core.secrets import hide_in_message


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        _fail("Interrupted.", 130)
    except (InputError, HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        _fail(f"Error: {explanation(error)}", 2)
    except ValueError as error:
        if "Unsupported item value in defaults" not in str(error):
            raise
        _fail(f'Error: {error} In a defaults list, put a number in quotes: `- override /bonus: "2"`.', 2)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        advice = "Finished work is kept, and the same command resumes."
        _fail(f"Error: {where}{error.strerror or error}. {advice}", 1)


def explanation(error: BaseException, folder_option: str = "--config-dir {}") -> str:
    """`folder_option` is how the caller names a folder of YAML files."""
    if isinstance(error.__cause__, InputError):
        return str(error.__cause__)
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, path = error.missing_cfg_file.partition("/")
        if error.missing_cfg_file in ("hydra/launcher/ray", "hydra/launcher/ray_aws"):
            return how_to_install("ray", f"hydra/launcher={Path(path).name}")
        if Path(path).is_file():
            where = f"conf/{group}/NAME.yaml, and write {folder_option.format('conf')} and {group}=NAME"
            return f"{group} takes the name of a config, and not a path. Copy {path} to {where}."
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        options = f"{group}={option} is not an option. The options are: {', '.join(error.options)}."
        return f"{options} {_where_else(group, option, folder_option)}".rstrip()
    if isinstance(error, OverrideParseException):
        if error.override in get_args(Command.model_fields["task"].annotation):
            return f"{error.override} cannot be read. Write task={error.override}."
        advice = "Write key=value, key=[a,b] or, with -m, key=a,b. Put quotes around text in a list."
        return f"{error.override.lstrip('+')} cannot be read. {advice}"
    text = str(error) or str(error.__context__)
    if text.startswith("Error merging override") and error.__cause__:
        return f"{text.replace('++', '')}: {str(error.__cause__).splitlines()[0]}"
    if local := re.match(r"In '(.+?)': .*'/?(\w+)@\w+\.\2'", text, re.DOTALL):
        return f"{local[1]}.yaml needs the first line `# @package _global_`."
    if text.startswith("Ambiguous value") or "requires --multirun" in text:
        override = text.splitlines()[0].split("'", 1)[1].rsplit("'", 1)[0].lstrip("+").replace("'", "")
        return f"{override} is a sweep, so it needs -m. For a list, write key=[a,b]."
    return text.split("Config search path")[0].split("\nTo append")[0].strip()


def _where_else(group: str, option: str, folder_option: str) -> str:
    """A sentence on an option that Hydra did not find, or nothing."""
    if files := sorted(Path().glob(f"*/{glob.escape(f'{group}/{option}')}.yaml")):
        return f"For {files[0]}, add {folder_option.format(files[0].parts[0])}."
    if group == "env":
        return "For a Gymnasium environment, write env=gym env.id=ID or env.id=module:Class."
    if group == "bonus" and "." in option and not option.endswith(".yaml"):
        return f"For a function, write bonus={':'.join(option.rsplit('.', 1))}."
    return ""


def _fail(message: str, code: int) -> NoReturn:
    note(hide_in_message(message))
    sys.exit(code)
