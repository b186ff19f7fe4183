"""An editor shows a bytecode file as text. `Analysis` reports that in place of all else."""

from halflow_compiler.diagnostics import Severity, rule

BYTECODE = rule(
    "syntax/bytecode",
    Severity.ERROR,
    "The file holds MLIR bytecode, and halflow reads text. `iree-opt FILE -o FILE.mlir` converts it.",
)
