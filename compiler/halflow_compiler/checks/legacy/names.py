"""Ops, types and keys that IREE has renamed."""

import re
from collections.abc import Iterator

from halflow_compiler.checks.legacy.rewriting import old_spellings, rewrite, upgrade
from halflow_compiler.checks.registry import UNUSUAL_OP, Context, check
from halflow_compiler.checks.syntax.unknown_names import REMOVED_NAME
from halflow_compiler.diagnostics import Diagnostic, Edit, Severity, rule
from halflow_compiler.model.spelling import code_of, part_of
from halflow_parser.ir.tree import ALIAS, Op
from halflow_parser.ir.types import MemRefType, TensorType, element_of, surely_differ
from halflow_parser.ops.vocabulary import iree_release

RENAMED = rule(
    "legacy/renamed",
    Severity.INFORMATION,
    "In April 2025 `flow.dispatch.tensor`, its `load` and `store`, `workload.ordinal` and `workgroup_count_from_*` "
    "moved to `iree_tensor_ext`. In August 2025 the key `iree.gpu.target` became `iree_codegen.target_info`.",
)
STRIDED_DIMS = rule(
    "legacy/strided-outer-dims",
    Severity.INFORMATION,
    "In July 2025 a microkernel's `strided_outer_dims(N)` became `strided_dims`, with one list of dimensions for each "
    "shaped operand.",
)

_DISPATCH_TENSOR = "!iree_tensor_ext.dispatch.tensor"
_TARGET_INFO = "iree_codegen.target_info"
_OLD_TARGET_KEY = re.compile(r"\biree\.gpu\.target\b(?=\"?\s*=)")


@check(UNUSUAL_OP)
def renamed(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if not op.notes:
        return
    for kind, name in (("op-name", op.name), ("dispatch-tensor-type", _DISPATCH_TENSOR)):
        for old in old_spellings(op, kind):
            yield RENAMED.at(old, f"{old.text} is now {name}", fixes=upgrade(Edit(old, name)))
    for operands in old_spellings(op, "count-operands"):
        edit = Edit(operands, f"({operands.text.lstrip(' ')})")
        yield RENAMED.at(op.location, f"{op.name} now takes its operands in parentheses", fixes=upgrade(edit))


@check(ALIAS, "hal.*", "builtin.module", "func.func", "util.global")
def renamed_target_key(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for name in op.attribute_spans if op.document.source.offsets_of("iree.gpu.target") else ():
        location = op.attribute_location(name)
        if location.end - location.start < 100_000:
            for match in _OLD_TARGET_KEY.finditer(code_of(location)):
                key = part_of(location, *match.span())
                yield RENAMED.at(key, f"{match[0]} is now {_TARGET_INFO}", fixes=upgrade(Edit(key, _TARGET_INFO)))


@check("iree_linalg_ext.sort")
def sort_in_place(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if not op.groups["inputs"] and not op.is_generic:
        advice = "give the values in `ins(...)` too, before `outs`"
        yield REMOVED_NAME.at(op.location, f"IREE {iree_release()} no longer sorts `outs` alone", help=advice)


@check("linalg.fill")
def converting_fill(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if len(op.uses) == 2 and surely_differ(value := op.uses[0].type, element := element_of(op.uses[1].type)):
        message = f"IREE {iree_release()} no longer converts the {value} of a linalg.fill to {element}"
        yield REMOVED_NAME.at(op.uses[0].location, message, help="convert it first")


@check("iree_codegen.ukernel.generic")
def strided_outer_dims(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for keyword in old_spellings(op, "strided-outer-dims"):
        outer = op.integer("strided_outer_dims")
        ranks = [value.type.rank for value in op.operands() if isinstance(value.type, MemRefType | TensorType)]
        lists = [list(range(min(outer or 0, rank))) for rank in ranks]
        edits = Edit(keyword, "strided_dims"), rewrite(op.attribute_location("strided_outer_dims"), str(lists))
        fixes = upgrade(*edits) if outer is not None else []
        yield STRIDED_DIMS.at(keyword, "strided_outer_dims is now strided_dims", fixes=fixes)
