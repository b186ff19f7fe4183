from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.signature import Convention, CSignature
from halflow_compiler.checks.abi.c.boundary import check_signature
from halflow_compiler.checks.abi.c.externals import label
from halflow_compiler.checks.sites import name_location
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.attributes import StridedLayout
from halflow_parser.ir.types import INDEX, MemRefType

RULE = rule(
    "abi/bare-pointer-offset",
    Severity.WARNING,
    "Under `llvm.bareptr` C gets the start of the buffer, even when the memref's type has an offset. Unless the C "
    "code adds that offset itself, it reads the wrong elements. Pass the base and the offset from "
    "`iree_codegen.extract_strided_metadata`.",
)


@check_signature
def bare_pointer_offset(signature: CSignature) -> Iterator[Diagnostic]:
    if signature.convention is not Convention.BARE_POINTER or not signature.is_complete:
        return
    types = signature.operand_types
    for position, type_ in enumerate(types):
        layout = type_.layout if isinstance(type_, MemRefType) else None
        # An index right after a buffer is, by custom, its offset.
        if isinstance(layout, StridedLayout) and layout.offset and types[position + 1 : position + 2] != (INDEX,):
            yield RULE.at(
                name_location(signature.op),
                f"argument {position} of {label(signature)} starts at element {layout.offset}, "
                "but under llvm.bareptr C gets a pointer to element 0",
                help="pass the base and the offset from iree_codegen.extract_strided_metadata",
            )
