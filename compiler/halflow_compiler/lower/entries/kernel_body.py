"""Calls the body of a kernel, once the workgroup and the thread are set."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.backend.native import LoweringError
from halflow_compiler.lower.core import flattening, workgroup
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.regions import call_region
from halflow_compiler.lower.core.words import WordReader
from halflow_compiler.lower.dialects.dispatch_region import run_workgroup
from halflow_compiler.lower.dialects.interface import view_binding
from halflow_compiler.lower.entries.lowered_kernel import call_lowered
from halflow_compiler.lower.llvm.values import word
from halflow_compiler.model.buffers import is_buffer
from halflow_compiler.model.executables import Export, Kind
from halflow_compiler.model.interface import interface_of
from halflow_parser.ir.tree import Region
from halflow_parser.ir.types import ShapedType


def call_body(cx: Lowering, export: Export, body: Region) -> None:
    if export.is_lowered:
        call_lowered(cx, export, body)
    elif export.kind is Kind.REGION:
        run_workgroup(cx, export.op, body)
    else:
        call_region(cx, body, _arguments(cx, export, body))


def _arguments(cx: Lowering, export: Export, body: Region) -> list[ir.Value]:
    """What the body of a flow or stream kernel takes. A `!stream.binding` is the number of its slot."""
    if export.kind.has_layout and body.entry.arguments:
        raise LoweringError(body.op.location, f"the function of {export.label} must take no arguments")
    bindings = interface_of(export).binding_count
    constants = WordReader(cx.b, cx.workgroup, workgroup.BINDINGS + 2 * bindings)
    slots = iter(range(bindings))
    arguments: list[ir.Value] = []
    for value in body.entry.arguments:
        if not is_buffer(value.type):
            arguments.append(constants.scalar(value.type))
        elif isinstance(value.type, ShapedType):
            # `flow.dispatch.tie_shape`, or each load and store, supplies the dynamic sizes.
            view = view_binding(cx, next(slots), value.type, [size or 0 for size in value.type.shape])
            arguments += flattening.flatten(cx, value.type, view)
        else:
            arguments.append(word(next(slots)))
    return arguments
