"""Hover on a matrix instruction: which lane of the subgroup holds which element."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from halflow_compiler.checks.wording import count
from halflow_compiler.model.matrix_layouts import Layout, MatrixInstruction, instruction_of
from halflow_lsp.features.hover.place import Explanation, Place
from halflow_lsp.presentation.descriptions import spell_sizes
from halflow_lsp.presentation.markdown import code, code_block, paragraphs
from halflow_parser.ir.attributes import DialectAttr, Keyword


def explain_instruction(place: Place) -> Explanation:
    """A target lists its instructions by their names alone."""
    name = place.file.text[place.word.start : place.word.end]
    bare = DialectAttr("iree_gpu.mma_layout", ((None, Keyword(name)),)), place.word
    for attribute, span in (*place.dialect_attributes(), bare):
        if instruction := instruction_of(attribute):
            return span, _describe(instruction)
    return None


def _describe(instruction: MatrixInstruction) -> str:
    parts = [
        f"**Matrix instruction** {code(instruction.name)}: the {instruction.lanes} lanes of a subgroup add A times B "
        "to C. Each cell gives the lane that holds those elements."
    ]
    for name, layout, type_ in zip("ABC", instruction.layouts, instruction.types, strict=False):
        facts = [
            f"**{name}**: {spell_sizes(layout.shape)} of {code(type_)}",
            f"{count(layout.registers, 'element')} a lane",
        ]
        if layout.lanes < instruction.lanes:
            facts.append(f"repeated every {layout.lanes} lanes")
        if len(layout.shape) > 2:
            facts.append("of which the first block is shown")
        parts += [", ".join(facts), code_block(_lane_map(layout), "text")]
    return paragraphs(*parts)


def _lane_map(layout: Layout) -> str:
    """Neighbouring rows, or columns, that lie in the same lanes are shown as one."""
    holders, (*blocks, height, width) = layout.holders(), layout.shape
    rows = [[holders[*[0] * len(blocks), row, column][0] for column in range(width)] for row in range(height)]
    columns = list(_runs(list(zip(*rows, strict=True))))
    cells = [["", *(label for label, _ in columns)]]
    cells += [[f"{label}:", *(str(rows[row][column]) for _, column in columns)] for label, row in _runs(rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(" ".join(map(str.rjust, line, widths)) for line in cells)


def _runs(lines: Sequence[Sequence[int]]) -> Iterator[tuple[str, int]]:
    """A label such as `4-7` for each run of equal lines, with the first of them."""
    for _, run in itertools.groupby(range(len(lines)), lines.__getitem__):
        first, *rest = run
        yield f"{first}-{rest[-1]}" if rest else str(first), first
