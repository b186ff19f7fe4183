"""A queue operation that waits for the fence that it signals."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.tree import UNDEFINED, Op

SAME_FENCE = rule(
    "dispatch/same-fence",
    Severity.ERROR,
    "A `hal.device.queue` operation that waits for the fence that it is to signal would never start. IREE refuses it.",
)
_QUEUED = "alloca dealloca fill update copy read write barrier execute execute.indirect"


@check(*(f"hal.device.queue.{name}" for name in _QUEUED.split()))
def same_fence(op: Op, _: Context) -> Iterator[Diagnostic]:
    fence, signal = op.operand("waits"), op.groups["signal"][0]
    if fence is signal.value and fence is not UNDEFINED and fence.op.name != "util.null":
        message = f"this waits for {signal.name}, which it signals only when it has ended"
        yield SAME_FENCE.at(signal.location, message, help="signal a new fence")
