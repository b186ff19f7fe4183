"""The constants that a variant computes when it is loaded."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.wording import listed
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.executables import Kind, executable_around, targets_around, variant_around
from halflow_compiler.model.functions import signature_of
from halflow_compiler.model.kernels import is_dropped
from halflow_parser.ir.attributes import as_items, as_string
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import I32, surely_differ

CONSTANT_BLOCK = rule(
    "compile/constant-block",
    Severity.ERROR,
    "A `hal.executable.constant.block` gives `i32`s, each under a key, and a `hal.executable.constant.load` names one "
    "of its variant's keys. On the CPU, IREE 3.14 compiles such a constant and then cannot load the executable, which "
    "is reported as a warning: pass the value as a push constant.",
)


@check("hal.executable.constant.block")
def constant_types(block: Op, _: Context) -> Iterator[Diagnostic]:
    signature = signature_of(block)
    if wrong := [type_ for type_ in (signature.results if signature else ()) if surely_differ(type_, I32)]:
        message = f"this block gives {wrong[0]}, but IREE takes only i32 from it"
        yield CONSTANT_BLOCK.at(block.location, message, help="bitcast it to i32, and back in the kernel")


@check("hal.executable.constant.load")
def constant_key(load: Op, _: Context) -> Iterator[Diagnostic]:
    variant, executable, key = variant_around(load), executable_around(load), load.string("key")
    if not (variant and executable and executable.kind is Kind.HAL and key) or load.document.is_dump:
        return
    blocks = variant.constant_blocks
    keys = [as_string(item) for block in blocks for item in as_items(block.attributes.get("keys"))]
    if is_dropped(load) or not all(block.understood for block in blocks):
        return
    if key not in keys:
        advice = f"its keys are {listed(f'`{each}`' for each in keys)}" if keys else None
        message = f'no hal.executable.constant.block of @{variant.name} gives "{key}"'
        yield CONSTANT_BLOCK.at(load.attribute_location("key"), message, help=advice)
    elif any(target.is_cpu for target in targets_around(load)):
        message = "IREE 3.14 compiles this constant for the CPU, and then cannot load the executable"
        yield CONSTANT_BLOCK.at(load.location, message, help="pass a push constant", severity=Severity.WARNING)
