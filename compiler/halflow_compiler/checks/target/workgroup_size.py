"""The sizes in the `translation_info` of the functions of one dispatch, against each other and their export."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from halflow_compiler.checks.sites import export_check, name_location
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.executables import Export
from halflow_compiler.model.functions import TranslationInfo, surviving_functions, translation_info_of
from halflow_compiler.model.interface import interface_of
from halflow_parser.ir.tree import Location, Op

SIZES_BETWEEN_FUNCTIONS = rule(
    "target/sizes-between-functions",
    Severity.ERROR,
    "Each function of a dispatch has its own `translation_info`, but all that remain after inlining run in one "
    "workgroup. They need the same `workgroup_size`, written with as many entries, and the same `subgroup_size`; a "
    "size that is absent differs from any that is given. IREE fails without naming the other function. Give both the "
    "same sizes, or drop `no_inline`.",
)
SIZE_DIFFERS_FROM_EXPORT = rule(
    "target/size-differs-from-export",
    Severity.WARNING,
    "An export's `workgroup_size` or `subgroup_size` differs from that in the `translation_info` of its function. IREE "
    "takes the function's, padded with 1s, without a message, so a grid computed for the export's size is wrong. Give "
    "both the same size, or leave it off the export.",
)
_ABSENT = TranslationInfo(None, (), None)


@export_check
def sizes_between_functions(export: Export) -> Iterator[Diagnostic]:
    entry = export.function
    if entry is None or (own := _info(entry)) is None:
        return
    for function, call in surviving_functions(interface_of(export).functions).items():
        info = _info(function)
        if info is None or (info.workgroup_size, info.subgroup_size) == (own.workgroup_size, own.subgroup_size):
            continue
        is_workgroup = info.workgroup_size != own.workgroup_size
        yield SIZES_BETWEEN_FUNCTIONS.at(
            _info_location(function),
            f"@{function.symbol} has {_size(info, is_workgroup)}, "
            f"but runs in the workgroup of @{entry.symbol}, which has {_size(own, is_workgroup)}",
            related=[Related(_info_location(entry), "the entry function"), Related(call.location, "not inlined here")],
            help="give both the same sizes in their translation_info, or drop `no_inline`",
        )


@export_check
def size_differs_from_export(export: Export) -> Iterator[Diagnostic]:
    function = export.function
    if not export.path or function is None or (info := translation_info_of(function)) is None:
        return
    written, subgroup = export.op.integers("workgroup_size"), export.op.integer("subgroup_size")
    if written and info.workgroup_size and _padded(written) != _padded(info.workgroup_size):
        name, declared, replacement = "workgroup_size", str(written), str(list(info.workgroup_size))
    elif subgroup and info.subgroup_size and subgroup != info.subgroup_size:
        name, declared, replacement = "subgroup_size", str(subgroup), str(info.subgroup_size)
    elif written and not info.workgroup_size and _padded(written) != (1, 1, 1) and "no_pipeline" in str(info.pipeline):
        name, declared, replacement = "workgroup_size", str(written), "none, which is [1, 1, 1]"
    else:
        return
    yield SIZE_DIFFERS_FROM_EXPORT.at(
        export.op.attribute_location(name),
        f"{export.label} declares {name} = {declared}, but IREE takes that of its function: {replacement}",
        related=[Related(_info_location(function), "the function's translation_info")],
        help="give both the same size, or leave it off the export",
    )


def _info(function: Op) -> TranslationInfo | None:
    """None if it cannot be read."""
    if not function.understood:
        return None
    return translation_info_of(function) if "translation_info" in function.attributes else _ABSENT


def _info_location(function: Op) -> Location:
    has_info = "translation_info" in function.attributes
    return function.attribute_location("translation_info") if has_info else name_location(function)


def _size(info: TranslationInfo, is_workgroup: bool) -> str:
    name, size = (
        ("workgroup_size", list(info.workgroup_size)) if is_workgroup else ("subgroup_size", info.subgroup_size)
    )
    return f"{name} = {size}" if size else f"no {name}"


def _padded(sizes: Sequence[int]) -> tuple[int, ...]:
    return (*sizes, 1, 1)[:3]
