"""Calls a kernel that is in the llvm dialect, as IREE's runtime does."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.backend.native import External, FaultKind, LoweringError
from halflow_compiler.lower.core import workgroup
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.regions import call_region
from halflow_compiler.lower.dialects.calls import processor_data
from halflow_compiler.lower.dialects.llvm.symbols import IMPORT_KEY, import_ordinals
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import BYTE, INT32, POINTER, WORD, llvm_type, word
from halflow_compiler.model.executables import Export
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.pointers import has_cpu_abi
from halflow_parser.ir.tree import Op, Region

_NULL = ir.Constant(POINTER, None)
_MOST_LOCAL_MEMORY = 1 << 20


def call_lowered(cx: Lowering, export: Export, body: Region) -> None:
    if has_cpu_abi(export):
        arguments = cpu_arguments(cx, export, import_ordinals(body.op.parent) if body.op.parent else ())
        expected = "three pointers, and return an i32"
    else:
        constants, bindings, _ = _slots(cx, export)
        arguments = [*bindings, *constants]
        expected = f"a pointer for each of its {len(bindings)} bindings, then an i32 for each of its constants"
    if [llvm_type(value.type) for value in body.entry.arguments] != [value.type for value in arguments]:
        raise LoweringError(body.op.location, f"the function of {export.label} must take {expected}")
    for status in call_region(cx, body, arguments):
        is_failure = cx.b.icmp_signed("!=", status, ir.Constant(status.type, 0))
        fault_if(cx, body.op, is_failure, FaultKind.ASSERT, "the kernel failed: it returned {}".format, status)


def cpu_arguments(cx: Lowering, export: Export, imports: Sequence[Op] = ()) -> list[ir.Value]:
    """The environment, the dispatch's state and the workgroup's state. `imports` are as `import_ordinals` gives."""
    return [_environment(cx, imports), _dispatch_state(cx, export), _workgroup_state(cx, export)]


def _slots(cx: Lowering, export: Export) -> tuple[list[ir.Value], list[ir.Value], list[ir.Value]]:
    """The constants, and the address and the length of each binding."""
    read, interface = functools.partial(cx.b.read_word, cx.workgroup), interface_of(export)
    entries = range(workgroup.BINDINGS, first_constant := workgroup.BINDINGS + 2 * interface.binding_count, 2)
    constants = [read(first_constant + slot, INT32) for slot in range(interface.constant_count)]
    return constants, [read(entry, POINTER) for entry in entries], [read(entry + 1) for entry in entries]


def _struct(b: Builder, values: Sequence[ir.Value]) -> ir.Value:
    return b.spill(values) if values else _NULL


def _grid(cx: Lowering, first: int) -> list[ir.Value]:
    return [cx.b.resize(cx.b.read_word(cx.workgroup, first + axis), bits) for axis, bits in enumerate((32, 32, 16))]


def _dispatch_state(cx: Lowering, export: Export) -> ir.Value:
    """`iree_hal_executable_dispatch_state_v0_t`."""
    short, (x, y, z), tables = ir.IntType(16), export.thread_counts, _slots(cx, export)
    constants, bindings, _ = tables
    sizes = INT32(x), INT32(y), short(z), short(len(constants))
    counts = *_grid(cx, workgroup.COUNT), BYTE(1), BYTE(len(bindings))
    return _struct(cx.b, [*sizes, *counts, *(_struct(cx.b, table) for table in tables)])


def _workgroup_state(cx: Lowering, export: Export) -> ir.Value:
    """`iree_hal_executable_workgroup_state_v0_t`."""
    size = export.local_memory
    if not 0 <= size <= _MOST_LOCAL_MEMORY:
        message = f"{export.label} asks for {size} bytes of local memory, but the limit is {_MOST_LOCAL_MEMORY}"
        raise LoweringError(export.op.location, message)
    memory = cx.b.stack(BYTE, size, 64) if size else _NULL
    return _struct(cx.b, [*_grid(cx, workgroup.ID), ir.IntType(16)(0), INT32(0), memory, INT32(size)])


def _environment(cx: Lowering, imports: Sequence[Op]) -> ir.Value:
    """`iree_hal_executable_environment_v0_t`."""
    b, functions, contexts = cx.b, [], []
    for ordinal in imports:
        name = ordinal.string(IMPORT_KEY) or ""
        symbol = f"halflow.import.{name}"
        cx.unit.externals.setdefault(symbol, External(symbol, name, ordinal, is_runtime_import=True))
        functions.append(b.read_word(cx.unit.external_data(symbol), 0, POINTER))
        contexts.append(b.read_word(cx.unit.external_data(symbol), 1, POINTER))
    processor = [word(field) for field in memoryview(processor_data(cx.unit.features)).cast("q")]
    thunk = _import_thunk(cx) if functions else _NULL
    return _struct(b, [_NULL, thunk, _struct(b, functions), _struct(b, contexts), *processor])


def _import_thunk(cx: Lowering) -> ir.Value:
    """Calls its first argument with the others."""
    thunk = cx.unit.function("import_thunk", INT32, [POINTER] * 4)
    b = Builder(thunk)
    b.ret(b.call_pointer(thunk.args[0], INT32, thunk.args[1:]))
    return cx.b.inttoptr(cx.b.ptrtoint(thunk, WORD), POINTER)
