from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.calls import calls_to
from halflow_compiler.abi.library import Link
from halflow_compiler.abi.signature import Convention, CSignature, Linkage, field_names
from halflow_compiler.checks.abi.c.boundary import check_linked
from halflow_compiler.checks.abi.c.externals import adding, c_location, file_label, label
from halflow_compiler.checks.sites import name_location
from halflow_compiler.diagnostics import Diagnostic, Severity, rule

RULE = rule(
    "abi/missing-import-static",
    Severity.ERROR,
    "An external function with neither `hal.import.static` nor `hal.import.bitcode` is a runtime import, which only "
    "an executable plugin can provide. Linked objects are never consulted, and loading fails with "
    '"no executable loader registered", without the name. `llvm.emit_c_interface` does not compile on a runtime '
    "import. Add `hal.import.static`, or `hal.import.bitcode` if the function takes `hal.import.fields`.",
)


@check_linked
def missing_import_static(signature: CSignature, link: Link) -> Iterator[Diagnostic]:
    op = signature.op
    if signature.linkage is not Linkage.RUNTIME or not calls_to(op):
        return
    wanted = Linkage.BITCODE if field_names(op) else Linkage.STATIC
    linked = link.definer(signature.symbol) or link.definer(signature.name)
    if linked is not None:
        yield RULE.at(
            name_location(op),
            f"{label(signature)} is defined in {file_label(linked)}, but without {wanted} it is a runtime import, "
            "for which IREE never looks in linked objects",
            related=[c_location(linked, linked.prototype(signature.symbol))],
            help=f"add {wanted} to its attributes",
            fixes=adding(op, wanted),
        )
    elif signature.convention is Convention.C_INTERFACE:
        yield RULE.at(
            name_location(op),
            f"{label(signature)} is a runtime import, for which IREE cannot compile llvm.emit_c_interface",
            help=f"add {wanted} and link an object that defines `{signature.symbol}`",
            fixes=adding(op, wanted),
        )
