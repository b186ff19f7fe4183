"""Where run comments name a symbol: `--function=f`, `--export=a::b::c` and `CHECK: EXEC @f`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from halflow_lsp.documents.open_file import OpenFile
from halflow_parser.ir.tree import Op, Span
from halflow_runner.discovery.comments import read_check_lines, read_commands
from halflow_runner.discovery.runnables import answers_to, find_runnables

_STEP = re.compile(r"""[^@:"'=]+""")


def comment_mentions(file: OpenFile, symbols: Collection[Op]) -> Iterator[Span]:
    for span, is_function in _paths(file):
        steps = list(_STEP.finditer(file.text, *span))
        if not {step[0] for step in steps} & {symbol.symbol for symbol in symbols}:
            continue
        if op := _resolve(file, span.start, "::".join(step[0] for step in steps), is_function):
            *owners, last = steps
            names = {owner.symbol for owner in op.ancestors() if owner in symbols}
            yield from (Span(*step.span()) for step in owners if step[0] in names)
            if op in symbols:
                yield Span(*last.span())


def _paths(file: OpenFile) -> Iterator[tuple[Span, bool]]:
    """Each with whether it names a host function."""
    for command in read_commands(file.lines):
        if flag := command.subject:
            yield Span(file.text.index("=", flag.span.start), flag.span.end), flag.name == "function"
    yield from ((line.span, True) for line in read_check_lines(file.lines) if line.label)


def _resolve(file: OpenFile, offset: int, path: str, is_function: bool) -> Op | None:
    """As a run does: in the comment's own document first."""
    documents = (file.document_at(offset), *file.documents_to_search())
    found = (each for document in documents for each in find_runnables(document))
    return next((op for kind, op in found if (kind == "function") == is_function and answers_to(op, path)), None)
