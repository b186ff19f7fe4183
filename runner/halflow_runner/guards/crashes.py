"""Explains why native code stopped: what happened, on which line, in which workgroup and C function."""

from __future__ import annotations

import ctypes
import signal
from collections.abc import Sequence

from halflow_compiler.backend import native
from halflow_compiler.diagnostics import Diagnostic, Related, Rule
from halflow_compiler.model.functions import reachable_functions
from halflow_parser.ir.tree import Op
from halflow_runner.guards.buffers import GuardedBuffer
from halflow_runner.guards.findings import spell_outside
from halflow_runner.guards.kernels import Kernel
from halflow_runner.machine.debug_info import CodePlace, first_place
from halflow_runner.machine.runtime import LIBC, OUT_OF_MEMORY, Stop
from halflow_runner.protocol import codes
from halflow_runner.protocol.limits import describe_excess

_WRITE_FAULT, _FETCH_FAULT = 2, 16
_STACK_REACH = 1 << 16
_FIRST_PAGE = 4096
_MOST_LOOPS_SHOWN = 4
_SIGNALS = {
    signal.SIGFPE: "an integer division by zero, or one that overflows",
    signal.SIGILL: "a trap or an illegal instruction",
    signal.SIGTRAP: "a breakpoint",
    signal.SIGABRT: "a call of `abort`",
    signal.SIGBUS: "a bus error",
}
FAULT_RULES = {
    native.FaultKind.OUT_OF_BOUNDS: codes.OUT_OF_BOUNDS,
    native.FaultKind.READONLY: codes.READONLY,
    native.FaultKind.CRASH: codes.CRASH,
    native.FaultKind.ASSERT: codes.ASSERT,
    native.FaultKind.UNSUPPORTED: codes.UNSUPPORTED,
    native.FaultKind.PROMISE: codes.PROMISE,
    native.FaultKind.POISON: codes.POISON,
    native.FaultKind.HOST_ROUNDING: codes.HOST_ROUNDING,
    native.FaultKind.POWER_BASE: codes.POWER_BASE,
    native.FaultKind.NOT_CONTIGUOUS: codes.NOT_CONTIGUOUS,
    native.FaultKind.RACE: codes.RACE,
}


def explain_access(kernel: Kernel, grid: Sequence[int], buffer: GuardedBuffer, stop: Stop) -> Diagnostic:
    """For a fault in or beside a binding."""
    offset = stop.address - buffer.address
    place = _c_place(kernel, stop)
    if 0 <= offset < buffer.size:
        element = f"element {offset * 8 // buffer.element_bits} (byte offset {offset})"
        rule, what = codes.READONLY, f"writes {element} of {buffer.label}, which is ReadOnly"
    else:
        rule, what = codes.OUT_OF_BOUNDS, f"{_verb(stop)} {spell_outside(buffer, offset)}"
    message = f"{place or 'the kernel'} {what}, in {kernel.spell_workgroup(stop.workgroup, grid)}"
    related = [*_in_c(place), kernel.dispatched_here(grid)]
    return rule.at((kernel.call_at(stop.call_site) or kernel.body).location, message, related=related)


def explain_stop(stop: Stop, function: Op, kernel: Kernel | None, grid: Sequence[int], timeout: float) -> Diagnostic:
    """`kernel` is None when the host code of `function` stopped."""
    place = _c_place(kernel, stop) if kernel else None
    rule, what, advice = _classify(stop, timeout)
    where = [str(place)] if place else []
    related = _in_c(place)
    call = kernel.call_at(stop.call_site) if kernel else None
    body = kernel.body if kernel else function
    if kernel:
        where.append(kernel.spell_workgroup(stop.workgroup, grid))
        related.append(kernel.dispatched_here(grid))
        call = call or (kernel.only_call if place else None)
    loops = _suspect_loops(body) if rule is codes.TIMEOUT and call is None else []
    if len(loops) > 1:
        related += [Related(loop.location, "it may be in this loop") for loop in loops[:_MOST_LOOPS_SHOWN]]
    culprit = call or (loops[0] if len(loops) == 1 else body)
    return rule.at(culprit.location, ", in ".join([what, *where]), related=related, help=advice)


def _classify(stop: Stop, timeout: float) -> tuple[Rule, str, str | None]:
    if stop.cause == OUT_OF_MEMORY:
        return codes.MEMORY, f"a buffer needs {describe_excess(stop.address)}", None
    if stop.cause == signal.SIGALRM:
        advice = "look for a loop that cannot end, or raise the limit with --timeout or the `timeout` setting"
        return codes.TIMEOUT, f"still running after {timeout:g} s", advice
    if stop.cause == signal.SIGABRT and any(_symbol_at(frame) == b"__assert_fail" for frame in _frames(stop)):
        return codes.ASSERT, "an `assert` failed", None
    if stop.cause != signal.SIGSEGV:
        return codes.CRASH, _SIGNALS[signal.Signals(stop.cause)], None
    if stop.is_protection_fault:
        return codes.CRASH, "a segmentation fault: a wild pointer, or a vector access that is not aligned", None
    if abs(stop.address - stop.stack_pointer) < _STACK_REACH:
        return codes.CRASH, "a stack overflow", "look for endless recursion, or a very large local array"
    target = "through a null pointer" if stop.address < _FIRST_PAGE else f"address {stop.address:#x}"
    return codes.CRASH, f"a segmentation fault: the code {_verb(stop)} {target}", None


def _verb(stop: Stop) -> str:
    if stop.page_fault_flags & _FETCH_FAULT:
        return "calls"
    return "writes" if stop.page_fault_flags & _WRITE_FAULT else "reads"


def _frames(stop: Stop) -> list[int]:
    """The instruction, then the calls that led to it."""
    return [stop.instruction, *(frame - 1 for frame in stop.frames[: stop.frame_count] if frame != stop.instruction)]


def _c_place(kernel: Kernel, stop: Stop) -> CodePlace | None:
    return first_place(kernel.objects, _frames(stop))


def _in_c(place: CodePlace | None) -> list[Related]:
    if place is None or place.position is None or place.position.path.name == "<stdin>":
        return []
    return [Related(place.position, f"in `{place.function}`")]


def _symbol_at(address: int) -> bytes | None:
    information = (ctypes.c_char_p * 4)()
    return information[2] if LIBC.dladdr(ctypes.c_void_p(address), information) else None


def _suspect_loops(body: Op) -> list[Op]:
    """The loops that have no count, else the outermost ones."""
    ops = [op for function in reachable_functions(body) for op in function.walk()]
    counted = ("scf.for", "affine.for")
    open_ended = [op for op in ops if op.name == "scf.while" or _branches_back(op)]
    return open_ended or [op for op in ops if op.name in counted and not op.enclosing(*counted)]


def _branches_back(op: Op) -> bool:
    return any(each.block and op.block and each.block.start <= op.block.start for each in op.successors)
