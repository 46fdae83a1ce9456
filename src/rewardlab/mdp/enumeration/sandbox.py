"""One copy of an environment whose changing attributes can be read and set, and whose draws are ours."""

import copy
import traceback
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random
from typing import Any

import gymnasium

import rewardlab
from rewardlab.envs.gym.randomness import layers, module_states
from rewardlab.envs.gym.tap import Tap
from rewardlab.envs.problem import RUNNING
from rewardlab.mdp.enumeration.attributes import Watch, records
from rewardlab.mdp.enumeration.freezing import Absent
from rewardlab.mdp.enumeration.patching import StandIns
from rewardlab.mdp.enumeration.simulator import Simulator, Subject
from rewardlab.mdp.enumeration.unknown import Doubts
from rewardlab.mdp.table import NoTable

_OURS = "rewardlab's "
_OUR_LAYERS = (gymnasium.wrappers.TimeLimit, gymnasium.wrappers.OrderEnforcing, Tap)
_NOT_THEIRS = (str(Path(rewardlab.__file__).parent), "numpy", "random.py", "contextlib.py")
_WARM_UP = 12
"""Real steps, which show most of the attributes that change."""


class Changed(BaseException):
    """More attributes change than was known, so this copy's state is lost."""


@contextmanager
def opened(subject: Subject, changing: set[str], doubts: Doubts) -> Iterator["Sandbox"]:
    """`changing` names the attributes that are known to change. It grows, before `Changed` is raised."""
    simulated = subject if subject.shows_time_limit else subject.without_time_limit()
    with closing(Simulator(simulated)) as simulator:
        stand_ins = StandIns(doubts)
        try:
            sandbox = Sandbox(subject, simulator, changing, stand_ins)
        except Exception as error:  # the user's code may raise anything
            raise raised(error) from None
        generators = module_states()
        with stand_ins.installed(sandbox.code):
            yield sandbox
            sandbox.check_constants()
        for name, state in module_states().items():
            if generators.get(name, state) != state:
                raise NoTable(f"it draws from {name}'s own generator in a way that cannot be followed")


class Sandbox:
    """A **slot** is a changing attribute of a **holder**, which is an object that outlives a reset."""

    def __init__(
        self, subject: Subject, simulator: Simulator, changing: set[str], stand_ins: StandIns
    ) -> None:
        self.subject, self.simulator, self.changing = subject, simulator, changing
        roots: dict[str, Any] = {}
        for _, layer in reversed(list(layers(simulator.copy.env))):
            name = type(layer).__name__ if roots else ""
            roots[name + "_" * sum(own.rstrip("_") == name for own in roots)] = layer
        self.our_layers = {name for name, layer in roots.items() if type(layer) in _OUR_LAYERS}
        roots = {name: layer for name, layer in roots.items() if layer is not simulator.copy.tap}
        simulator.reset(0)
        earlier = {id(record): record for _, record, _ in records(roots)}
        simulator.reset(1)
        lasting = ((name, own) for name, own, _ in records(roots) if id(own) in earlier)
        self.holders = {name: own for name, own in lasting if hasattr(own, "__dict__")}
        self.code = [*map(type, self.holders.values()), *subject.design.functions()]
        if not changing:
            changing |= self._warm_up()
        for _, record, parts in list(records(roots)):
            stand_ins.replace_in(getattr(record, "__dict__", {}), parts)
        self.names, self.slots = self._slots()
        self.first_values = self.take()
        self.watch = Watch(self.holders, set(self.names))
        ours = (simulator.copy.tap, stand_ins.numpy, stand_ins.python)
        self.constants = self.watch.constants | {id(each): each for each in ours}

    def _warm_up(self) -> set[str]:
        simulator, generator, watch = self.simulator, Random(0), Watch(self.holders, ())
        look, changed = simulator.reset(None), set[str]()
        for step in range(_WARM_UP):
            look, _, ended = simulator.step(generator.choice(simulator.allowed(look)))
            if step in (0, _WARM_UP - 1):
                changed |= watch.changed()
            if ended != RUNNING:
                look = simulator.reset(None)
        return changed

    def _slots(self) -> tuple[list[str], list[tuple[dict[str, Any], str]]]:
        simulator, slots = self.simulator, {}
        for name in sorted(self.changing):
            holder, _, attribute = name.rpartition(".")
            if holder in self.holders:
                slots[name] = vars(self.holders[holder]), attribute
        if simulator.is_metered:
            slots[f"{_OURS}previous observation"] = vars(simulator.meter), "observation"
            slots |= {
                f"{_OURS}last score": (vars(simulator), "last"),
                f"{_OURS}score before the first step": (vars(simulator), "owed"),
            }
        if self.subject.shows_time_limit:
            slots[f"{_OURS}step count"] = vars(simulator.copy.tap), "steps"
        return list(slots), list(slots.values())

    def take(self) -> list[Any]:
        """The slots' values. It leaves None in their place."""
        values = []
        for attributes, name in self.slots:
            values.append(attributes.get(name, Absent.ATTRIBUTE))
            attributes[name] = None
        return values

    def put(self, values: Sequence[Any]) -> None:
        for (attributes, name), value in zip(self.slots, values):  # noqa: B905 - the check takes as long
            attributes[name] = value
            if value is Absent.ATTRIBUTE:
                del attributes[name]

    def begin_again(self) -> None:
        """With real values in all slots."""
        self.check_constants()
        try:
            self.put(copy.deepcopy(self.first_values, self.constants.copy()))
        except Exception as error:
            raise NoTable(f"one of its changing attributes cannot be copied: {error}") from None

    def check_constants(self) -> None:
        self.take()
        if changed := self.watch.changed():
            if changed <= self.changing:
                raise NoTable(f"its attribute `{min(changed)}` cannot be saved and restored")
            self.changing |= changed
            raise Changed

    @property
    def shown_names(self) -> list[str]:
        return [name.replace(_OURS, "the ") for name in self.names]

    def is_users(self, name: str) -> bool:
        """Whether an attribute is worth naming."""
        return not name.startswith(_OURS) and name.partition(".")[0] not in self.our_layers


def raised(error: Exception) -> NoTable:
    return NoTable(f"it raises {type(error).__name__}: {str(error).rstrip('.')}{place_of(error)}")


def place_of(error: BaseException) -> str:
    """The innermost line of the user's."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not any(part in frame.filename for part in _NOT_THEIRS)]
    return f" (in {theirs[-1].name}, line {theirs[-1].lineno}: `{theirs[-1].line}`)" if theirs else ""
