"""The bounds, cases and shared outputs of loops, and the bases that split an index."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.type.constraints import RANK, SHAPE, Types, verifies
from halflow_compiler.checks.type.operands import RULE as OPERAND
from halflow_compiler.checks.type.regions import MISPLACED
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.attributes import DYNAMIC, as_items
from halflow_parser.ir.tree import UNDEFINED, Op


@verifies("scf.forall")
def mapping_per_loop(op: Op, _types: Types) -> Iterator[Diagnostic]:
    loops, mapped = len(op.integers("staticUpperBound") or ()), len(as_items(op.attributes.get("mapping")))
    if mapped not in (0, loops) and "gpu.mask" not in str(op.attributes["mapping"]):
        yield RANK.at(op.attribute_location("mapping"), f"this has {count(loops, 'loop')}, but maps {mapped}")


@check("scf.forall.in_parallel")
def shared_writes(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for write in (inner for inner in op.children if inner.understood):
        if write.name == "tensor.parallel_insert_slice":
            target = write.groups["dest"][0]
            if target.value is not UNDEFINED and (target.value.block is None or target.value.op is not op.parent):
                advice = "write to the name before `=` in `shared_outs`"
                yield OPERAND.at(target.location, f"{target.name} is no shared output of this loop", help=advice)
        elif write.name.startswith(("arith.", "tensor.", "memref.", "linalg.", "vector.", "affine.")):
            yield MISPLACED.at(write.location, f"{op.name} holds only writes to shared outputs, not {write.name}")


@check("scf.parallel")
def parallel_bounds(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if op.notes or not op.regions:
        return
    body = op.regions[0].entry
    if any(len(op.groups[name]) != len(body.arguments) for name in ("lowerBound", "upperBound", "step")):
        yield RANK.at(op.location, f"each of the {count(len(body.arguments), 'loop')} needs its bounds and its step")
    last = body.last_op
    reduced = len(last.uses) if last and last.name == "scf.reduce" else 0
    if reduced != len(op.results) and (last is None or last.understood):
        yield OPERAND.at(op.location, f"this gives {count(len(op.results), 'result')}, but scf.reduce has {reduced}")


@verifies("scf.index_switch")
def distinct_cases(op: Op, _types: Types) -> Iterator[Diagnostic]:
    if (cases := op.integers("cases")) and len(set(cases)) < len(cases):
        yield OPERAND.at(op.location, f"the case {max(cases, key=cases.count)} stands twice")


@verifies("affine.for")
def positive_step(op: Op, _types: Types) -> Iterator[Diagnostic]:
    if (step := op.integer("step")) is not None and step <= 0:
        yield SHAPE.at(op.attribute_location("step"), f"a step is positive, not {step}")


@verifies("affine.delinearize_index", "affine.linearize_index")
def basis(op: Op, _types: Types) -> Iterator[Diagnostic]:
    sizes, location = op.integers("static_basis"), op.attribute_location("static_basis")
    indices = len(op.groups.get("multi_index", op.results))
    if sizes is not None and indices - len(sizes) not in (0, 1):
        yield RANK.at(
            location, f"this has {count(len(sizes), 'size')}, but needs one for each index, or for all but the first"
        )
    if "multi_index" not in op.groups and any(DYNAMIC < size <= 0 for size in sizes or ()):
        yield SHAPE.at(location, "each size must be positive")
