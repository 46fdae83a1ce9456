"""One copy of an environment whose changing attributes can be read and set, and whose draws are ours."""

import importlib
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from types import CodeType
from typing import Any

import gymnasium

from rewardlab.core.inputs import FILE, listening
from rewardlab.designs.code import name_of
from rewardlab.envs.gym.randomness import module_states
from rewardlab.envs.gym.tap import Tap
from rewardlab.mdp.enumeration import calls
from rewardlab.mdp.enumeration.admission import Admission
from rewardlab.mdp.enumeration.chance import Chance
from rewardlab.mdp.enumeration.constants import Constants, Place, reachable
from rewardlab.mdp.enumeration.freezing import Absent, Freezer, MomentFreezer
from rewardlab.mdp.enumeration.holders import holders_of, layers_of
from rewardlab.mdp.enumeration.interruptions import Interruption, Reopen, Restart, place_of
from rewardlab.mdp.enumeration.lessons import Lessons
from rewardlab.mdp.enumeration.objects import joined
from rewardlab.mdp.enumeration.opaque import Number, source_named_in
from rewardlab.mdp.enumeration.reading import CodeFacts, read
from rewardlab.mdp.enumeration.sets import Orders
from rewardlab.mdp.enumeration.simulator import Look, Simulator, Subject
from rewardlab.mdp.enumeration.stand_ins import StandIns
from rewardlab.mdp.enumeration.tracing import Tracer
from rewardlab.mdp.table import NoTable

OURS = "rewardlab's "
_OUR_LAYERS = (gymnasium.wrappers.TimeLimit, gymnasium.wrappers.OrderEnforcing)


@contextmanager
def opened(subject: Subject, lessons: Lessons, chance: Chance, ignore: Sequence[str]) -> Iterator["Sandbox"]:
    for name in sorted(lessons.imports - sys.modules.keys()):
        with suppress(Exception):  # the user's code will meet that error itself
            importlib.import_module(name)
    simulated = subject if subject.shows_time_limit else subject.without_time_limit()
    with closing(Simulator(simulated)) as simulator, ExitStack() as undo:
        undo.enter_context(_without_hidden_draws())
        sandbox = Sandbox(subject, simulator, lessons, chance, ignore, undo)
        undo.enter_context(_without_state_in_files())
        yield sandbox
        sandbox.take()
        sandbox.check_constants()


@contextmanager
def _without_hidden_draws() -> Iterator[None]:
    generators = module_states()
    yield
    for name, state in module_states().items():
        if generators.get(name, state) != state:
            raise NoTable(f"it draws from {name}'s own generator in a way that cannot be followed")


@contextmanager
def _without_state_in_files() -> Iterator[None]:
    """Nor in environment variables. A log that is only written does no harm."""
    uses = defaultdict[str, set[bool]](set)

    def note(kind: str, name: str, is_written: bool) -> None:
        uses[kind + (os.path.realpath(name) if kind == FILE else name)].add(is_written)

    with listening(note):
        yield
    for name in (name for name, ways in uses.items() if len(ways) == 2):
        raise NoTable(f"it has state outside its own attributes: it writes and reads the {name}")


class _NoStreams:
    """The stand-ins need no seeding."""

    def seed(self, *arguments: Any) -> None: ...

    take_turn = release = seed


class Sandbox:
    """A **slot** is a changing attribute of a **holder**, which is an object that outlives a reset."""

    def __init__(
        self,
        subject: Subject,
        simulator: Simulator,
        lessons: Lessons,
        chance: Chance,
        ignore: Sequence[str],
        undo: ExitStack,
    ) -> None:
        self.subject, self.simulator, self.lessons, self.chance = subject, simulator, lessons, chance
        self.ignore = ignore
        self.freezers: list[Freezer] = []
        """Those whose opaque values may be about."""
        self.opaque_in: str | None = None
        """`step` or `reset`, while one runs with those."""
        simulator.copy.streams = _NoStreams()  # type: ignore[assignment]
        self.stand_ins, self.orders, self.tracer = StandIns(chance), Orders(), Tracer(self, chance)
        self.constants = Constants(self.stand_ins, undo, lessons.compares_all)
        self.admission = Admission(self.constants, lessons, ignore)
        self.layers = layers_of(simulator.copy.env)
        self.holders = holders_of(self.layers, lessons.changing)
        self.names, self.slots = self._slots()
        self._refuse_unusual_holders()
        undo.enter_context(calls.available(set(map(id, self.holders.values()))))
        self._on_tap = set(vars(Tap(simulator.copy.env, None)))
        values = self.take()
        undo.callback(self._close, values)
        self._watch()
        self._share_with_earlier_copy(values)
        self.first_values = self._with_stand_ins(values)
        """As the constructor left them."""
        lessons.earlier = self.constants.objects | self.admission.in_slots
        self.stand_ins.install(undo)
        self._moments = MomentFreezer(self.constants, self.orders, None)

    def _close(self, values: Sequence[Any]) -> None:
        """The environment's own `close` gets real values."""
        self.take()
        self.put(values)

    def _slots(self) -> tuple[list[str], list[tuple[dict[str, Any], str]]]:
        simulator, slots = self.simulator, {}
        for name in sorted(self.lessons.changing):
            holder, _, attribute = name.rpartition(".")
            if holder in self.holders:
                slots[name] = vars(self.holders[holder]), attribute
        if simulator.is_metered:
            slots[f"{OURS}previous observation"] = vars(simulator.meter), "observation"
            slots[f"{OURS}last score"] = vars(simulator.meter), "shown"
            slots[f"{OURS}score before the first step"] = vars(simulator), "owed"
        if self.subject.shows_time_limit:
            slots[f"{OURS}step count"] = vars(simulator.copy.tap), "steps"
        return list(slots), list(slots.values())

    def _refuse_unusual_holders(self) -> None:
        for name, holder in self.holders.items():
            if type(object.__getstate__(holder)) is tuple or getattr(type(holder), "__slotnames__", None):
                raise NoTable(
                    f"{type(holder).__name__} keeps attributes in `__slots__`, which cannot be followed"
                )
            if id(holder) in self.lessons.earlier and any(own is vars(holder) for own, _ in self.slots):
                raise _shared(name)

    def _share_with_earlier_copy(self, values: Sequence[Any]) -> None:
        earlier, constants = self.lessons.earlier, self.constants
        for name, value in zip(self.names, values, strict=True):
            for own in reachable([value], lambda own: id(own) in constants.objects):
                if id(own) in earlier and type(own) is not tuple:
                    self.admission.share(name, own)

    def _watch(self) -> None:
        constants = self.constants
        constants.apart = apart = {id(holder): holder for holder in self.holders.values()}
        constants.layers = set(map(id, self.layers.values()))
        constants.objects |= apart
        for name, holder in self.holders.items():
            for attribute in list(vars(holder)):
                constants.add(
                    Place(joined(name, attribute), False), constants.replaced(vars(holder), attribute), apart
                )
            constants.add_holder(name, holder)
        self.admission.share("metadata", type(self.layers[""]).metadata)
        for name, value in self.subject.recipe.kwargs.items():
            self.admission.share(f"env.kwargs.{name}", value)
        for function in (*self.subject.design.functions(), *self.subject.recipe.wrappers):
            self.admission.share(name := name_of(function), function)
            self.admission.named.add(name)
        self.admission.share("env.reset_options", dict(self.subject.recipe.reset_options))
        for code, variables in self.lessons.code:
            self.admission.watch_variables(read(code, variables), variables)

    def _with_stand_ins(self, values: list[Any]) -> list[Any]:
        values, constants = list(values), self.constants
        prepare = partial(constants.prepare, replacement=self.stand_ins.of)
        found = reachable(
            [values], lambda own: id(own) in constants.objects or issubclass(type(own), type), prepare
        )
        self.admission.in_slots = {id(own): own for own in found if type(own) is not tuple}
        return values

    def take(self) -> list[Any]:
        """The slots' values. It leaves them absent."""
        return [attributes.pop(name, Absent.ATTRIBUTE) for attributes, name in self.slots]

    def put(self, values: Sequence[Any]) -> None:
        for (attributes, name), value in zip(self.slots, values):  # noqa: B905 - the check takes as long
            if value is not Absent.ATTRIBUTE:
                attributes[name] = value

    def reset(self) -> Look:
        """With a seed, as in training."""
        return self.simulator.reset(self.stand_ins.draws.seed("seed"))  # type: ignore[arg-type]

    def run(self, values: Sequence[Any], function: Callable[[], Any]) -> tuple[Any, list[Any]]:
        """The result of a reset or a step with these values in the slots, and their values after it."""
        try:
            return self.run_unchecked(values, function)
        finally:
            if not self.constants.hold():
                self.check_constants()
            self.constants.end_run()
            if vars(self.simulator.copy.tap).keys() - self._on_tap:
                raise NoTable("a wrapper sets an attribute of `self.env`. Keep it in the wrapper itself")

    def run_unchecked(self, values: Sequence[Any], function: Callable[[], Any]) -> tuple[Any, list[Any]]:
        self.simulator.forget_step()
        self.put(values)
        try:
            result = self.tracer.run(function)
        except NoTable:
            raise
        except Exception as error:  # the user's code may raise anything
            try:
                self.check_error(error.__cause__ or error)
            except Interruption as interruption:
                raise interruption.with_traceback(error.__traceback__) from None
            raise raised(error) from None
        finally:
            self.stand_ins.draws.in_run.clear()
            after = self.take()
        return result, after

    def check_error(self, error: BaseException) -> None:
        """It must be one that real values would have caused too."""
        if Interruption.pending:
            raise Interruption.pending[0]
        if "read-only" in str(error) or "readonly" in str(error):
            self.admission.compare_all()
        if name := source_named_in(error):
            sources = (field.source for freezer in self.freezers for field in freezer.fields.values())
            named = (
                own
                for own in sources
                if own.classes and own.name[-30:] == name and own.name not in (own.needed or ())
            )
            next(named, self.stand_ins.draws.source(name)).make(Number).need()
        if isinstance(error, TypeError):  # code in C may have refused a stand-in without naming it
            self.keep_all()

    def keep_all(self) -> None:
        if self.opaque_in and self.opaque_in not in self.lessons.keeps_all:
            self.lessons.keeps_all.add(self.opaque_in)
            raise Restart

    def check_constants(self) -> None:
        """With the slots taken."""
        changed = self.constants.changed()
        if shared := sorted(place.name for place in changed if place.is_shared):
            raise _shared(shared[0])
        if names := {place.name for place in changed} - self.lessons.changing:
            self.lessons.changing |= names
            raise Reopen
        if not self.constants.hold():
            raise NoTable("it changes an object that none of its attributes leads to")

    def admit(self, code: CodeType, variables: dict[str, Any]) -> CodeFacts:
        return self.admission.admit(code, variables)

    def within_reach(self, variables: dict[str, Any]) -> list[Any]:
        values = self.take()
        self.put(values)
        return reachable([*values, *variables.values()], lambda own: id(own) in self.constants.objects)

    def moment(self, variables: dict[str, Any], objects: list[Any]) -> Hashable | None:
        simulator, values = self.simulator, self.take()
        is_as_before = self.constants.hold()
        self.put(values)
        if not is_as_before:
            return None
        tap = simulator.copy.tap
        values += [variables, simulator.meter.state(), tap.terminated, tap.truncated]
        try:
            return self._moments.freeze([[objects, values]], [self._moments.field("")])
        except NoTable:
            return None

    @property
    def shown_names(self) -> list[str]:
        return [name.replace(OURS, "the ") for name in self.names]

    def is_users(self, name: str) -> bool:
        """Whether an attribute is worth naming."""
        layer = self.layers.get(name.partition(".")[0])
        return not (name.startswith(OURS) or "_np_random" in name or type(layer) in _OUR_LAYERS)


def _shared(name: str) -> NoTable:
    return NoTable(
        f"it has state outside its own attributes, in `{name}`, which all its copies share. Keep that in an "
        "attribute of each, and set it in reset"
    )


class Raised(NoTable):
    """The user's code has an error."""


def raised(error: Exception) -> Raised:
    return Raised(f"it raises {type(error).__name__}: {str(error).rstrip('.')}{place_of(error)}")
