"""Writes how an integer is computed, as a formula."""

from __future__ import annotations

from halflow_compiler.model.folding import fold
from halflow_parser.ir.affine import AffineMap
from halflow_parser.ir.tree import Value

_INFIX = {
    "arith.addi": "+",
    "arith.subi": "-",
    "arith.muli": "*",
    "arith.shli": "<<",
    **dict.fromkeys(("arith.shrsi", "arith.shrui"), ">>"),
    **dict.fromkeys(("arith.divsi", "arith.divui"), "/"),
    **dict.fromkeys(("arith.ceildivsi", "arith.ceildivui"), "ceildiv"),
    **dict.fromkeys(("arith.remsi", "arith.remui"), "mod"),
    "arith.floordivsi": "floordiv",
}
_EXTREMA = {
    **dict.fromkeys(("arith.minsi", "arith.minui", "affine.min"), "min"),
    **dict.fromkeys(("arith.maxsi", "arith.maxui", "affine.max"), "max"),
}
_CASTS = ("arith.index_cast", "arith.index_castui")
_DEEPEST = 5


def formula(value: Value) -> str:
    """`%n ceildiv 8`. What cannot be spelled out stays a name."""
    return _spell(value, 0)[0]


# Each part comes with whether it is a sum or product, which needs parentheses inside another.
_Part = tuple[str, bool]


def _spell(value: Value, depth: int) -> _Part:
    if (number := fold(value)) is not None:
        return str(number), False
    op = value.producer
    if op is None or not op.understood or depth > _DEEPEST:
        return value.name or "?", False
    parts = [_spell(operand, depth + 1) for operand in op.operands()[:8]]
    map_ = op.attributes.get("map")
    if isinstance(map_, AffineMap) and map_.dims + map_.symbols == len(parts):
        parts = [_spelled(part) for part in map_.apply(parts, _join)]
    if op.name in _INFIX and len(parts) == 2:
        return _join(_INFIX[op.name], *parts)
    if op.name in _EXTREMA:
        return f"{_EXTREMA[op.name]}({', '.join(text for text, _ in parts)})", False
    return parts[0] if op.name in ("affine.apply", *_CASTS) and len(parts) == 1 else (value.name, False)


def _spelled(part: _Part | int) -> _Part:
    return (str(part), False) if isinstance(part, int) else part


def _join(operator: str, left: _Part | int, right: _Part | int) -> _Part:
    first, second = (f"({text})" if is_compound else text for text, is_compound in map(_spelled, (left, right)))
    return f"{first} {operator} {second}", True
