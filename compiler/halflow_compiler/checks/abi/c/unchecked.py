from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.binary import Format
from halflow_compiler.abi.calls import calls_to
from halflow_compiler.abi.library import Link, LinkedObject
from halflow_compiler.abi.linker import BUILT_IN, direct_calls
from halflow_compiler.abi.signature import CSignature
from halflow_compiler.checks.abi.c.boundary import check_linked, check_objects
from halflow_compiler.checks.abi.c.externals import file_label, label
from halflow_compiler.checks.sites import name_location
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import ComplexType, FloatType, IntegerType, VectorType

UNCHECKED = rule(
    "abi/unchecked",
    Severity.WARNING,
    "halflow could not compare the MLIR with an object, so a mistake between the two would pass unseen. The report "
    "says why: the object is too large or in a format that is not read, it has no debug information and no source, or "
    "a type has no C form. Compile with `-g`, or name the source under `object-sources` in `halflow.toml`.",
)


@check_objects
def unread_object(unit: Op, link: Link) -> Iterator[Diagnostic]:
    is_needed = link.is_cpu and any(not BUILT_IN.fullmatch(each.symbol) for each in direct_calls(unit))
    for linked in link.objects if is_needed else ():
        if linked.reference.path and linked.contents is linked.stored and (why := _why_unread(linked)):
            yield UNCHECKED.at(linked.reference.location, f"{linked.name} {why}, so no call to it is checked")


def _why_unread(linked: LinkedObject) -> str | None:
    if linked.stored is None or linked.binary is None:
        return linked.stored.failure if linked.stored else None
    if not linked.binary.is_opaque:
        return None
    if linked.binary.format is Format.BITCODE:
        return "is bitcode that is damaged, or too new for llvmlite"
    return "is neither ELF nor bitcode"


@check_linked
def unread_prototype(signature: CSignature, link: Link) -> Iterator[Diagnostic]:
    linked = link.definer(signature.symbol)
    if signature.is_packed or not calls_to(signature.op):
        return
    if unspelled := next(filter(_has_no_c_type, signature.bad_types), None):
        yield UNCHECKED.at(
            name_location(signature.op),
            f"{label(signature)} is not compared with C, in which `{unspelled}` has no form under "
            f"{signature.convention}",
            help="pass it in a memref" + ", or give the target wider registers" * isinstance(unspelled, VectorType),
        )
    elif linked and linked.binary and link.defines_function(signature.symbol) and not link.prototype(signature.symbol):
        file = linked.binary.definer(signature.symbol)
        why = "does not describe its parameters" if file and file.has_debug_info else "has no debug information"
        failure = f", and {linked.built.failure}" if linked.built and linked.built.failure else ""
        yield UNCHECKED.at(
            name_location(signature.op),
            f"{label(signature)} is not compared with its C function: {file_label(linked, file)} {why}{failure}",
            related=[Related(linked.reference.location, f"{linked.name} is linked here")],
            help="compile it with -g, or name its source under `object-sources` in halflow.toml",
        )


def _has_no_c_type(type_: object) -> bool:
    """Tensors, and memrefs that a bare pointer cannot carry, have reports of their own."""
    return isinstance(type_, IntegerType | FloatType | VectorType | ComplexType)
