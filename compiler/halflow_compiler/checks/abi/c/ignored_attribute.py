from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.signature import FIELDS, Convention, CSignature, Linkage, field_names, import_attribute
from halflow_compiler.checks.abi.c.boundary import check_signature
from halflow_compiler.checks.abi.c.externals import attribute_location, label, removing
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.attributes import as_integer

RULE = rule(
    "abi/ignored-attribute",
    Severity.INFORMATION,
    "IREE silently ignores `hal.import.name` unless the function is a runtime import, `hal.import.fields` on a "
    "`hal.import.static` function, and `llvm.emit_c_interface` beside `llvm.bareptr`. It appends no fields to a "
    "`hal.import.bitcode` function whose last arguments already have their types. It also ignores the value of "
    "`llvm.bareptr` and `hal.import.static`, so `= false` turns them on.",
)


@check_signature
def ignored_attribute(signature: CSignature) -> Iterator[Diagnostic]:
    op = signature.op
    for name, why in _ignored(signature):
        if import_attribute(op, name) is not None:
            message = f"IREE ignores {name} on {label(signature)}, {why}"
            yield RULE.at(attribute_location(op, name), message, fixes=removing(op, name))
    for name in (Convention.BARE_POINTER, Linkage.STATIC, Linkage.BITCODE):
        if as_integer(import_attribute(op, name)) == 0:
            message = f"`{name} = false` still turns it on for {label(signature)}: IREE only asks whether it is present"
            yield RULE.at(attribute_location(op, name), message, fixes=removing(op, name))


def _ignored(signature: CSignature) -> Iterator[tuple[str, str]]:
    if signature.linkage is not Linkage.RUNTIME:
        yield "hal.import.name", f"which has {signature.linkage}; the linker looks for `{signature.symbol}`"
    if signature.linkage is Linkage.STATIC:
        yield "hal.import.fields", "which has hal.import.static; use hal.import.bitcode to have them passed"
    elif set(field_names(signature.op)) & set(FIELDS) and not any(p.part in FIELDS for p in signature.parameters):
        yield "hal.import.fields", "whose last arguments already have the types of these fields"
    if signature.convention is Convention.BARE_POINTER:
        yield Convention.C_INTERFACE, "which has llvm.bareptr"
