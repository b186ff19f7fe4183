"""How a kernel uses atomics."""

from __future__ import annotations

from halflow_parser.ir.tree import Op, Value

_UPDATES = ("memref.atomic_rmw", "memref.generic_atomic_rmw", "llvm.atomicrmw", "llvm.cmpxchg")
_COMPARISONS = ("arith.cmpi", "llvm.icmp")
_CONVERSIONS = ("arith.index_cast", "arith.index_castui", "llvm.extractvalue")


def is_atomic_access(op: Op) -> bool:
    """A loop around a compare-and-swap starts with a plain load, which counts as a part of it."""
    if op.name in _UPDATES or op.string("ordering") not in (None, "not_atomic"):
        return True
    return op.name == "llvm.load" and any(use.op.name == "llvm.cmpxchg" for use in op.operand("addr").uses)


def hands_over(op: Op) -> bool:
    """Whether it may take a lock or the last ticket: an atomic access whose result is tested for a certain value."""
    return is_atomic_access(op) and any(map(_is_tested, op.results))


def _is_tested(value: Value) -> bool:
    return any(
        (user.name in _COMPARISONS and user.string("predicate") in ("eq", "ne"))
        or (user.name in _CONVERSIONS and _is_tested(user.result))
        for user in (use.op for use in value.uses)
    )
