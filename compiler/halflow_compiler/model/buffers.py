"""Follows a buffer through views, casts, loops, branches and calls, to the ops that read and write it."""

from __future__ import annotations

from collections.abc import Collection
from enum import Enum, auto

from msgspec import Struct

from halflow_compiler.model.functions import CALLS, FUNCTIONS, RETURNS, body_of, callee_of
from halflow_parser.ir.tree import Op, Use, Value
from halflow_parser.ir.types import DialectType, DispatchTensorType, MemRefType, Type, UnrankedType


class Effect(Enum):
    READ = auto()
    WRITE = auto()
    EXTERNAL = auto()  # passed to a function without a body, which may do either
    UNKNOWN = auto()  # used by an op whose effect we do not know


class Access(Struct, frozen=True):
    effect: Effect
    use: Use  # `use.op` reads or writes; `use.value` is the buffer or a view of it


class Trace(Struct, frozen=True):
    views: dict[Value, Use | None]  # the buffer and each value that may point into it, with the use that leads there
    accesses: list[Access]

    def having(self, effect: Effect) -> list[Use]:
        return [access.use for access in self.accesses if access.effect is effect]


def is_buffer(type_: Type) -> bool:
    """Whether values of a type refer to memory, as a tensor does not."""
    if isinstance(type_, DialectType):
        return type_.name in ("!llvm.ptr", "!stream.binding")
    return isinstance(type_, MemRefType | DispatchTensorType) or (
        isinstance(type_, UnrankedType) and type_.container == "memref"
    )


def trace(buffer: Value, calls: Collection[Op] = ()) -> Trace:
    """All that may happen to a buffer. If its own function returns it, it is followed out through `calls`."""
    return _Tracer(buffer, calls).run()


class _Tracer:
    def __init__(self, buffer: Value, calls: Collection[Op]) -> None:
        self._calls = calls
        self._views: dict[Value, Use | None] = {buffer: None}
        self._queue = [buffer]
        self._accesses: list[Access] = []
        # A helper that makes a view gives the buffer back only to the calls that passed it in.
        self._entered: dict[Op, list[Op]] = {}
        self._returned: dict[Op, list[tuple[int, Use]]] = {}

    def run(self) -> Trace:
        for value in self._queue:
            for use in value.uses:
                self._follow(use)
        return Trace(self._views, self._accesses)

    def _follow(self, use: Use) -> None:
        op = use.op
        if not op.understood and not op.traits.views:
            self._accesses.append(Access(_effect(use), use))
        elif op.name in CALLS:
            self._enter(use)
        elif op.name in RETURNS:
            self._leave(use)
        elif (receivers := _receivers(use)) is not None:
            self._reach(receivers, use)
        elif is_buffer(use.value.type) and not use.is_in(op.traits.measures):
            self._accesses.append(Access(_effect(use), use))

    def _reach(self, values: list[Value], use: Use) -> None:
        for value in values:
            if value not in self._views:
                self._views[value] = use
                self._queue.append(value)

    def _enter(self, use: Use) -> None:
        call, callee = use.op, callee_of(use.op)
        if callee is None or (body := body_of(callee)) is None:
            self._accesses.append(Access(Effect.EXTERNAL if callee else Effect.UNKNOWN, use))
            return
        self._reach(_at(body.entry.arguments, call.uses.index(use)), use)
        self._entered.setdefault(callee, []).append(call)
        for position, returned in self._returned.get(callee, ()):
            self._reach(_at(call.results, position), returned)

    def _leave(self, use: Use) -> None:
        if (function := use.op.enclosing(*FUNCTIONS)) is None:
            return
        position = use.op.uses.index(use)
        self._returned.setdefault(function, []).append((position, use))
        for call in self._entered.get(function) or (call for call in self._calls if callee_of(call) is function):
            self._reach(_at(call.results, position), use)


def _receivers(use: Use) -> list[Value] | None:
    """The values that an op hands an operand on to; None if it consumes the operand."""
    op = use.op
    if use.is_in(op.traits.views):
        return [result for result in op.results if not op.understood or is_buffer(result.type)]
    if op.traits.passes_address:
        return op.results
    for successor in op.successors:
        if use in successor.uses:
            return _at(successor.block.arguments, successor.uses.index(use)) if successor.block else []
    return _loop_receivers(use)


def _loop_receivers(use: Use) -> list[Value] | None:
    op, parent = use.op, use.op.parent
    if op.name in ("scf.for", "affine.for", "scf.while"):
        initial = op.groups.get("initArgs") or op.groups.get("inits") or []
        return _carried(op, initial.index(use)) if use in initial else None
    if parent is None:
        return None
    if op.name == "scf.condition":
        position = op.uses.index(use) - 1
        return _at(parent.results, position) + _at(parent.regions[-1].entry.arguments, position)
    return _carried(parent, op.uses.index(use)) if op.name in ("scf.yield", "affine.yield") else None


def _carried(op: Op, position: int) -> list[Value]:
    """Where the initial or yielded value at a position of a loop or a conditional goes."""
    arguments = op.regions[0].entry.arguments if op.regions else []
    if op.name == "scf.while":
        return _at(arguments, position)
    return _at(op.results, position) + _at(arguments, position + 1)


def _at(values: list[Value], position: int) -> list[Value]:
    return values[position : position + 1] if position >= 0 else []


def _effect(use: Use) -> Effect:
    traits = use.op.traits
    return Effect.WRITE if use.is_in(traits.writes) else Effect.READ if use.is_in(traits.reads) else Effect.UNKNOWN
