from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.signature import Convention, CSignature
from halflow_compiler.checks.abi.c.boundary import check_signature
from halflow_compiler.checks.abi.c.externals import label, removing
from halflow_compiler.checks.sites import name_location
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.types import MemRefType, Type, UnrankedType, element_of

RULE = rule(
    "abi/bare-pointer-shape",
    Severity.ERROR,
    "Under `llvm.bareptr` a memref is one pointer, so its type must fix the rank, sizes, strides and offset. IREE "
    "otherwise fails with \"failed to legalize operation 'func.func'\". The attribute counts whenever it is present, "
    "even as `llvm.bareptr = false`. Pass the rank-0 base and the offset from "
    "`iree_codegen.extract_strided_metadata`, or remove the attribute.",
)


@check_signature
def bare_pointer_shape(signature: CSignature) -> Iterator[Diagnostic]:
    if signature.convention is not Convention.BARE_POINTER:
        return
    for type_ in signature.bad_types:
        if lost := _what_is_lost(type_):
            yield RULE.at(
                name_location(signature.op),
                f"{label(signature)} has llvm.bareptr, but a bare pointer cannot carry the {lost} of `{type_}`",
                help=f"pass the `memref<{element_of(type_)}>` base and the offset from "
                "iree_codegen.extract_strided_metadata, or remove llvm.bareptr",
                fixes=removing(signature.op, Convention.BARE_POINTER),
            )
            return


def _what_is_lost(type_: Type) -> str | None:
    if isinstance(type_, MemRefType):
        return "dynamic size" if type_.dynamic_dims else "dynamic strides or offset"
    return "unknown rank" if isinstance(type_, UnrankedType) and type_.container == "memref" else None
