"""From `env.id` to an environment, in this process or in a worker."""

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import (
    EnvSpec,
    find_highest_version,
    get_env_id,
    load_env_creator,
    parse_env_id,
)

from rewardlab.core.errors import InputError
from rewardlab.designs.code import as_module, name_of, wrapper_of

_OLD_GYM = (
    "is written for the old `gym` package, and rewardlab runs Gymnasium's environments. Port it (`import "
    "gymnasium as gym`; see Gymnasium's migration guide), or register it wrapped in shimmy's GymV21 or "
    "GymV26 compatibility class."
)


@dataclass(frozen=True)
class Recipe:
    """All that a worker needs to make the environment, even one that a notebook registered."""

    id: str
    spec: EnvSpec
    others: tuple[EnvSpec, ...]
    """What other packages have registered, since an entry point may call `gymnasium.make` itself."""
    kwargs: Mapping[str, Any]
    reset_options: Mapping[str, Any]
    episode_steps: int | None
    """In place of the registered limit."""
    wrappers: tuple[Callable[[gymnasium.Env], gymnasium.Env], ...]

    @property
    def limit(self) -> int | None:
        return self.episode_steps or self.spec.max_episode_steps

    def make(self, **kwargs: Any) -> gymnasium.Env:
        if module := self.id.rpartition(":")[0]:
            importlib.import_module(module)
        for spec in self.others:
            gymnasium.registry.setdefault(spec.id, spec)
        kwargs = {**self.kwargs, **kwargs}
        try:
            return gymnasium.make(self.spec, self.episode_steps, disable_env_checker=True, **kwargs)
        except TypeError as error:
            if "<class 'gym." in str(error) or "Gym is incompatible" in str(error):
                raise InputError(f"env.id={self.id} {_OLD_GYM}") from None
            raise

    def wrapped(self, env: gymnasium.Env) -> gymnasium.Env:
        for wrapper in self.wrappers:
            try:
                env = wrapper(env)
            except Exception as error:  # the user's code may raise anything
                raise InputError(
                    f"The wrapper {name_of(wrapper)} fails: {type(error).__name__}: {error}"
                ) from None
            if not isinstance(env, gymnasium.Env):
                raise InputError(f"The wrapper {name_of(wrapper)} must give a Gymnasium environment.")
            if isinstance(env, gymnasium.wrappers.NormalizeObservation):
                raise InputError(
                    "The wrapper NormalizeObservation would start afresh when a policy is scored. Leave it "
                    "out: PPO normalises its observations, and saves the moments with the policy."
                )
        return env


def recipe_of(
    env_id: str,
    kwargs: Mapping[str, Any],
    reset_options: Mapping[str, Any],
    episode_steps: int | None,
    wrappers: Sequence[Any],
) -> Recipe:
    spec = find_spec(env_id)
    others = (
        other
        for other in gymnasium.registry.values()
        if isinstance(other.entry_point, str) and not other.entry_point.startswith("gymnasium.")
    )
    return Recipe(
        env_id, spec, tuple(others), kwargs, reset_options, episode_steps, tuple(map(wrapper_of, wrappers))
    )


def find_spec(env_id: str) -> EnvSpec:
    """As `gymnasium.make` finds it, or else for the class or function that `module:Name` names."""
    module_name, _, name = env_id.rpartition(":")
    try:
        module = importlib.import_module(module_name) if module_name else None
    except Exception as error:  # the user's module may raise anything
        if meant := as_module(env_id):
            raise InputError(
                f"env.id={env_id} names a file and not a module. Write env.id={meant}."
            ) from None
        is_old = isinstance(error, ModuleNotFoundError) and error.name == "gym"
        raise InputError(
            f"env.id={env_id} {_OLD_GYM}" if is_old else f"env.id={env_id} cannot be imported: {error}"
        ) from None
    try:
        namespace, bare, version = parse_env_id(name)
        latest = find_highest_version(namespace, bare) if version is None else version
        return gymnasium.spec(get_env_id(namespace, bare, latest))
    except gymnasium.error.DeprecatedEnv as error:
        raise InputError(f"env.id={env_id}, in Gymnasium {gymnasium.__version__}: {error}") from None
    except gymnasium.error.Error as error:
        creator = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)
        if callable(creator):
            if any(kind.__module__ == "gym.core" for kind in getattr(creator, "__mro__", ())):
                raise InputError(f"env.id={env_id} {_OLD_GYM}") from None
            return EnvSpec(name, creator)
        if "gym" in sys.modules and name in sys.modules["gym"].envs.registry:
            raise InputError(f"env.id={env_id} {_OLD_GYM}") from None
        raise InputError(f"env.id={env_id}: {str(error).rstrip()} {_how_to_name(module, name)}") from None


def _how_to_name(module: ModuleType | None, name: str) -> str:
    """A sentence for a name that is neither registered nor in the module."""
    if module is None:
        if "." in name and all(map(str.isidentifier, name.split("."))):
            return f"For a class, write env.id={':'.join(name.rsplit('.', 1))}."
        return f"If a package or file of yours registers it, write env.id=MODULE:{name}."
    classes = [
        f"{module.__name__}:{own}"
        for own, kind in vars(module).items()
        if isinstance(kind, type) and issubclass(kind, gymnasium.Env) and kind.__module__ == module.__name__
    ]
    if classes:
        return f"The environment classes there are: {', '.join(classes)}."
    return (
        f"Importing {module.__name__} does not register it; a submodule may, such as {module.__name__}.envs."
    )


def creator_of(spec: EnvSpec) -> Any:
    """The class or function that makes the environment."""
    return load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
