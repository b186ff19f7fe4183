"""The C prototype that a declaration lowers to, beside the one that its objects hold."""

from __future__ import annotations

from halflow_compiler.abi.calls import UKERNEL, is_external
from halflow_compiler.abi.comparing import compare
from halflow_compiler.abi.library import Definition, definition_of
from halflow_compiler.abi.printing import declaration_text, external_signatures
from halflow_compiler.abi.signature import CSignature, Linkage
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation.markdown import code, code_block, paragraphs
from halflow_parser.ir.tree import Op


def describe_external(file: OpenFile, op: Op) -> str | None:
    """None unless the op is a declaration of a C function, or a ukernel."""
    if not (signatures := external_signatures(op) if is_external(op) or op.name == UKERNEL else []):
        return None
    definition = definition_of(op, file.path, file.settings)
    signature = definition.signature if definition else signatures[0]
    how = f"{code(signature.linkage)}, {code(signature.convention)}"
    if not signature.is_complete:
        return f"**It has no C prototype** ({how}): {', '.join(map(code, signature.bad_types))} cannot be passed."
    return paragraphs(
        f"**Lowers to** ({how})", code_block(declaration_text(signature), "c"), _found(signature, definition)
    )


def _found(signature: CSignature, definition: Definition | None) -> str:
    if signature.linkage is Linkage.RUNTIME:
        return f"An executable plugin must provide {code(signature.symbol)}. Linked objects are not searched."
    if definition is None:
        return f"**Not found**: no object that can be read defines {code(signature.symbol)}."
    prototype = definition.prototype
    if prototype is None:
        return f"**Found** in {code(definition.linked.name)}, which has no debug information to compare."
    place = (
        f"{prototype.position.path.name}:{prototype.position.line}" if prototype.position else definition.linked.name
    )
    verdict = "it **differs**" if compare(signature, prototype) else "it matches"
    return paragraphs(f"**Found** at {code(place)}, and {verdict}", code_block(_wrapped(f"{prototype};"), "c"))


def _wrapped(prototype: str) -> str:
    """Breaks lines only between parameters."""
    lines = [""]
    for piece in prototype.replace(", ", ",\n").split("\n"):
        if lines[-1] and len(lines[-1]) + len(piece) > 80:
            lines.append("   ")
        lines[-1] += f" {piece}" if lines[-1] else piece
    return "\n".join(lines)
