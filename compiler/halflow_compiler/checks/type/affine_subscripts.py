"""The values that affine ops may take as subscripts."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.type.operands import RULE
from halflow_compiler.diagnostics import Diagnostic, Related
from halflow_parser.ir.tree import Op


@check("affine.load", "affine.store", "affine.vector_load", "affine.vector_store")
def affine_subscripts(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for use in op.groups["indices"]:
        if use.value.block is not None and use.value.op.name.startswith("scf."):
            yield RULE.at(
                use.location,
                f"{use.name} changes in an {use.value.op.name}, so it cannot be a subscript of {op.name}",
                related=[Related(use.value.location, "defined here")],
                help="use an affine.for, or the op of the memref or vector dialect",
            )
