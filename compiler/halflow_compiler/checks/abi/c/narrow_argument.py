from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.calls import UKERNEL, argument, calls_to
from halflow_compiler.abi.comparing import fits_exactly
from halflow_compiler.abi.ctype import Kind
from halflow_compiler.abi.library import Link
from halflow_compiler.abi.naming import argument_spellings
from halflow_compiler.abi.processors import X86_64
from halflow_compiler.abi.signature import CSignature, Extension, Part
from halflow_compiler.checks.abi.c.boundary import check_linked
from halflow_compiler.checks.abi.c.externals import c_location, label
from halflow_compiler.checks.sites import name_location
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Severity, rule
from halflow_compiler.model.folding import fold
from halflow_compiler.model.spelling import part_of
from halflow_parser.ir.tree import Use
from halflow_parser.ir.types import bit_width

RULE = rule(
    "abi/narrow-argument",
    Severity.WARNING,
    "IREE leaves the rest of the register undefined when it passes an integer of fewer than 32 bits. C reads the whole "
    "of its own type, such as all 8 bits of a `bool`, and code from clang for x86-64 even reads 32 bits, so that an "
    "`i8` of -3 arrives as 253. Mark the argument `{llvm.signext}` or `{llvm.zeroext}` in the declaration, or pass an "
    "`i32`.",
)


@check_linked
def narrow_argument(signature: CSignature, link: Link) -> Iterator[Diagnostic]:
    linked, prototype = link.definer(signature.symbol), link.prototype(signature.symbol)
    file = linked and linked.binary and linked.binary.definer(signature.symbol)
    if not (linked and prototype and file) or signature.is_packed or not fits_exactly(signature, prototype):
        return
    for passed, taken in zip(signature.c_parameters, prototype.parameters, strict=False):
        if passed.part is not Part.VALUE or passed.operand is None or taken.type.kind is not Kind.INTEGER:
            continue
        type_ = signature.operand_types[passed.operand]
        needed = Extension.SIGN if taken.type.is_signed else Extension.ZERO
        given, own = bit_width(type_) or 64, 8 * taken.type.size
        read = max(own, 32) if file.is_from_clang and link.architecture == X86_64 else own
        uses = [argument(call, passed.operand) for call in calls_to(signature.op)]
        is_extended = passed.extension is needed or (passed.extension is not None and own >= min(read, 32))
        if given >= read or is_extended or all(use and _has_zeros_above(use, needed) for use in uses):
            continue
        spelled = argument_spellings(signature.op)[passed.operand :][:1]
        ends = [part_of(each, len(each.text), len(each.text)) for each in spelled if "{" not in each.text]
        yield RULE.at(
            spelled[0] if spelled else name_location(signature.op),
            f"{label(signature)} defines {given} bits of argument {passed.operand} (`{type_}`), but "
            f"{'code from clang' if read > own else 'C'} reads {read} for `{taken.type.declare(taken.name)}`",
            related=[c_location(linked, prototype, taken.position)],
            help="pass an i32" if signature.op.name == UKERNEL else f"mark it {{{needed}}}, or pass an i32",
            fixes=[Fix(f"Add {needed}", (Edit(end, f" {{{needed}}}"),)) for end in ends],
        )


def _has_zeros_above(use: Use, needed: Extension) -> bool:
    """A constant is written to the whole register, and a comparison clears it."""
    op = use.value.producer
    if op is None or not op.traits.is_constant:
        return op is not None and op.name in ("arith.cmpi", "arith.cmpf")
    return needed is Extension.ZERO or (fold(use.value) or 0) >= 0
