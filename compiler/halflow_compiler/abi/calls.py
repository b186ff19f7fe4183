"""Where an external function is called, and what the calls pass."""

from __future__ import annotations

from halflow_compiler.abi.objects import link_unit_of
from halflow_compiler.model.functions import body_of, callee_of, calls_in
from halflow_compiler.model.interface import subspans_behind
from halflow_parser.ir.symbols import resolve
from halflow_parser.ir.tree import Op, Use, Value, cached_on_op

UKERNEL = "iree_codegen.ukernel.generic"


@cached_on_op
def externals_in(root: Op) -> list[Op]:
    """The declarations and ukernel ops inside an op."""
    return [op for op in root.walk() if is_external(op) or (op.name == UKERNEL and op.understood)]


def is_external(op: Op) -> bool:
    """Whether the op is a `func.func` without a body."""
    return op.name == "func.func" and op.understood and body_of(op) is None


def declaring_op(ukernel: Op) -> Op:
    """IREE declares a ukernel's function once, and only if the module has none of that name."""
    name = ukernel.string("u_kernel_fn_name") or ""
    function, unit = resolve(ukernel, (name,)), link_unit_of(ukernel)
    if function is not None and function.name == "func.func":
        return function
    if "fn_def_attrs" in ukernel.attributes or unit is None:
        return ukernel
    namesakes = (op for op in externals_in(unit) if op.string("u_kernel_fn_name") == name)
    return next((op for op in namesakes if "fn_def_attrs" in op.attributes), ukernel)


def calls_to(external: Op) -> list[Op]:
    """The calls of a declaration in its own link unit. A ukernel op is its own only call."""
    if external.name == UKERNEL:
        is_defined_here = body_of(declaring_op(external)) is not None
        return [] if is_defined_here else [external]
    unit = link_unit_of(external)
    return _calls_by_callee(unit).get(external, []) if unit else []


@cached_on_op
def _calls_by_callee(unit: Op) -> dict[Op, list[Op]]:
    calls: dict[Op, list[Op]] = {}
    for call in calls_in(unit):
        if call.understood and (callee := callee_of(call)):
            calls.setdefault(callee, []).append(call)
    return calls


def argument(call: Op, position: int | None) -> Use | None:
    """What a call passes for one of a signature's operands."""
    uses = [use for group in call.groups.values() for use in group]
    return uses[position] if position is not None and position < len(uses) else None


def address_operands(external: Op) -> set[int]:
    """The positions at which a call passes a pointer in the form of an integer."""
    operands = (enumerate(call.operands()) for call in calls_to(external))
    return {position for each in operands for position, value in each if _is_address(value)}


def _is_address(value: Value) -> bool:
    pending, seen = [value], {value}
    for current in pending:
        if (op := current.producer) and op.name in ("memref.extract_aligned_pointer_as_index", "llvm.ptrtoint"):
            return True
        if op and op.name.startswith("arith."):
            pending += [operand for operand in op.operands() if operand not in seen]
            seen.update(op.operands())
    return False


def read_only_origin(buffer: Value) -> Value | None:
    """The subspan of a ReadOnly binding that a buffer may point into."""
    for export, subspan in subspans_behind(buffer):
        if subspan.is_marked_read_only or (export.layout and export.layout.is_read_only(subspan.slot)):
            return subspan.value
    return None


def is_input_only(use: Use) -> bool:
    """Whether C must not write through an argument: a ReadOnly binding, or one of a ukernel's `ins`."""
    is_ukernel_input = use.op.name == UKERNEL and use in use.op.groups.get("inputs", ())
    return is_ukernel_input or read_only_origin(use.value) is not None
