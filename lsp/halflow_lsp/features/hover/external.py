"""Both ends of a call to C: the verdict, the C prototype, and what MLIR passes."""

from __future__ import annotations

from collections.abc import Callable

from halflow_compiler.abi.calls import UKERNEL, is_external
from halflow_compiler.abi.comparing import Mismatch, compare, fits_when_demoted
from halflow_compiler.abi.library import Definition, definition_of, links_of
from halflow_compiler.abi.printing import declaration_text, external_signatures, remarks
from halflow_compiler.abi.signature import CSignature, Linkage
from halflow_compiler.checks.abi.c.prototype import mismatch_message
from halflow_compiler.diagnostics import Severity
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation.markdown import code, code_block, escape, paragraphs
from halflow_parser.ir.tree import Location, Op

_WIDTH = 72  # of a hover, in VS Code's default size


def describe_external(file: OpenFile, op: Op) -> str | None:
    """None unless the op is a declaration of a C function, or a ukernel."""
    if not (signatures := external_signatures(op) if is_external(op) or op.name == UKERNEL else []):
        return None
    definition = definition_of(op, file.path, file.settings)
    signature = definition.signature if definition else signatures[0]
    how = f"{code(signature.linkage)}, {code(signature.convention)}"
    if not signature.is_complete:
        return f"**It has no C prototype** ({how}): {', '.join(map(code, signature.bad_types))} cannot be passed."
    lowered = code_block(declaration_text(signature, _WIDTH), "c")
    notes = "\n".join(f"- {escape(remark)}" for remark in remarks(signature))
    if definition is None or definition.prototype is None or signature.is_packed:
        return paragraphs(_without_prototype(file, signature, definition), lowered, f"Passed as {how}.", notes)
    prototype, position = definition.prototype, definition.prototype.position
    place = code(f"{position.path.name}:{position.line}" if position else definition.linked.name)
    found, mismatches = code_block(_wrapped(f"{prototype};"), "c"), compare(signature, prototype)
    if doubt := doubt_about(file, lambda location: location.op is signature.op):
        verdict = f"**The types match** the C function at {place}, **but** {doubt}"
    else:
        verdict = f"**Matches** the C function at {place}"
    if not mismatches:
        return paragraphs(verdict, found, f"Passed as {how}.", notes)
    why = mismatch_message(signature, prototype, mismatches[0])
    why = "it fits only once IREE has demoted f64 to f32" if fits_when_demoted(signature, prototype) else why
    return paragraphs(
        f"**{_verdict(mismatches)}** the C function at {place}: {with_code(why)}",
        found,
        f"IREE calls it as ({how}):",
        lowered,
        notes,
    )


def _verdict(mismatches: list[Mismatch]) -> str:
    severities = {mismatch.severity for mismatch in mismatches}
    return "Differs from" if Severity.ERROR in severities else "May differ from"


def doubt_about(file: OpenFile, concerns: Callable[[Location], bool]) -> str | None:
    """What another check has against two ends that fit each other."""
    reports = (each for each in file.diagnostics or () if each.severity in (Severity.ERROR, Severity.WARNING))
    found = (each for each in reports if each.code.startswith("abi/") and concerns(each.location))
    return next((with_code(each.message) for each in found), None)


def _without_prototype(file: OpenFile, signature: CSignature, definition: Definition | None) -> str:
    symbol = code(signature.symbol)
    if signature.linkage is Linkage.RUNTIME:
        return f"**Not compared**: an executable plugin must provide {symbol}, as"
    if definition is not None:
        return (
            f"**Not compared**: {code(definition.linked.name)} defines {symbol} without debug information. It must be"
        )
    objects = (linked for link in links_of(signature.op, file.path, file.settings) for linked in link.objects)
    if failure := next((linked.built.failure for linked in objects if linked.built and linked.built.failure), None):
        return f"**Not compared**: {escape(failure)}. It must define"
    return f"**Not found**: no object that can be read defines {symbol}. It must be"


def with_code(message: str) -> str:
    """A diagnostic's message is plain text, with code between backticks."""
    return "".join(
        code(part) if position % 2 else f" {escape(part)} " for position, part in enumerate(message.split("`"))
    ).strip()


def _wrapped(prototype: str) -> str:
    """Breaks lines only between parameters."""
    lines = [""]
    for piece in prototype.replace(", ", ",\n").split("\n"):
        if lines[-1] and len(lines[-1]) + len(piece) >= _WIDTH:
            lines.append("   ")
        lines[-1] += f" {piece}" if lines[-1] else piece
    return "\n".join(lines)
