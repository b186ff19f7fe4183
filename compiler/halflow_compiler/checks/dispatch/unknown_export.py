"""A dispatch whose `@executable::@variant::@export` leads to no export."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.sites import may_hide_a_name, name_location
from halflow_compiler.checks.wording import listed, nearest_name
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Related, Rule, Severity, rule
from halflow_compiler.model.dispatches import DISPATCHES, references_of
from halflow_compiler.model.executables import EXECUTABLES, EXPORTS, VARIANT, Executable, Export, Kind, executable_of
from halflow_compiler.model.spelling import reference_spelling
from halflow_parser.ir.attributes import SymbolRef
from halflow_parser.ir.symbols import nearest_table, resolve_prefix, symbols_of
from halflow_parser.ir.tree import Op

_SILENCE = "No verifier of IREE notices, and `iree-compile` crashes."
UNKNOWN_EXECUTABLE = rule(
    "dispatch/unknown-executable",
    Severity.ERROR,
    f"A dispatch names an executable that its module does not define. {_SILENCE} Correct the name.",
)
UNKNOWN_VARIANT = rule(
    "dispatch/unknown-variant",
    Severity.ERROR,
    "An export of a `hal.executable` is named `@executable::@variant::@export`; the other kinds of executable have no "
    f"variants. This dispatch names a variant that does not exist, or leaves it out. {_SILENCE} Correct the path.",
)
UNKNOWN_EXPORT = rule(
    "dispatch/unknown-export",
    Severity.ERROR,
    "A dispatch names an export that the executable or variant does not have. A function alone is not enough: it needs "
    f"an export op, and an export renamed with `as` goes by its new name. {_SILENCE} Correct the name.",
)


@check(*DISPATCHES)
def unknown_export(op: Op, _: Context) -> Iterator[Diagnostic]:
    for reference in references_of(op):
        found = resolve_prefix(op, reference.path)
        if len(found) == len(reference.path) and found[-1].name in EXPORTS:
            continue
        table = found[-1] if found else nearest_table(op)
        if not all(step.understood for step in found) or may_hide_a_name(table):
            continue
        if found and found[0].name in EXECUTABLES:
            yield _within(op, reference, executable_of(found[0]), found)
        elif not op.document.is_dump and not (found and found[0].name == "builtin.module"):
            yield _no_executable(op, reference, found)


def _no_executable(op: Op, reference: SymbolRef, found: list[Op]) -> Diagnostic:
    name, *rest = reference.path
    names = [symbol for symbol, member in symbols_of(nearest_table(op)).items() if member.name in EXECUTABLES]
    message = f"@{name} is a {found[0].name}, not an executable" if found else f"there is no executable @{name}"
    nearest = nearest_name(name, names) or (names[0] if len(names) == 1 else None)
    guess = (nearest, *rest) if nearest else None
    if guess and (len(steps := resolve_prefix(op, guess)) < len(guess) or steps[-1].name not in EXPORTS):
        guess = None
    advice = f"the module has {listed(f'@{name}' for name in names)}" if names else "define it in this module"
    return _report(UNKNOWN_EXECUTABLE, op, reference, message, guess, advice, [])


def _within(op: Op, reference: SymbolRef, executable: Executable, found: list[Op]) -> Diagnostic:
    path, name = reference.path, f"@{executable.name}"
    variant = next((variant for variant in executable.variants if variant.op in found), None)
    exports = variant.exports if variant else executable.exports
    if variant is None and len(path) > 1:
        kind = UNKNOWN_VARIANT
        is_left_out = len(path) == 2 and any(export.name == path[1] for export in exports)
        message = (
            f"{name} is a {Kind.HAL}, so its variant must be named"
            if is_left_out
            else f"{name} has no variant @{path[1]}"
        )
    elif executable.kind is not Kind.HAL and len(path) > 2:
        kind, message = UNKNOWN_VARIANT, f"{name} is a {executable.kind}, which has no variants"
    elif path[len(found) :] and found[-1].name in (*EXECUTABLES, VARIANT):
        kind, message = UNKNOWN_EXPORT, f"{SymbolRef(path[: len(found)])} has no export @{path[len(found)]}"
    else:
        kind, message = UNKNOWN_EXPORT, f"{reference} is not an export"
    guess = _nearest_export(reference, exports)
    advice = (
        f"it exports {listed(SymbolRef(export.path) for export in exports)}" if exports else "add an export op to it"
    )
    holder = variant.op if variant else executable.op
    return _report(kind, op, reference, message, guess, advice, [Related(name_location(holder), "defined here")])


def _nearest_export(reference: SymbolRef, exports: Sequence[Export]) -> tuple[str, ...] | None:
    name = reference.path[-1]
    # An export that lacks its function is more likely misnamed itself.
    sound = [export for export in exports if export.function or not (export.variant and export.variant.module)]
    nearest = nearest_name(name, {export.name for export in sound})
    candidates = [
        export for export in sound if name == export.function_name or nearest == export.name or len(exports) == 1
    ]
    paths = {str(SymbolRef(export.path)): export.path for export in candidates}
    return paths.get(nearest_name(str(reference), paths) or next(iter(paths), ""))


def _report(
    kind: Rule,
    op: Op,
    reference: SymbolRef,
    message: str,
    guess: tuple[str, ...] | None,
    advice: str,
    related: list[Related],
) -> Diagnostic:
    written = reference_spelling(op, reference)
    where = written or op.location
    if guess is None:
        return kind.at(where, message, related=related, help=advice)
    text = str(SymbolRef(guess))
    fixes = [Fix(f"Change to {text}", (Edit(where, text),))] if written else []
    return kind.at(where, message, related=related, help=f"did you mean {text}?", fixes=fixes)
