"""The host's side of a dispatch: the variant, the grid, and the launch."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from llvmlite import ir
from msgspec import Struct

from halflow_compiler.backend import native
from halflow_compiler.backend.native import BoundBuffer, DispatchSite, FaultKind, LoweringError
from halflow_compiler.diagnostics import Related
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.core.words import scalar_words
from halflow_compiler.lower.dialects import promises
from halflow_compiler.lower.dialects.grid import count_workgroups, evaluate
from halflow_compiler.lower.dialects.interface import distributes_itself
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import BIT, VOID, Buffer, Index, word
from halflow_compiler.model.dispatches import BINARY, Binding, Dispatch, dispatch_of, type_of
from halflow_compiler.model.executables import Export
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.variants import Choice, choices_of
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import ShapedType, Type, bit_width

_LARGEST_COUNT = 2**32 - 1


class Launch(Struct, frozen=True):
    """What a dispatch passes, whichever kernel gets it."""

    op: Op
    workload: list[Index]
    constants: list[tuple[Type, ir.Value]]
    buffers: list[Buffer]  # dense, by slot
    types: Sequence[ShapedType | None]  # None for plain bytes
    fresh_slots: frozenset[int] = frozenset()


@lowers("flow.dispatch", "flow.dispatch.workgroups", "hal.dispatch.extern")
def _dispatch(cx: Lowering, op: Op) -> None:
    dispatch = require_dispatch(op)
    copies: list[Buffer] = []
    buffers = _bind(cx, dispatch, copies)
    launch = launch_of(cx, dispatch, buffers, [_shaped(op, binding.type) for binding in dispatch.bindings])
    launch_first_that_holds(cx, launch, choices_of(dispatch))
    for copy in copies:
        cx.release(copy)
    for position, result in enumerate(dispatch.results):
        type_, held = _shaped(op, result.type), buffers[result.slot or 0]
        if any(earlier.slot == result.slot for earlier in dispatch.results[:position]):
            held = cx.clone(held)  # each result owns its memory
        sizes = cx.sizes(type_, result.dynamic_dims) if len(result.dynamic_dims) == type_.dynamic_dims else held.sizes
        cx.tensors.define(result.value, memory.dense(cx.b, type_.element, held.base, sizes, held.origin), owned=True)


def require_dispatch(op: Op) -> Dispatch:
    dispatch = dispatch_of(op)
    if dispatch is None or not dispatch.is_complete:
        raise unsupported(op, "with these operands and results")
    if not dispatch.exports:
        raise LoweringError(op.location, f"there is no export {', '.join(map(str, dispatch.references))}")
    return dispatch


def launch_of(cx: Lowering, dispatch: Dispatch, buffers: list[Buffer], types: Sequence[ShapedType | None]) -> Launch:
    return Launch(
        dispatch.op,
        cx.indices([use.value for use in dispatch.workload]),
        [(type_of(use), cx[use.value]) for use in dispatch.constants],
        buffers,
        types,
        frozenset(binding.slot for binding in dispatch.bindings if binding.operand is None and types[binding.slot]),
    )


def _shaped(op: Op, type_: Type) -> ShapedType:
    if not isinstance(type_, ShapedType):
        raise unsupported(op, f"on {type_}")
    return type_


def _bind(cx: Lowering, dispatch: Dispatch, copies: list[Buffer]) -> list[Buffer]:
    read = {binding.operand.value for binding in dispatch.bindings if binding.operand and not binding.is_tied}

    def buffer_for(binding: Binding) -> Buffer:
        if binding.operand is None:
            type_ = _shaped(dispatch.op, binding.type)
            return cx.allocate(type_.element, cx.sizes(type_, binding.dynamic_dims))
        if not binding.is_tied:
            return cx.dense(binding.operand.value, copies)
        if binding.operand.value in read:  # the kernel must see its old elements in the other slot
            return cx.clone(cx.buffer(binding.operand.value))
        return cx.tensors.take(binding.operand.value, dispatch.op)

    return [buffer_for(binding) for binding in dispatch.bindings]


def launch_first_that_holds(cx: Lowering, launch: Launch, choices: Sequence[Choice]) -> None:
    b = cx.b
    if not choices:
        describe = "the condition of every variant that this CPU could load is false".format
        fault_if(cx, launch.op, ir.Constant(BIT, 1), FaultKind.ASSERT, describe)
    elif not choices[0].conditions:
        _launch_choice(cx, launch, choices[0])
    else:
        holds = (evaluate(cx, region, launch.workload)[0] for region in choices[0].conditions)
        with b.if_else(functools.reduce(b.and_, holds)) as (then, otherwise):
            with then:
                _launch_choice(cx, launch, choices[0])
            with otherwise:
                launch_first_that_holds(cx, launch, choices[1:])


def _launch_choice(cx: Lowering, launch: Launch, choice: Choice) -> None:
    """IREE does not miss the last values of a hal export's workload if its count region never uses them."""
    missing = (choice.counter.workload or [])[len(launch.workload) :]
    spare = [0] * len(missing) if choice.counter.kind.has_layout and not any(each.uses for each in missing) else []
    launch_kernel(
        cx, launch, choice.kernel, count_workgroups(cx, launch.op, [*launch.workload, *spare], choice.counter)
    )


def launch_kernel(cx: Lowering, launch: Launch, kernel: Export, counts: Sequence[Index]) -> None:
    b = cx.b
    _check_launch(launch, kernel)
    _check_counts(cx, launch.op, counts)
    promises.check_workload(cx, launch.op, kernel, launch.workload, [value for _, value in launch.constants])
    if distributes_itself(kernel):
        counts = [b.least(count, 1) for count in counts]
    target = kernel.variant.target if kernel.variant else None
    if target is not None and not target.loads_on_x86_64:
        cx.unit.compilation.note(
            kernel.op, f"{kernel.label} is written for {target.format}; it ran on this CPU instead"
        )
    unit, words = cx.unit.compilation.kernel(kernel), [word(count) for count in counts]
    unit.has_unbounded_work |= b.loop_depth > 0
    for buffer in launch.buffers:
        size = memory.byte_size(b, buffer.element, buffer.sizes)
        words += [memory.address(b, buffer), word(size)]
        if isinstance(size, int):
            unit.expect_bytes(size)
        else:
            unit.has_unknown_sizes = True
    words += [part for _, value in launch.constants for part in scalar_words(b, value)]
    slots, interface = enumerate(launch.types), interface_of(kernel)
    bound = tuple(BoundBuffer(type_, interface.is_read_only(n), n in launch.fresh_slots) for n, type_ in slots)
    site = DispatchSite(launch.op, kernel=unit.symbol, name=kernel.name, bindings=bound)
    b.call_symbol(native.DISPATCH, VOID, [word(cx.unit.site(site)), b.write_words(words)])


def _check_launch(launch: Launch, kernel: Export) -> None:
    def refuse(message: str) -> LoweringError:
        return LoweringError(launch.op.location, message, Related(kernel.op.location, f"{kernel.label} is here"))

    if kernel.body is None and kernel.op.name != BINARY:
        raise refuse(f"{kernel.label} has no MLIR function to run; halflow cannot load ready-made executables")
    interface = interface_of(kernel)
    constants, bindings = interface.constant_count, interface.binding_count
    if len(launch.constants) != constants:
        raise refuse(f"{kernel.label} takes {constants} constants, but the dispatch passes {len(launch.constants)}")
    if len(launch.buffers) != bindings:
        raise refuse(f"{kernel.label} takes {bindings} bindings, but the dispatch passes {len(launch.buffers)}")
    for slot, (passed, _) in enumerate(launch.constants):
        if passed != (expected := interface.constant_type(slot)) or not bit_width(passed):
            raise refuse(f"constant {slot} of {kernel.label} must be {expected}, but the dispatch passes {passed}")


def _check_counts(cx: Lowering, op: Op, counts: Sequence[Index]) -> None:
    doubtful = [word(n) for n in counts if not (isinstance(n, int) and 0 <= n <= _LARGEST_COUNT)]
    if doubtful:
        is_bad = cx.b.icmp_unsigned(">", functools.reduce(cx.b.or_, doubtful), word(_LARGEST_COUNT))
        describe = "the grid is {}x{}x{} workgroups, but each count must fit in 32 bits without a sign".format
        fault_if(cx, op, is_bad, FaultKind.CRASH, describe, *counts)
