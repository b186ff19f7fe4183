from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.dispatches import type_of
from halflow_compiler.model.functions import signature_of
from halflow_parser.ir.attributes import SymbolRef
from halflow_parser.ir.symbols import resolve
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import surely_differ

RULE = rule(
    "abi/call-signature",
    Severity.ERROR,
    "A `func.call`, `util.call` or `flow.call` must pass and receive exactly the types that its callee declares. "
    "MLIR converts nothing at a call, not even a memref's layout. Change the call or the declaration, or "
    "cast the value first.",
)


@check("func.call", "util.call", "flow.call")
def call_signature(call: Op, _context: Context) -> Iterator[Diagnostic]:
    reference = call.attributes.get("callee")
    callee = resolve(call, reference.path) if isinstance(reference, SymbolRef) else None
    declared = signature_of(callee) if callee and callee.understood else None
    if callee is None or declared is None:
        return
    name, uses = f"@{callee.symbol}", call.groups.get("operands") or call.groups.get("arguments", [])
    related = [Related(callee.attribute_location("sym_name"), f"{name} is declared as `{declared}`")]
    if len(uses) != len(declared.inputs):
        message = f"{name} takes {count(len(declared.inputs), 'argument')}, but this call passes {len(uses)}"
        wanted = f"pass ({', '.join(map(str, declared.inputs))}), or change the declaration"
        yield RULE.at(call.attribute_location("callee"), message, related=related, help=wanted)
        return
    for position, (use, expected) in enumerate(zip(uses, declared.inputs, strict=True)):
        if surely_differ(type_of(use), expected):
            message = f"argument {position} of {name} is `{expected}`, but this call passes `{type_of(use)}`"
            yield RULE.at(use.location, message, related=related, help=f"cast {use.name}, or change the declaration")
            return
    if len(call.results) != len(declared.results):
        message = f"{name} returns {count(len(declared.results), 'result')}, but this call expects {len(call.results)}"
        yield RULE.at(call.attribute_location("callee"), message, related=related)
        return
    for position, (result, expected) in enumerate(zip(call.results, declared.results, strict=True)):
        if surely_differ(result.type, expected):
            message = f"result {position} of {name} is `{expected}`, but this call expects `{result.type}`"
            yield RULE.at(call.attribute_location("callee"), message, related=related)
            return
