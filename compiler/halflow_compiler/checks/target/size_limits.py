"""Workgroup and subgroup sizes that are no sizes, or that the target does not offer."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.sites import export_check
from halflow_compiler.checks.wording import listed
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.executables import Export, written_targets
from halflow_compiler.model.functions import translation_info_of
from halflow_compiler.model.spelling import find_spelled
from halflow_parser.ir.attributes import DialectAttr, as_integer, as_integers
from halflow_parser.ir.tree import Location, Op

INVALID_SIZE = rule(
    "target/invalid-size",
    Severity.ERROR,
    "The `workgroup_size` of a `translation_info` has at most three entries, each at least 1. IREE refuses any other.",
)
SIZE_PAST_LIMIT = rule(
    "target/size-past-limit",
    Severity.WARNING,
    "A workgroup is larger than the `max_workgroup_sizes` or `max_thread_count_per_workgroup` of its GPU target, or "
    "its `subgroup_size` is not among the `subgroup_size_choices`. IREE compiles a hand-written kernel with such "
    "sizes without a message, and the driver refuses it. Use smaller workgroups and more of them, or correct the "
    "target.",
)


@check("func.func")
def invalid_size(function: Op, _: Context) -> Iterator[Diagnostic]:
    info = translation_info_of(function)
    if info and (len(info.workgroup_size) > 3 or min(info.workgroup_size, default=1) < 1):
        message = f"{list(info.workgroup_size)} is not a workgroup size"
        yield INVALID_SIZE.at(_in_info(function, "workgroup_size"), message, help="give x, y and z, each at least 1")


@export_check
def size_past_limit(export: Export) -> Iterator[Diagnostic]:
    sizes, subgroup = export.workgroup_size or (), export.subgroup_size
    for target, written in written_targets(export.op).items() if sizes or subgroup else ():
        limits = target.gpu.get("wgp") if target.gpu else None
        if not isinstance(limits, DialectAttr) or (breach := _breach(limits, sizes, subgroup)) is None:
            continue
        name, limit, message = breach
        yield SIZE_PAST_LIMIT.at(
            _written_size(export, name),
            message,
            related=[
                Related(find_spelled(written, rf"\b{limit}\b", target.attribute) or written, "the target's limit")
            ],
            help="use a size that the target offers, or correct the target",
        )


def _breach(limits: DialectAttr, sizes: Sequence[int], subgroup: int | None) -> tuple[str, str, str] | None:
    """The size, the limit that it breaks, and a message."""
    largest = as_integers(limits.get("max_workgroup_sizes")) or ()
    for axis, size, most in zip("xyz", sizes, largest, strict=False):
        if size > most:
            message = f"the workgroup has {size} invocations in {axis}, but the target allows {most}"
            return "workgroup_size", "max_workgroup_sizes", message
    threads = as_integer(limits.get("max_thread_count_per_workgroup"))
    if threads and math.prod(sizes) > threads:
        message = f"the workgroup has {math.prod(sizes)} invocations, but the target allows {threads}"
        return "workgroup_size", "max_thread_count_per_workgroup", message
    choices = as_integers(limits.get("subgroup_size_choices"))
    if subgroup and choices and subgroup not in choices:
        message = f"the subgroup size is {subgroup}, but the target offers {listed(sorted(set(choices)))}"
        return "subgroup_size", "subgroup_size_choices", message
    return None


def _written_size(export: Export, name: str) -> Location:
    info = translation_info_of(export.function) if export.function else None
    if export.function and info and (info.workgroup_size if name == "workgroup_size" else info.subgroup_size):
        return _in_info(export.function, name)
    return export.op.attribute_location(name)


def _in_info(function: Op, name: str) -> Location:
    written = function.attribute_location("translation_info")
    return find_spelled(written, rf"\b{name}\s*=\s*(\[[^\]]*\]|\d+)") or written
