"""nvgpu."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare

declare(
    Op(
        "nvgpu.mma.sync",
        "A times B plus C, on matrices that the 32 lanes of a warp hold together.",
        "matrixA: vector, matrixB: vector, matrixC: vector -> res: vector",
        "`(` $matrixA `,` $matrixB `,` $matrixC `)` attr-dict "
        "`:` `(` type($matrixA) `,` type($matrixB) `,` type($matrixC) `)` `->` type($res)",
        attributes="mmaShape tf32Enabled",
        needs_thread=True,
    ),
)
