"""A tensor whose element type is not the one that the kernel reads."""

from __future__ import annotations

from halflow_compiler.checks.layout_notes import binding_subject, subspan_note
from halflow_compiler.checks.sites import DispatchedExport
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.buffers import Effect
from halflow_compiler.model.dispatches import Binding
from halflow_compiler.model.footprints import bytes_of, element_bytes
from halflow_compiler.model.interface import Subspan
from halflow_parser.ir.types import I8, ComplexType, IntegerType, TensorType, Type, element_of

ELEMENT_TYPE = rule(
    "abi/element-type",
    Severity.ERROR,
    "A binding is only bytes, and IREE never compares the tensor that a dispatch passes with the subspan that reads "
    "it. Here their element types differ, so the kernel computes on garbage. It is a warning when both have one "
    "width. Convert the tensor or change the subspan; to reinterpret it on purpose, use `flow.tensor.bitcast` on the "
    "host.",
)


def compare_elements(site: DispatchedExport, binding: Binding, subspans: list[Subspan]) -> Diagnostic | None:
    """One subspan that fits is enough: the others may read what is packed behind it."""
    # A tied result may give the buffer another element type.
    tensors = [binding.type, *([binding.result.type] if binding.is_tied and binding.result else [])]
    held = bytes_of(binding.type, binding.dynamic_dims)
    if any(
        _may_view(subspan, tensor, held) for subspan in subspans for tensor in tensors if isinstance(tensor, TensorType)
    ):
        return None
    seen, passed = element_of(subspans[0].value.type), element_of(binding.type)
    where, name = binding_subject(binding)
    return ELEMENT_TYPE.at(
        where,
        f"{name} holds {passed}, but {site.export.label} sees binding {binding.slot} as {seen}",
        related=[subspan_note(subspans[0])],
        help=f"use a tensor of {seen}, or change the kernel to {passed}",
        severity=Severity.WARNING if element_bytes(seen) == element_bytes(passed) else None,
    )


def _may_view(subspan: Subspan, tensor: TensorType, held: int | None) -> bool:
    seen, passed = _lane(element_of(subspan.value.type)), _lane(tensor.element)
    widths = element_bytes(seen), element_bytes(passed)
    if seen == passed or None in widths or tensor.encoding is not None:
        return True
    if isinstance(seen, IntegerType) and isinstance(passed, IntegerType) and widths[0] == widths[1]:
        return True  # IREE drops signedness, and keeps an i1 in a byte
    accesses = [access for access in subspan.trace.accesses if access.effect in (Effect.READ, Effect.WRITE)]
    if seen == I8 and not any(element_of(access.use.value.type) == I8 for access in accesses):
        return True  # raw bytes, for a memref.view or for C
    is_repacked = held is not None and held == bytes_of(subspan.value.type, subspan.dynamic_dims)
    return widths[0] != widths[1] and is_repacked


def _lane(element: Type) -> Type:
    return element.part if isinstance(element, ComplexType) else element_of(element)
