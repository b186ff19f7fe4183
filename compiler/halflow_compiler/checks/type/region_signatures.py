"""The arguments that a region's label declares and the values that it yields, where its op has no trait for them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.type.operands import RULE
from halflow_compiler.checks.type.terminators import compare_handed_on
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.tree import Op, Region
from halflow_parser.ir.types import I1, INDEX, UNKNOWN, DialectType, ShapedType, Type, element_of, surely_differ


class _Signature(NamedTuple):
    takes: Sequence[Type] | None
    what: str = ""  # those, in words
    gives: Sequence[Type] | None = None
    region: int = 0


def _types(op: Op, *groups: str) -> list[Type]:
    return [use.type for group in groups for use in op.groups.get(group, ())]


def _indices(type_: Type, *others: Type) -> list[Type] | None:
    return [*[INDEX] * type_.rank, *others] if isinstance(type_, ShapedType) else None


def _elements(op: Op, *groups: str) -> list[Type]:
    return [element_of(type_) for type_ in _types(op, *groups)]


def _generated(op: Op) -> _Signature:
    return _Signature(_indices(op.result.type), f"one index for each dimension of {op.result.type}")


def _comparison(op: Op) -> _Signature:
    return _Signature(_elements(op, "inputs", "input_value")[:1] * 2, "the two elements that it compares", [I1])


def _mapped(op: Op, walked_group: str, addressed_group: str, last: Type) -> _Signature:
    walked, addressed = _types(op, walked_group, addressed_group)
    return _Signature(_indices(walked), f"one index for each dimension of {walked}", _indices(addressed, last))


_SIGNATURES: dict[str, Callable[[Op], _Signature]] = {
    "tensor.pad": _generated,
    "tensor.generate": _generated,
    "scf.while": lambda op: _Signature([it.type for it in op.results], "what scf.condition hands on", region=1),
    "iree_codegen.dispatch_config": lambda _: _Signature(None, gives=[INDEX] * 3),
    "iree_codegen.smt.constraints": lambda op: _Signature([DialectType("!smt.int")] * len(op.uses), "each of `dims`"),
    "iree_gpu.barrier_region": lambda op: _Signature(_types(op, "inputs"), "each of `ins`"),
    "iree_gpu.subgroup_scan": lambda op: _Signature(_types(op, "value") * 2, "the two values that it combines"),
    "iree_vector_ext.arg_compare": _comparison,
    **{f"iree_linalg_ext.{name}": _comparison for name in ("arg_compare", "topk", "topk_v2")},
    "iree_linalg_ext.sort": lambda op: _Signature(
        [element for element in _elements(op, "outputs") for _ in range(2)], "two elements of each output", [I1]
    ),
    "iree_linalg_ext.scatter": lambda op: _Signature(
        _elements(op, "inputs")[:1] + _elements(op, "outputs"), "an update and an element", _elements(op, "outputs")
    ),
    "iree_linalg_ext.custom_op": lambda op: _Signature(
        [UNKNOWN] * len(op.uses), "a tile of each operand", [UNKNOWN] * len(op.groups["outputs"])
    ),
    "iree_linalg_ext.map_load": lambda op: _mapped(op, "output", "input", _elements(op, "input")[0]),
    "iree_linalg_ext.map_store": lambda op: _mapped(op, "input", "output", I1),
}


@check(*_SIGNATURES)
def region_signature(op: Op, _context: Context) -> Iterator[Diagnostic]:
    signature = _SIGNATURES[op.name](op)
    if op.notes or len(op.regions) <= signature.region:
        return
    region = op.regions[signature.region]
    if signature.takes is not None:
        yield from wrong_arguments(region, signature.takes, signature.what)
    if signature.gives is not None:
        yield from wrong_yield(region, signature.gives)


def wrong_arguments(region: Region, wanted: Sequence[Type], what: str) -> Iterator[Diagnostic]:
    arguments, op = region.entry.arguments, region.op
    if len(arguments) != len(wanted):
        message = f"this region of {op.name} takes {what}: {count(len(wanted), 'argument')}, not {len(arguments)}"
        yield RULE.at(op.location, message)
        return
    for argument, type_ in zip(arguments, wanted, strict=True):
        if surely_differ(argument.type, type_):
            yield RULE.at(argument.location, f"{argument.name} must be {type_}, since the region takes {what}")


def wrong_yield(region: Region, wanted: Sequence[Type]) -> Iterator[Diagnostic]:
    last, op = region.blocks[-1].last_op, region.op
    if last is not None and last.understood and last.traits.is_terminator and not last.successors:
        yield from compare_handed_on(last, last.uses, wanted, f"this region of {op.name} gives", op.location)
