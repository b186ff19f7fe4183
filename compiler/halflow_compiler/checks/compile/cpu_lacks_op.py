"""An op that IREE's CPU backend cannot compile, or compiles to a call that its loader cannot resolve."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.folding import fold
from halflow_compiler.model.functions import FUNCTIONS
from halflow_compiler.model.kernels import is_dropped, kernel_targets
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import F64, FloatType, IntegerType, MemRefType, Type, bit_width, element_of

CPU_LACKS_OP = rule(
    "compile/cpu-lacks-op",
    Severity.ERROR,
    "IREE's CPU backend cannot compile `cf.assert`, `util.global` or the ops of GPU dialects in a kernel, nor a few "
    "ops on wide types. It compiles "
    "`vector.print`, and for embedded ELF `memref.alloc`, to calls of functions that its loader does not have, which "
    'shows as "no executable loader registered". halflow itself runs most of these ops, so they are of use while you '
    "debug. If the text names no target, this is a warning.",
)


class _Lack(NamedTuple):
    problem: str
    advice: str
    is_for_gpus: bool = False  # so with no target written, it is taken to be meant for one
    is_embedded_only: bool = False
    applies: Callable[[Op], bool] = bool


def _types(op: Op) -> list[Type]:
    return [value.type for value in (*op.operands(), *op.results)]


def _is_workgroup_local(op: Op) -> bool:
    return isinstance(op.result.type, MemRefType) and "workgroup_local" in str(op.result.type.space)


def _changes_a_number(cast: Op) -> bool:
    """A cast that a second one undoes, or that lowering makes needless, vanishes."""
    neighbours = [*(value.op for value in cast.operands()), *(use.op for value in cast.results for use in value.uses)]
    is_lone = all(other.name != cast.name for other in neighbours)
    return (
        is_lone and len(set(_types(cast))) > 1 and all(isinstance(it, IntegerType | FloatType) for it in _types(cast))
    )


_NOT_COMPILED = "cannot compile {op}"
_NO_HEAP = _Lack(
    "compiles {op} to a call of malloc, and then cannot load the executable",
    "use memref.alloca, or pass a tensor for scratch space",
    is_embedded_only=True,
    applies=lambda op: not _is_workgroup_local(op),
)
_WIDE_CONVERSION = _Lack(
    "cannot link {op} on integers of over 64 bits",
    "convert in 64 bits",
    is_embedded_only=True,
    applies=lambda op: (
        any(isinstance(it, IntegerType) and it.width > 64 for it in map(element_of, _types(op)))
        and fold(op.uses[0].value) is None
    ),
)
_WIDE_DIVISION = _Lack(
    "cannot link {op} on integers of over 64 bits",
    "divide in 64 bits",
    is_embedded_only=True,
    applies=lambda op: (bit_width(element_of(op.result.type)) or 0) > 64 and fold(op.operand("rhs")) is None,
)
_HOST_ONLY = _Lack(_NOT_COMPILED, "do that on the host, and pass the value to the dispatch")
_GPU_ONLY = _Lack(_NOT_COMPILED, "use the hal.interface.workgroup ops: a workgroup has one thread", is_for_gpus=True)
_LACKS = {
    "cf.assert": _Lack(
        _NOT_COMPILED,
        "remove it before you compile; halflow's own runs check it",
        applies=lambda op: not fold(op.operand("arg")),
    ),
    "vector.print": _Lack(
        "compiles {op} to a call of a function that it does not have, and then cannot load the executable",
        "remove it before you compile; halflow's own runs print it",
    ),
    "memref.alloc": _NO_HEAP,
    "memref.realloc": _NO_HEAP,
    "memref.dealloc": _Lack(
        "compiles {op} to a call of free, and then cannot load the executable",
        "remove it: the stack needs no freeing",
        is_embedded_only=True,
        applies=lambda op: op.operand("memref").op.name == "memref.alloca" and not is_dropped(op.operand("memref").op),
    ),
    "math.erfc": _Lack("cannot compile {op} on f64", "use f32", applies=lambda op: element_of(op.result.type) == F64),
    **dict.fromkeys(("arith.divsi", "arith.divui", "arith.remsi", "arith.remui"), _WIDE_DIVISION),
    **dict.fromkeys(("arith.sitofp", "arith.uitofp", "arith.fptosi", "arith.fptoui"), _WIDE_CONVERSION),
    "builtin.unrealized_conversion_cast": _Lack(_NOT_COMPILED, "use a cast of arith", applies=_changes_a_number),
    **dict.fromkeys(("util.global.load", "util.global.store", "check.*"), _HOST_ONLY),
    **dict.fromkeys(("gpu.*", "amdgpu.*", "nvgpu.*"), _GPU_ONLY),
}


@check(*_LACKS)
def cpu_lacks_op(op: Op, _: Context) -> Iterator[Diagnostic]:
    lack = _LACKS.get(op.name) or _LACKS[f"{op.name.partition('.')[0]}.*"]
    if not lack.applies(op) or op.traits.is_terminator or (targets := kernel_targets(op)) is None or is_dropped(op):
        return
    on_cpu = [each for each in targets if each.is_cpu and ("embedded" in each.format or not lack.is_embedded_only)]
    has_space = any(isinstance(result.type, MemRefType) and result.type.space for result in op.results)
    if on_cpu or not (targets or lack.is_for_gpus or has_space):
        message = f"IREE's CPU backend {lack.problem.format(op=op.name)}"
        yield CPU_LACKS_OP.at(op.location, message, help=lack.advice, severity=None if on_cpu else Severity.WARNING)


@check("memref.alloc", "memref.alloca")
def workgroup_local(op: Op, _: Context) -> Iterator[Diagnostic]:
    if _is_workgroup_local(op) and kernel_targets(op) is not None and not is_dropped(op):
        is_at_the_top = op.parent is not None and op.parent.name in FUNCTIONS and op.block is op.parent.regions[0].entry
        is_static = all(fold(size) is not None for size in op.operands("dynamicSizes"))
        if not (op.name == "memref.alloc" and is_static and is_at_the_top):
            message = "IREE's CPU backend takes workgroup-local memory only from a static memref.alloc outside any loop"
            yield CPU_LACKS_OP.at(op.location, message)
