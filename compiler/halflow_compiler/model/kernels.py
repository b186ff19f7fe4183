"""What IREE's compiler will make of the code of a kernel, and of the host code around it."""

from __future__ import annotations

from halflow_compiler.model.buffers import Effect, is_buffer, trace
from halflow_compiler.model.executables import EXECUTABLES, INLINE_DISPATCHES, Kind, exports_running, targets_around
from halflow_compiler.model.functions import FUNCTIONS, translation_info_of
from halflow_compiler.model.targets import Target, devices_around
from halflow_parser.ir.tree import Op, cached_on_op


def kernel_targets(op: Op) -> list[Target] | None:
    """The targets of a kernel op that reaches IREE's backend as it is written; None for any other op.

    The list is empty if flags will choose them. Code that a pipeline is still working on may lose any of its ops.
    """
    exports = exports_running(op)
    function = op.enclosing(*FUNCTIONS)
    info = translation_info_of(function) if function else None
    has_pipeline = info is not None and not str(info.pipeline).endswith(("no_pipeline", "None"))
    if not exports or has_pipeline or op.document.is_dump:
        return None
    targets = targets_around(op)
    return targets if targets or exports[0].kind not in (Kind.BARE, Kind.HAL, Kind.REGION) else None


def is_host_code(op: Op) -> bool:
    """Whether an op surely ends up in IREE's VM. A function with no dispatch and no device may be a kernel."""
    holder = next(each for each in op.ancestors() if not each.name.startswith("scf.") or each.name == "scf.forall")
    if holder.name not in FUNCTIONS or holder.enclosing(*EXECUTABLES) or op.document.is_dump or exports_running(op):
        return False
    return _dispatches(holder) or bool(devices_around(holder))


@cached_on_op
def _dispatches(function: Op) -> bool:
    return any(op.name in ("flow.dispatch", *INLINE_DISPATCHES) for op in function.walk())


def is_dropped(op: Op) -> bool:
    """Whether IREE removes it as dead code: a value that nothing uses, or a buffer that nothing reads."""
    if op.results and is_buffer(op.result.type):
        accesses = trace(op.result).accesses
        return all(
            each.use.op.name == "memref.dealloc" or (each.effect is Effect.WRITE and not each.use.op.results)
            for each in accesses
        )
    return bool(op.results) and not op.traits.writes and not any(result.uses for result in op.results)
