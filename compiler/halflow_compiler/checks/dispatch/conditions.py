"""The regions that IREE runs when it loads an executable or picks an export, and the fallback of an export."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.type.region_signatures import wrong_arguments, wrong_yield
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.functions import signature_of
from halflow_compiler.model.layouts import layout_of
from halflow_parser.ir.attributes import SymbolRef, as_items
from halflow_parser.ir.symbols import resolve
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import HAL_DEVICE, I1, INDEX, FunctionType, surely_differ

CONDITION = rule(
    "dispatch/condition",
    Severity.ERROR,
    "A variant has at most one `hal.executable.condition`, which takes the `!hal.device` and returns an `i1`. The "
    "`condition` of an export also takes the workload, and needs a `fallback`: an export with the same layout and "
    "workload, which runs when the condition does not hold.",
)
CONSTANT_KEYS = rule(
    "dispatch/constant-keys",
    Severity.ERROR,
    "A `hal.executable.constant.block` takes the `!hal.device` or nothing, and names one key for each of its results.",
)


@check("hal.executable.condition")
def variant_condition(op: Op, _: Context) -> Iterator[Diagnostic]:
    if (signature := signature_of(op)) and surely_differ(signature, FunctionType((HAL_DEVICE,), (I1,))):
        yield CONDITION.at(op.attribute_location("function_type"), "a condition takes a !hal.device and returns an i1")
    first = next(peer for peer in (op.block.ops if op.block else [op]) if peer.name == op.name)
    if first is not op:
        yield CONDITION.at(op.location, "a variant has one condition", related=[Related(first.location, "the first")])


@check("hal.executable.constant.block")
def constant_keys(op: Op, _: Context) -> Iterator[Diagnostic]:
    if (signature := signature_of(op)) is None:
        return
    location, keys = op.attribute_location("function_type"), as_items(op.attributes.get("keys"))
    if signature.inputs[1:] or any(surely_differ(type_, HAL_DEVICE) for type_ in signature.inputs):
        yield CONSTANT_KEYS.at(location, "a constant block takes a !hal.device, or nothing")
    if len(keys) != len(signature.results):
        message = f"this block gives {count(len(signature.results), 'value')}, but names {count(len(keys), 'key')}"
        yield CONSTANT_KEYS.at(location, message)


@check("hal.executable.export")
def export_condition(op: Op, _: Context) -> Iterator[Diagnostic]:
    region, reference = op.region("condition"), op.attributes.get("condition_fallback")
    if (region is None) != (reference is None):
        has, lacks = ("condition", "fallback") if region else ("fallback", "condition")
        yield CONDITION.at(op.attribute_location("sym_name"), f"@{op.symbol} has a {has}, but no {lacks}")
    if region is None or op.notes:
        return
    workload = [INDEX] * (len(region.entry.arguments) - 1)
    yield from wrong_arguments(region, [HAL_DEVICE, *workload], "the device and then the workload")
    yield from wrong_yield(region, [I1])
    fallback = resolve(op, reference.path) if isinstance(reference, SymbolRef) else None
    if fallback and fallback.name == op.name and fallback.understood and (difference := _difference(op, fallback)):
        message = f"@{op.symbol} and its fallback {reference} differ in their {difference}"
        related = [Related(fallback.attribute_location("sym_name"), "the fallback")]
        yield CONDITION.at(op.attribute_location("condition_fallback"), message, related=related)


def _difference(export: Op, fallback: Op) -> str | None:
    layouts = [layout_of(export), layout_of(fallback)]
    if None not in layouts and layouts[0] != layouts[1]:
        return "layouts"
    for name in ("condition", "workgroup_count"):
        regions = filter(None, (export.region(name), fallback.region(name)))
        if len({len(region.entry.arguments) for region in regions}) > 1:
            return "workloads"
    return None
