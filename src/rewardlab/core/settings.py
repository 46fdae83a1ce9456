"""The base of every typed setting. Imports nothing heavy, so that bad input is refused at once."""

import importlib
import json
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from rewardlab.core.digests import ASSIGNED, digest, file_digest, named_digests
from rewardlab.core.errors import InputError
from rewardlab.core.plain import as_plain, tagged, untagged
from rewardlab.core.secrets import hidden

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
]
FILE = "the file of "
"""How the name of a digest begins, if it is of a file that an argument names."""


def may_be_output(name: str) -> bool:
    """Whether the digest of that name is of something that the environment itself may change."""
    return name.startswith(FILE) or ASSIGNED in name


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
            options = f"{key} is not an option here. The options are: {', '.join(cls.model_fields)}."
            return f"{options} {cls._advice(name, values.get(name))}".rstrip()
        if name not in values:
            return f"{key} must be set."
        if advice := cls._advice(name, values[name]):
            return f"{key}={values[name]} is not allowed. {advice}"
        # A value that fits no member of a union has an error for each.
        wishes = (e["msg"].removeprefix("Input should ") for e in error.errors() if e["loc"][:1] == (name,))
        allowed = ", or ".join(dict.fromkeys(w if w.startswith("be ") else f"be valid ({w})" for w in wishes))
        return f"{key}={values[name]} is not allowed: it should {allowed}."

    @classmethod
    def _advice(cls, name: str, value: Any) -> str:
        """A sentence on what to write instead of a refused key or value, if it is a usual slip."""
        return ""

    def replace(self, **changes: Any) -> Self:
        return type(self)(**({name: getattr(self, name) for name in type(self).model_fields} | changes))

    def filled(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Stored values of such settings, with the defaults of those that were added since."""
        values = dict(stored)
        for name, field in type(self).model_fields.items():
            own = getattr(self, name)
            if name not in values and not (field.is_required() or field.exclude):
                default = field.get_default(call_default_factory=True, validated_data=values)
                values[name] = as_json(default.model_dump() if isinstance(default, Settings) else default)
            elif isinstance(own, Settings) and isinstance(values.get(name), dict):
                values[name] = own.filled(values[name])
        return values


def as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=_stand_in))


def _stand_in(value: Any) -> Any:
    """Code is saved as `module:name`, if that finds it again."""
    if not callable(value):
        return as_plain(value)
    module, name = getattr(value, "__module__", "__main__"), getattr(value, "__qualname__", "<>")
    return {"$object": as_plain(value)} if module == "__main__" or "<" in name else f"{module}:{name}"


class Component(Settings):
    """Settings that a YAML file selects by `_target_`: an environment or an agent."""

    name: str
    """The label in results."""

    def sources(self) -> dict[str, Any]:
        """The code and data that these settings only point to, each under the words for it."""
        is_ours = type(self).__module__.startswith("rewardlab.")
        return {} if is_ours else {f"the {self.section.rstrip('.')}'s code": type(self)}

    def digests(self) -> dict[str, str]:
        """Of all that the saved config does not hold in full."""
        digests: dict[str, str] = {}
        for name, value in self.sources().items():
            digests |= named_digests(name, hidden(value))
        for name, values in self._free_form().items():
            for key, value in values.items():
                if content := file_digest(value):
                    digests[f"{FILE}{self.section}{name}.{key}"] = content
                elif '{"$' in json.dumps(tagged(value)):
                    digests |= named_digests(f"{self.section}{name}.{key}", hidden(value))
        return digests

    def identity(self) -> Any:
        """Equal for settings that are the same within one command."""
        free_form = self._free_form()
        typed = json.dumps(self.model_dump(exclude=set(free_form)), default=digest)
        return type(self), typed, digest(free_form) if any(free_form.values()) else None

    def _free_form(self) -> dict[str, dict[str, Any]]:
        return {name: getattr(self, name) for name in self._free_form_names()}

    @classmethod
    @cache
    def _free_form_names(cls) -> list[str]:
        """The fields that may hold any object, and whose values no type restores."""
        return [name for name, field in cls.model_fields.items() if field.annotation == dict[str, Any]]

    def to_config(self, variables: Mapping[str, str] | None = None) -> dict[str, Any]:
        """As JSON, without secrets."""
        kind, free_form = type(self), self._free_form()
        values = as_json(dict.fromkeys(kind.model_fields) | self.model_dump(exclude=set(free_form)))
        if is_ours := kind.__module__.startswith("rewardlab."):
            values = hidden(values) | hidden(tagged(free_form), variables)
        else:
            values = hidden(values | tagged(free_form), variables)
        return {"_target_": f"{'rewardlab' if is_ours else kind.__module__}.{kind.__qualname__}", **values}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        values = {
            key: untagged(value, cls.section + key) for key, value in config.items() if key != "_target_"
        }
        return cls.class_of(config)(**values)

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
