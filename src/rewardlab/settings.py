"""The base of every typed setting. Imports nothing heavy, so that bad input is refused at once."""

import hashlib
import importlib
import inspect
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from rewardlab.errors import InputError

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]


def as_plain(value: Any) -> Any:
    """For JSON. From Python, an environment's arguments may be arrays, functions or any other objects."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return getattr(value, "__qualname__", None) or re.sub(r" at 0x\w+", "", str(value))


def source_digest(code: Any) -> str:
    """Of the module that defines a class or function; empty where it has no source, as in a notebook."""
    try:
        return hashlib.sha256(Path(inspect.getfile(code)).read_bytes()).hexdigest()[:16]
    except (OSError, TypeError):
        return ""


class Settings(BaseModel):
    """Frozen, checked values. Wrong ones raise an `InputError` that names the key and what is allowed."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
        validate_default=True,
    )
    section: ClassVar[str] = ""
    """Where these settings sit in the config, such as "agent."; messages put it before each key."""

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(self._explain(error, values)) from None

    @model_validator(mode="before")
    @classmethod
    def _refuse_booleans_as_numbers(cls, values: Any) -> Any:
        for key, value in values.items() if isinstance(values, Mapping) else ():
            field = cls.model_fields.get(key)
            if isinstance(value, bool) and field and "bool" not in str(field.annotation):
                raise InputError(f"{cls.section}{key}={str(value).lower()}: this is not a true/false option.")
        return values

    @classmethod
    def _explain(cls, error: ValidationError, values: Mapping[str, Any]) -> str:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            return str(cause)
        name = str(first["loc"][0])
        key = cls.section + name
        if first["type"] == "extra_forbidden":
            return f"{key} is not an option here. The options are: {', '.join(cls.model_fields)}."
        if name not in values:
            return f"{key} must be set."
        # A value that fits no member of a union has an error for each.
        wishes = (e["msg"].removeprefix("Input should ") for e in error.errors() if e["loc"][:1] == (name,))
        allowed = ", or ".join(dict.fromkeys(w if w.startswith("be ") else f"be valid ({w})" for w in wishes))
        return f"{key}={values[name]} is not allowed: it should {allowed}."

    def replace(self, **changes: Any) -> Self:
        return type(self)(**({name: getattr(self, name) for name in type(self).model_fields} | changes))


class Component(Settings):
    """Settings that a YAML file selects by `_target_`: an environment or an agent."""

    name: str
    """The label in results."""

    def fingerprint(self) -> str:
        """Changes with the user's data or code that these settings only point to."""
        return "" if type(self).__module__.startswith("rewardlab.") else source_digest(type(self))

    def to_config(self) -> dict[str, Any]:
        kind = type(self)
        text = json.dumps(self.model_dump(), default=as_plain)
        return {"_target_": f"{kind.__module__}.{kind.__qualname__}", **json.loads(text)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls.class_of(config)(**{key: value for key, value in config.items() if key != "_target_"})

    @classmethod
    def class_of(cls, config: Mapping[str, Any]) -> type[Self]:
        """`_target_` must name a subclass of this class, so a config can call nothing else."""
        target = str(config.get("_target_", ""))
        module, _, name = target.rpartition(".")
        if not module or module.endswith(".__main__"):
            raise InputError(
                f"{cls.section}_target_={target} must name a class, as in my_module.My{cls.__name__}."
            )
        try:
            kind = getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError, TypeError) as error:
            raise InputError(f"{cls.section}_target_={target} cannot be imported: {error}") from None
        if not (isinstance(kind, type) and issubclass(kind, cls)):
            raise InputError(f"{cls.section}_target_={target} is not a subclass of rewardlab.{cls.__name__}.")
        return kind
