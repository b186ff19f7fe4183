from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from halflow_compiler.abi.binary import Symbol
from halflow_compiler.abi.calls import UKERNEL, calls_to
from halflow_compiler.abi.library import Link, LinkedObject
from halflow_compiler.abi.linker import is_unresolved, unmatched_object
from halflow_compiler.abi.naming import c_identifier
from halflow_compiler.abi.objects import declared_objects, link_unit_of
from halflow_compiler.abi.printing import external_signatures
from halflow_compiler.abi.signature import C_INTERFACE_PREFIX, Convention, CSignature, import_attribute
from halflow_compiler.checks.abi.c.boundary import check_linked
from halflow_compiler.checks.abi.c.externals import adding, c_location, file_label, label, removing
from halflow_compiler.checks.sites import name_location
from halflow_compiler.checks.wording import listed, nearest_name
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Related, Severity, rule
from halflow_parser.ir.attributes import as_string

RULE = rule(
    "abi/symbol-missing",
    Severity.ERROR,
    "A called `hal.import.static` or `hal.import.bitcode` function is in none of the linked objects, so IREE's "
    'linker stops with "undefined symbol". A `static` function does not count, C++ needs `extern "C"`, '
    "`llvm.emit_c_interface` asks for `_mlir_ciface_NAME`, and `hal.import.name` renames only runtime imports.",
)


class _Explanation(Struct, frozen=True):
    instead: str  # completes "..., but kernel.o "
    help: str
    fixes: list[Fix] = []


@check_linked
def symbol_missing(signature: CSignature, link: Link) -> Iterator[Diagnostic]:
    if not is_unresolved(signature, link) or unmatched_object(signature.op, link):
        return
    location, needs = name_location(signature.op), f"{label(signature)} needs the symbol `{signature.symbol}`"
    if not link.objects:
        yield _without_objects(signature, f"{needs}, but this executable links no object")
        return
    if hidden := _hidden_definition(signature, link, needs):
        yield hidden
        return
    symbols = {
        name: (linked, symbol)
        for linked in reversed(link.objects)
        for file in (linked.binary.files if linked.binary else ())
        for name, symbol in file.symbols.items()
    }
    if (near := _nearest_symbol(signature, {name: symbol for name, (_, symbol) in symbols.items()})) is not None:
        linked, why = symbols[near.name][0], _explain(signature, near)
        related = [c_location(linked, linked.prototype(near.name))]
        message = f"{needs}, but {file_label(linked)} {why.instead}"
        yield RULE.at(location, message, related=related, help=why.help, fixes=why.fixes)
        return
    yield RULE.at(
        location,
        f"{needs}, which is not in {listed([file_label(linked) for linked in link.objects])}",
        related=map(_contents, link.objects),
        help="define it in C (`halflow header --stubs` writes an empty one), or link the object that has it",
    )


@check_linked
def symbol_is_data(signature: CSignature, link: Link) -> Iterator[Diagnostic]:
    linked = link.definer(signature.symbol) if calls_to(signature.op) and not signature.is_packed else None
    if linked and not link.defines_function(signature.symbol):
        message = f"{label(signature)} is called, but `{signature.symbol}` in {file_label(linked)} is a variable"
        yield RULE.at(name_location(signature.op), message, related=[_contents(linked)], help="define a function")


def _hidden_definition(signature: CSignature, link: Link, needs: str) -> Diagnostic | None:
    """An optimising compiler drops a `static` or `inline` function that nothing calls, so only the source shows it."""
    for linked in link.objects:
        if (written := linked.whereabouts.written_function(signature.symbol)) and written.hiding_word:
            kind = "a static" if written.word == "static" else "an inline"
            return RULE.at(
                name_location(signature.op),
                f"{needs}, but {written.position.path.name} has it only as {kind} function",
                related=[Related(written.hiding_word, f"`{written.word}` keeps it from the linker")],
                help=f"remove `{written.word}` from its definition",
            )
        if linked.binary and linked.binary.definer("__gnu_lto_slim"):
            message = f"{needs}, but {linked.name} holds only gcc's intermediate code, which IREE's linker cannot read"
            return RULE.at(name_location(signature.op), message, help="compile it without -flto")
    return None


def _without_objects(signature: CSignature, message: str) -> Diagnostic:
    unit = link_unit_of(signature.op)
    ignored = next((found for found in (declared_objects(unit) if unit else ()) if found.is_ignored), None)
    if ignored is None:
        advice = 'list the object that defines it, as in `#hal.executable.object<{path = "kernel.o"}>`'
        return RULE.at(name_location(signature.op), message, help=advice)
    form = "a plain list, `[...]`" if ignored.key else "`#hal.executable.objects<{TARGET = [...]}>`"
    related = [Related(ignored.location, "IREE ignores this object")]
    return RULE.at(name_location(signature.op), message, related=related, help=f"on {ignored.op.name}, write {form}")


def _contents(linked: LinkedObject) -> Related:
    files = linked.binary.files if linked.binary else ()
    names = [f"`{s.name}`" for file in files for s in file.symbols.values() if s.is_exported and s.is_function]
    return Related(linked.reference.location, f"{file_label(linked)} defines {listed(names) or 'no function'}")


def _nearest_symbol(signature: CSignature, symbols: dict[str, Symbol]) -> Symbol | None:
    mangled = re.compile(rf"_Z.*{len(signature.symbol)}{re.escape(signature.symbol)}.*")
    renamed = as_string(import_attribute(signature.op, "hal.import.name"))
    certain = [signature.symbol, signature.name, C_INTERFACE_PREFIX + signature.name, renamed]
    certain += [name for name in symbols if mangled.fullmatch(name)]
    certain += [name for name in symbols if name.startswith(f"{signature.symbol}.")]  # gcc's clones of a static one
    # A function that has a declaration of its own is not what this one means.
    unit = link_unit_of(signature.op)
    taken = {each.symbol for each in external_signatures(unit)} if unit else set()
    functions = [name for name, each in symbols.items() if each.is_exported and each.is_function and name not in taken]
    name = next((name for name in certain if name in symbols), None) or nearest_name(signature.symbol, functions)
    return symbols[name] if name else None


def _explain(signature: CSignature, near: Symbol) -> _Explanation:
    op, name = signature.op, near.name
    if name.partition(".")[0] == signature.symbol or name == signature.symbol:
        return _Explanation("has it only as a static function", "remove `static` from its definition")
    if name.startswith("_Z"):
        return _Explanation(f"has it only under the C++ name `{name}`", 'declare it `extern "C"`')
    if name == signature.name:
        advice = (
            "llvm.emit_c_interface asks for that name, and passes pointers to descriptors; remove it, or rename in C"
        )
        return _Explanation(f"defines only `{name}`", advice, removing(op, Convention.C_INTERFACE))
    if name == C_INTERFACE_PREFIX + signature.name and signature.convention is Convention.EXPANDED:
        advice = "add llvm.emit_c_interface, which calls that"
        return _Explanation(f"defines only `{name}`", advice, adding(op, Convention.C_INTERFACE))
    spelled = name.removeprefix(C_INTERFACE_PREFIX) if signature.convention is Convention.C_INTERFACE else name
    is_renamed = name == as_string(import_attribute(op, "hal.import.name"))
    advice = f"hal.import.name is ignored under {signature.linkage}; " if is_renamed else ""
    return _Explanation(f"defines `{name}`", f"{advice}did you mean `{spelled}`?", _renaming(signature, spelled))


def _renaming(signature: CSignature, name: str) -> list[Fix]:
    op = signature.op
    places = [name_location(op), *(call.attribute_location("callee") for call in calls_to(op) if op.name != UKERNEL)]
    if c_identifier(name) != name or any(place.text.strip('@"') != signature.name for place in places):
        return []
    edits = tuple(Edit(place, place.text.replace(signature.name, name)) for place in places)
    return [Fix(f"Rename to {name}", edits)]
