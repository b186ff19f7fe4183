"""Buffers on the stack that IREE's CPU backend refuses."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.folding import fold_shape, unknowns_of
from halflow_compiler.model.functions import FUNCTIONS
from halflow_compiler.model.kernels import is_dropped, kernel_targets
from halflow_parser.ir.attributes import as_integer
from halflow_parser.ir.tree import Op, Value, cached_on_op
from halflow_parser.ir.types import MemRefType, bit_width

STACK_LIMIT = rule(
    "compile/stack-limit",
    Severity.ERROR,
    "On the CPU, the `memref.alloca`s of one function may take 32,768 bytes together, or the target's "
    "`max_stack_allocation_size`, and each dynamic size needs a bound that `affine.min` or `arith.minui` gives. "
    "`util.assume.int` is no such bound, and inside a loop or a branch the size must be static. Work in smaller "
    "tiles, or pass a tensor for scratch space. If the text names no target, this is a warning.",
)
_DEFAULT_LIMIT = 32_768
# Through these, a size that grows with an operand stays as unbounded as that operand.
_GROWING = ("arith.addi", "arith.muli", "arith.index_cast", "arith.index_castui", "arith.extui", "util.assume.int")
_FROM_OUTSIDE = ("hal.interface.constant.load", "memref.load")


@check("memref.alloca")
def stack_limit(op: Op, _: Context) -> Iterator[Diagnostic]:
    function, targets = op.enclosing(*FUNCTIONS, "flow.dispatch.workgroups"), kernel_targets(op)
    on_cpu = [target for target in targets or () if target.is_cpu]
    if function is None or targets is None or (targets and not on_cpu) or op not in (sizes := _allocas(function)):
        return
    severity = None if on_cpu else Severity.WARNING
    limits = (as_integer(target.configuration.get("max_stack_allocation_size")) for target in on_cpu)
    limit = min(filter(None, limits), default=_DEFAULT_LIMIT)
    before, size = sizes[op]
    if unbounded := next((use for use in op.groups["dynamicSizes"] if _is_unbounded(use.value)), None):
        message = f"{unbounded.name} has no bound, so IREE's CPU backend refuses this buffer on the stack"
        advice = "give the buffer a static size, or bound the size with affine.min"
        yield STACK_LIMIT.at(unbounded.location, message, help=advice, severity=severity)
    elif not size and op.block is not function.regions[0].entry and any(map(unknowns_of, op.operands("dynamicSizes"))):
        message = "IREE's CPU backend refuses a buffer of dynamic size on the stack inside a loop or a branch"
        advice = "allocate the largest size once, and take a memref.subview of it"
        yield STACK_LIMIT.at(op.location, message, help=advice, severity=severity)
    elif before <= limit < before + size:
        total = sum(size for _, size in sizes.values())
        others = [Related(each.location, f"{n:,} bytes") for each, (_, n) in sizes.items() if each is not op and n]
        message = f"this function takes {total:,} bytes of stack, but IREE's CPU backend allows {limit:,}"
        advice = "work in smaller tiles, or pass a tensor for scratch space"
        yield STACK_LIMIT.at(op.location, message, related=others[:3], help=advice, severity=severity)


@cached_on_op
def _allocas(function: Op) -> dict[Op, tuple[int, int]]:
    """For each that IREE keeps, the bytes of those before it, and its own; 0 if they are not known."""
    found, total = {}, 0
    for op in function.walk():
        if op.name == "memref.alloca" and op.understood and not is_dropped(op):
            found[op] = total, (size := _bytes(op))
            total += size
    return found


def _bytes(alloca: Op) -> int:
    type_ = alloca.result.type
    if not isinstance(type_, MemRefType):
        return 0
    bits, alignment = bit_width(type_.element) or 0, 8 * max(alloca.integer("alignment") or 1, 1)
    for size in fold_shape(type_, alloca.operands("dynamicSizes")):
        bits *= max(size or 0, 0)
    return -(-bits // alignment) * alignment // 8


def _is_unbounded(size: Value) -> bool:
    pending, seen = [size] if unknowns_of(size) else [], {size}
    while pending:
        value = pending.pop()
        op = value.producer
        if op.name in _FROM_OUTSIDE if op else value.op.name in FUNCTIONS and value.op.string("sym_visibility") is None:
            return True
        if op and op.name in _GROWING:
            pending += [operand for operand in op.operands() if operand not in seen]
            seen.update(op.operands())
    return False
