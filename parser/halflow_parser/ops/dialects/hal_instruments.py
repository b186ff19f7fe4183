"""hal.instrument: what `--iree-hal-instrument-dispatches` adds to kernels."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare

_LOG = "buffer: memref, workgroupKey: index"
_TO_LOG = "`[` $buffer `:` type($buffer) `for` $workgroupKey `]`"

declare(
    Op(
        "hal.instrument.workgroup",
        "Logs the start of a workgroup, and gives the key of its later entries.",
        "buffer: memref, dispatchId: i32 -> workgroupKey: index",
        "`[` $buffer `:` type($buffer) `]` `dispatch` `(` $dispatchId `)` attr-dict `:` type($workgroupKey)",
    ),
    Op(
        "hal.instrument.print",
        "Logs a message with values.",
        f"{_LOG}, values*",
        f"{_TO_LOG} string($format) (`*` `(` typed($values) `)`)? attr-dict",
    ),
    Op(
        "hal.instrument.value",
        "Logs a value under a number, and passes it on.",
        f"{_LOG}, operand -> result: same(operand)",
        f"{_TO_LOG} $ordinal `=` $operand attr-dict `:` type($operand)",
    ),
    *(
        Op(
            f"hal.instrument.memory.{access}",
            f"Logs the address of a {access}, and passes its value on.",
            f"{_LOG}, value: same(result), base: memref, indices*: index -> result",
            f"{_TO_LOG} $base `[` $indices `]` `,` $value attr-dict `:` type($base) `,` type($result)",
        )
        for access in ("load", "store")
    ),
)
