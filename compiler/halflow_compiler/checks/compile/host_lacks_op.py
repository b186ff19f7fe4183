"""An op in host code that IREE neither moves into a dispatch nor can run in its VM."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.functions import body_of, callee_of
from halflow_compiler.model.kernels import is_dropped, is_host_code
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import TensorType
from halflow_parser.ops.vocabulary import iree_release

HOST_LACKS_OP = rule(
    "compile/host-lacks-op",
    Severity.WARNING,
    "Outside its dispatches a program runs in IREE's VM, which has no vectors and only some functions of `math`. IREE "
    "makes no dispatch of `tensor.splat`, `tensor.generate` or `scf.forall` either. halflow itself runs these ops. It "
    "reports them in a function that dispatches something, or whose module names a device.",
)
UNSCOPED_IMPORT = rule(
    "compile/unscoped-import",
    Severity.WARNING,
    "A function without a body that host code calls is an import of IREE's VM, and needs a name like "
    "`@module.function`. A C function is declared, and called, inside the `builtin.module` of an executable.",
)
MISSING_DIALECT = rule(
    "compile/missing-dialect",
    Severity.WARNING,
    "IREE is built without MLIR's `index` dialect, and cannot read its ops. halflow itself runs them. "
    "Use those of `arith`.",
)

_IN_A_DISPATCH = "compute it in a flow.dispatch.region"
_FUNCTIONS = "acos acosh asin asinh atanh cbrt cosh erfc sinh tan"
_ADVICE = {
    "tensor.splat": "use flow.tensor.splat or linalg.fill",
    "tensor.generate": "use a linalg.generic with linalg.index",
    "scf.forall": _IN_A_DISPATCH,
    "vector.*": _IN_A_DISPATCH,
    **{f"math.{name}": "apply it to a tensor" for name in _FUNCTIONS.split()},
}


@check(*_ADVICE)
def host_lacks_op(op: Op, _: Context) -> Iterator[Diagnostic]:
    if (
        not is_host_code(op)
        or is_dropped(op)
        or (op.name.startswith("math.") and isinstance(op.result.type, TensorType))
    ):
        return
    if op.regions or not op.results or any(map(_comes_at_run_time, op.operands())):
        message = f"IREE cannot compile {op.name} in host code"
        yield HOST_LACKS_OP.at(op.location, message, help=_ADVICE.get(op.name, _IN_A_DISPATCH))


def _comes_at_run_time(value: Value) -> bool:
    """IREE folds what it can of the rest. A vector is reported where it is made."""
    producer = value.producer
    return producer is None or not (
        producer.traits.is_constant or producer.name.startswith(("arith.", "math.", "vector."))
    )


@check("func.call", "util.call")
def unscoped_import(call: Op, _: Context) -> Iterator[Diagnostic]:
    callee = callee_of(call)
    if (
        callee
        and callee.understood
        and not body_of(callee)
        and "." not in (callee.symbol or ".")
        and is_host_code(call)
    ):
        yield UNSCOPED_IMPORT.at(
            call.attribute_location("callee"),
            f"@{callee.symbol} has no body, and an import of IREE's VM needs a name like @module.{callee.symbol}",
            related=[Related(callee.attribute_location("sym_name"), "declared here")],
            help="to call C, declare and call it inside an executable",
        )


@check("index.*")
def missing_dialect(op: Op, _: Context) -> Iterator[Diagnostic]:
    yield MISSING_DIALECT.at(op.location, f"IREE {iree_release()} cannot read {op.name}", help="use the op of arith")
