"""The device. It is IREE's local one, and also stands in for a device whose kernels have no variant for this CPU."""

from __future__ import annotations

import fnmatch
import os

from llvmlite import ir

from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core import constants, flattening
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.regions import run_region
from halflow_compiler.lower.core.registry import lowers
from halflow_compiler.lower.dialects.calls import _FEATURE_BITS
from halflow_compiler.lower.llvm.values import BIT, POINTER, WORD, Lowered, llvm_type, word
from halflow_compiler.model.dispatches import BINARY
from halflow_compiler.model.executables import Kind, executable_of, module_members
from halflow_compiler.model.targets import FORMATS_OF_X86_64
from halflow_parser.ir.attributes import TypeAttr
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import HAL_DEVICE, DialectType

SOME_HANDLE = ir.Constant(WORD, 1).inttoptr(POINTER)
STATELESS = ("!hal.device", "!hal.allocator", "!hal.executable")
"""Their handles point to nothing: all that matters is that they are not null."""

_CPU_KEYS = frozenset(name for names in _FEATURE_BITS.values() for name in names.split())


@lowers(
    "stream.context.resolve",
    "hal.device.resolve",
    "hal.device.allocator",
    "hal.allocator.select",
    "hal.allocator.resolve_memory_properties",
    "hal.buffer_usage",
    "hal.memory_type",
    "hal.command_buffer.device",
    "hal.executable.create",
    "hal.executable.lookup",
    "hal.executable.lookup.function",
    "hal.executable.export.ordinal",
)
def _anything(cx: Lowering, op: Op) -> list[Lowered]:
    """All memory and all queues are alike, and a dispatch finds its export in the text."""
    types = (result.type for result in op.results)
    return [SOME_HANDLE if isinstance(type_, DialectType) else ir.Constant(llvm_type(type_), 0) for type_ in types]


@lowers("hal.devices.count")
def _count(cx: Lowering, op: Op) -> Lowered:
    """As many as the program has globals for."""
    holders = (each for each in module_members(op.document) if each.name == "util.global")
    return word(max(sum(each.attributes.get("type") == TypeAttr(HAL_DEVICE) for each in holders), 1))


@lowers("hal.devices.get")
def _get(cx: Lowering, op: Op) -> Lowered:
    b, index = cx.b, cx[op.operand("index")]
    return b.inttoptr(b.select(b.icmp_unsigned("<", index, _count(cx, op)), word(b.plus(index, 1)), word(0)), POINTER)


@lowers("hal.device.memoize")
def _memoize(cx: Lowering, op: Op) -> None:
    """Computes it anew."""
    flattening.receive(cx, op.results, run_region(cx, op.regions[0], [result.type for result in op.results]))


@lowers("util.unreachable", "util.scf.unreachable")
def _unreachable(cx: Lowering, op: Op) -> None:
    message = op.string("message") or "this should never be reached"
    fault_if(cx, op, BIT(1), FaultKind.ASSERT, lambda: message)


@lowers("hal.device.query")
def _query(cx: Lowering, op: Op) -> list[Lowered]:
    answer, type_ = _answer(cx, op, op.string("category") or "", op.string("key") or ""), op.results[1].type
    if answer is None and "default_value" in op.attributes:
        return [ir.Constant(BIT, 0), constants.register_constant(op, op.attributes["default_value"], type_)]
    return [ir.Constant(BIT, int(answer is not None)), constants.scalar_constant(type_, answer or 0)]


def _answer(cx: Lowering, op: Op, category: str, key: str) -> int | None:
    """None where the device does not know."""
    match category, key:
        case "hal.device.id", _:
            is_local = any(fnmatch.fnmatchcase(name, key) for name in ("local-sync", "local-task"))
            return is_local or bool(_foreign_formats(op))
        case "hal.executable.format", _:
            return key in FORMATS_OF_X86_64 or key in _foreign_formats(op)
        case "hal.cpu", _:
            return key in cx.unit.features if key in _CPU_KEYS else None
        case "hal.device", "concurrency":
            return 1
        case "hal.dispatch", "concurrency":
            return os.cpu_count() or 1
    return None


def _foreign_formats(op: Op) -> set[str]:
    """Those of the executables of which this CPU can load no variant."""
    found: set[str] = set()
    for executable in (each for each in module_members(op.document) if each.name == Kind.HAL):
        formats = {variant.target.format for variant in executable_of(executable).variants if variant.target}
        formats |= {each.string("format") or "" for each in executable.children if each.name == BINARY}
        found |= formats if formats.isdisjoint(FORMATS_OF_X86_64) else set()
    return found
