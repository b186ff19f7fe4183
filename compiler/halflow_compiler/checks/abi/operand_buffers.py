"""The tensor in each binding against the subspans through which the kernel sees it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from halflow_compiler.checks.edits import exchange_operands
from halflow_compiler.checks.layout_notes import kernel_is_at_fault, subspan_note
from halflow_compiler.checks.sites import Site, site_check
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.buffers import Effect
from halflow_compiler.model.dispatches import Binding
from halflow_compiler.model.footprints import bytes_of, bytes_spanned, constants_passed, element_bytes
from halflow_compiler.model.interface import Subspan
from halflow_parser.ir import Location, Value
from halflow_parser.types import I8, ComplexType, IntegerType, ShapedType, Type, element_of

ELEMENT_TYPE = rule(
    "abi/element-type",
    Severity.ERROR,
    "A binding is only bytes, and IREE never compares the tensor that a dispatch passes with the subspan that reads "
    "it. Here their element types differ, so the kernel computes on garbage. It is a warning when both have one "
    "width. Convert the tensor or change the subspan; to reinterpret it on purpose, use `flow.tensor.bitcast` on the "
    "host.",
)
BUFFER_TOO_SMALL = rule(
    "abi/buffer-too-small",
    Severity.ERROR,
    "A subspan, with its byte offset, reaches past the end of the tensor that a dispatch binds. IREE never compares "
    "them, so the kernel reads or overwrites what lies behind. Dynamic sizes count when they follow from constants. "
    "Pass a larger tensor, or make the subspan smaller.",
)
BUFFER_TOO_LARGE = rule(
    "abi/buffer-too-large",
    Severity.WARNING,
    "An untied result is larger than all that the kernel's subspans cover, so its end is never written; or a tensor is "
    "larger than the dispatch tensor that stands for it in a flow kernel. Give both one size.",
)
OPERAND_ORDER = rule(
    "layout/operand-order",
    Severity.ERROR,
    "Two tensor operands each fit the binding of the other, and not their own. Tensor operands are bound in the order "
    "of the text, whatever the kernel calls them. Exchange them.",
)

Known = Mapping[Value, int]


@site_check
def operand_buffers(site: Site) -> Iterator[Diagnostic]:
    if not site.bindings_line_up or not site.interface.subspans or kernel_is_at_fault(site.export):
        return
    known = constants_passed(site.dispatch, site.interface) if site.constants_line_up else {}
    wrong = {binding: found for binding in site.dispatch.bindings if (found := _compare(site, binding, known))}
    if len(wrong) == 2 and (exchange := _exchange(site, known, *wrong)):
        yield exchange
    else:
        yield from wrong.values()


def _compare(site: Site, binding: Binding, known: Known) -> Diagnostic | None:
    subspans = [
        subspan for subspan in site.interface.subspans_of(binding.slot) if isinstance(subspan.value.type, ShapedType)
    ]
    if not subspans or not isinstance(binding.type, ShapedType):
        return None
    held = bytes_of(binding.type, binding.dynamic_dims)
    spans = [bytes_spanned(subspan, known) for subspan in subspans]
    # A tied result may give the buffer another element type.
    types = [binding.type, *([binding.result.type] if binding.result else [])]
    if not any(
        _may_view(subspan, type_, held, span) for subspan, span in zip(subspans, spans, strict=True) for type_ in types
    ):
        return _wrong_element(site, binding, subspans[0])
    return None if held is None else _wrong_size(site, binding, held, dict(zip(subspans, spans, strict=True)))


def _may_view(subspan: Subspan, tensor: Type, held: int | None, span: range | None) -> bool:
    seen, passed = _lane(element_of(subspan.value.type)), _lane(element_of(tensor))
    widths = element_bytes(seen), element_bytes(passed)
    if seen == passed or None in widths or getattr(tensor, "encoding", None) is not None:
        return True
    if isinstance(seen, IntegerType) and isinstance(passed, IntegerType) and widths[0] == widths[1]:
        return True  # IREE drops signedness, and keeps an i1 in a byte
    accesses = [access for access in subspan.trace.accesses if access.effect in (Effect.READ, Effect.WRITE)]
    if seen == I8 and not any(element_of(access.use.value.type) == I8 for access in accesses):
        return True  # raw bytes, for a memref.view or for C
    return widths[0] != widths[1] and span is not None and len(span) == held  # repacked on purpose


def _lane(element: Type) -> Type:
    return element.part if isinstance(element, ComplexType) else element_of(element)


def _wrong_element(site: Site, binding: Binding, subspan: Subspan) -> Diagnostic:
    seen, passed = element_of(subspan.value.type), element_of(binding.type)
    where, name = _subject(binding)
    return ELEMENT_TYPE.at(
        where,
        f"{name} holds {passed}, but {site.export.label} sees binding {binding.slot} as {seen}",
        related=[subspan_note(subspan)],
        help=f"use a tensor of {seen}, or change the kernel to {passed}",
        severity=Severity.WARNING if element_bytes(seen) == element_bytes(passed) else None,
    )


def _wrong_size(site: Site, binding: Binding, held: int, spans: dict[Subspan, range | None]) -> Diagnostic | None:
    ends = {subspan: span.stop for subspan, span in spans.items() if span}
    if not ends:
        return None
    subspan = max(ends, key=ends.__getitem__)
    end, (where, name) = ends[subspan], _subject(binding)
    sizes = f"{name} has {held} bytes, but {site.export.label}"
    if end > held:
        message = f"{sizes} sees binding {binding.slot} up to byte {end}"
        advice = "use a larger tensor, or make the subspan or its offset smaller"
        return BUFFER_TOO_SMALL.at(where, message, related=[subspan_note(subspan)], help=advice)
    is_whole = binding.operand is None or subspan.op is None
    # C may be told a length of its own, and a view may be cast to a larger one.
    is_bounded = all(access.effect in (Effect.READ, Effect.WRITE) for view in spans for access in view.trace.accesses)
    if end < held and is_whole and is_bounded and len(ends) == len(spans) and site.interface.is_complete:
        message = f"{sizes} sees only the first {end} of binding {binding.slot}"
        return BUFFER_TOO_LARGE.at(where, message, related=[subspan_note(subspan)], help="give both one size")
    return None


def _exchange(site: Site, known: Known, first: Binding, second: Binding) -> Diagnostic | None:
    if first.operand is None or second.operand is None:
        return None
    if _compare(site, replace(first, slot=second.slot), known) or _compare(
        site, replace(second, slot=first.slot), known
    ):
        return None
    views = [site.interface.subspans_of(binding.slot)[0] for binding in (first, second)]
    return OPERAND_ORDER.at(
        first.operand.location,
        f"{first.operand.name} is {first.type}, but {site.export.label} sees binding {first.slot} as "
        f"{views[0].value.type}, which fits {second.operand.name}",
        related=map(subspan_note, views),
        help=f"exchange {first.operand.name} and {second.operand.name}",
        fixes=exchange_operands(first.operand, second.operand),
    )


def _subject(binding: Binding) -> tuple[Location, str]:
    if binding.operand:
        return binding.operand.location, binding.operand.name
    assert binding.result is not None
    return binding.result.location, f"the result {binding.result.name}"
