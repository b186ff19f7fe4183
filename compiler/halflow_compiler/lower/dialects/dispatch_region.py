"""`flow.dispatch.region`. It becomes a kernel only if it needs one: to tell its workgroups apart, or to call C."""

from __future__ import annotations

from halflow_compiler.abi.calls import UKERNEL
from halflow_compiler.lower.core import access, flattening, guards, workgroup
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.regions import run_region
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.core.words import WordReader
from halflow_compiler.lower.dialects.dispatch import Launch, launch_kernel
from halflow_compiler.lower.dialects.grid import count_workgroups
from halflow_compiler.lower.dialects.interface import view_binding
from halflow_compiler.lower.dialects.memref import shaped_type
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import Buffer, word
from halflow_compiler.model.captures import captures_of, insertions_into
from halflow_compiler.model.executables import Export, export_of
from halflow_compiler.model.interface import WORKGROUP_QUERIES, workgroup_ids_in
from halflow_parser.ir.tree import Op, Region, Value
from halflow_parser.ir.types import INDEX


@lowers("flow.dispatch.region")
def _dispatch(cx: Lowering, op: Op) -> None:
    export, body = export_of(op), op.region("body") or op.regions[0]
    if export and cx.is_host and any(inner.name in (UKERNEL, *WORKGROUP_QUERIES) for inner in op.walk()):
        _launch(cx, export, body)
    else:
        flattening.receive(cx, op.results, run_region(cx, body, [result.type for result in op.results]))


def _returned(op: Op, body: Region) -> list[Value]:
    last = body.entry.last_op
    if len(body.blocks) > 1 or last is None or len(last.uses) != len(op.results):
        raise unsupported(op, "as a kernel, unless it is one block that returns each result")
    return last.operands()


def _launch(cx: Lowering, export: Export, body: Region) -> None:
    op, captures, dims = export.op, captures_of(export.op), export.op.operands("result_dims")
    copies: list[Buffer] = []
    buffers, fresh = [cx.dense(tensor, copies) for tensor in captures.tensors], set()
    for result, returned in zip(op.results, _returned(op, body), strict=True):
        type_, (insertions, start) = shaped_type(op, result), insertions_into(returned, op)
        if not insertions and workgroup_ids_in(op):
            raise unsupported(op, f"unless each workgroup adds to {returned.name} with `tensor.insert_slice`")
        if insertions and start.op.name != "tensor.empty" and start not in captures.tensors:
            raise unsupported(op, f"when it makes {start.name} itself, which all its workgroups then fill in")
        if insertions and start.op.name != "tensor.empty":
            buffers.append(cx.clone(buffers[captures.tensors.index(start)]))
        else:
            fresh.add(len(buffers))
            buffers.append(cx.allocate(type_.element, cx.sizes(type_, dims)))
        dims = dims[type_.dynamic_dims :]
    types = [shaped_type(op, value) for value in (*captures.tensors, *op.results)]
    pairs = (pair for buffer, type_ in zip(buffers, types, strict=True) for pair in zip(buffer.sizes, type_.shape))  # noqa: B905
    constants = [(value.type, cx[value]) for value in captures.scalars]
    constants += [(INDEX, word(size)) for size, static in pairs if static is None]
    workload = cx.indices(op.operands("workload"))
    launch = Launch(op, workload, constants, buffers, types, frozenset(fresh))
    launch_kernel(cx, launch, export, count_workgroups(cx, op, workload, export))
    for copy in copies:
        cx.release(copy)
    for result, buffer in zip(op.results, buffers[len(captures.tensors) :], strict=True):
        cx.tensors.define(result, buffer, owned=True)


def run_workgroup(cx: Lowering, op: Op, body: Region) -> None:
    """In the kernel. Of each result it writes only the slices that it has inserted."""
    captures = captures_of(op)
    bound = [*captures.tensors, *op.results]
    words = WordReader(cx.b, cx.workgroup, workgroup.BINDINGS + 2 * len(bound))
    cx.values.update((value, words.scalar(value.type)) for value in (*captures.scalars, *captures.sizes))
    sizes, views = captures.sizes, []
    for slot, value in enumerate(bound):
        type_ = shaped_type(op, value)
        views.append(view_binding(cx, slot, type_, cx.sizes(type_, sizes), readonly=slot < len(captures.tensors)))
        sizes = sizes[type_.dynamic_dims :]
    for tensor, view in zip(captures.tensors, views, strict=False):
        cx.bind(tensor, view)
    cx.lower_block(body.entry)
    for returned, target in zip(_returned(op, body), views[len(captures.tensors) :], strict=True):
        source, (insertions, _) = cx.buffer(returned), insertions_into(returned, op)
        guards.check_slice(cx, op, target, [0] * source.rank, source.sizes, [1] * source.rank, writes=True)
        for insertion in insertions:
            access.copy(cx, insertion, _slice(cx, insertion, source), _slice(cx, insertion, target))
        if not insertions:
            access.copy(cx, op, source, target)
    cx.tensors.leave(body.entry)


def _slice(cx: Lowering, insertion: Op, whole: Buffer) -> Buffer:
    offsets, sizes, steps = (cx.indices(insertion.mixed(group)) for group in ("offsets", "sizes", "strides"))
    return memory.subview(cx.b, whole, offsets, sizes, steps)
