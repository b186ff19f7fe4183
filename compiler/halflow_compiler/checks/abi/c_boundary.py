"""Runs the checks in `c/` on the ops that involve C. Loading them is a sixth of the time of a cold check."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from halflow_compiler.checks.registry import Check, Context, check, load_folder, run_each
from halflow_compiler.diagnostics import Diagnostic
from halflow_compiler.model.executables import EXECUTABLES, INLINE_DISPATCHES, VARIANT
from halflow_compiler.model.functions import FUNCTIONS, body_of
from halflow_parser.ir.tree import Op

_C_CHECKS: dict[str, list[Check]] = {}


def c_check(*names: str) -> Callable[[Check], Check]:
    """Like `check`, for declarations, microkernels, and executables that name objects."""

    def register(function: Check) -> Check:
        for name in names:
            _C_CHECKS.setdefault(name, []).append(function)
        return function

    return register


@check(*FUNCTIONS)
def declaration(op: Op, context: Context) -> Iterable[Diagnostic]:
    return _run(op, context) if body_of(op) is None else ()


@check(*EXECUTABLES, VARIANT, *INLINE_DISPATCHES)
def objects(op: Op, context: Context) -> Iterable[Diagnostic]:
    names_objects = any(name.endswith("objects") for inner in op.walk() for name in inner.attributes)
    return _run(op, context) if names_objects else ()


@check("iree_codegen.ukernel.generic")
def _run(op: Op, context: Context) -> Iterable[Diagnostic]:
    load_folder("abi/c")
    return run_each(_C_CHECKS.get(op.name, ()), op, op, context)
