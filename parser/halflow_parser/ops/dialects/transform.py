"""The frame of a transform script. The ops inside it are known by name alone."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare
from halflow_parser.ops.dialects.func import FUNCTION

declare(
    Op(
        "transform.named_sequence",
        "A function of the compiler's transform interpreter, as in a tuning spec.",
        "",
        FUNCTION,
        regions="body",
        is_isolated=True,
        ends_with="transform.yield",
        yields="returns",
    ),
    Op(
        "transform.yield",
        "Hands values to the enclosing op.",
        "operands*",
        "$operands attr-dict (`:` type($operands))?",
        is_terminator=True,
    ),
)
