"""Completes op names, with the rest of the op as a snippet, and whole dispatches."""

from __future__ import annotations

import fnmatch
import functools
from collections.abc import Iterator

from lsprotocol.types import CompletionItem
from lsprotocol.types import CompletionItemKind as Kind

from halflow_compiler.model.executables import EXECUTABLES, MODULE
from halflow_lsp.features.completion.request import Request
from halflow_lsp.features.completion.snippets import DISPATCH_TEMPLATES
from halflow_parser.ir.tree import DOCUMENT, Op
from halflow_parser.ops.definitions import OpDefinition, find_definition
from halflow_parser.ops.vocabulary import dialect_names, known_names, known_op
from halflow_parser.syntax.snippets import snippet_of

_USUAL_DIALECTS = (
    *("affine", "arith", "builtin", "cf", "flow", "func", "hal", "iree_tensor_ext"),
    *("linalg", "math", "memref", "scf", "tensor", "util", "vector"),
)
_SHORT_NAMES = {"func.return": "return", "func.call": "call", MODULE: "module"}
_snippet_of = functools.cache(snippet_of)


def op_names(request: Request, has_results: bool) -> Iterator[CompletionItem]:
    """IREE has thousands of ops, so all but the usual ones come only after their dialect's name."""
    file, holder = request.file, request.holder
    # The rest of an op that is already written is kept.
    is_new = not file.text[request.end : file.lines.line_end(file.lines.line_of(request.end))].strip(" \t}")
    typed, dot, _ = request.word.partition(".")
    for name in (name for dialect in ([typed] if dot else _USUAL_DIALECTS) for name in known_names("", dialect)):
        if (definition := find_definition(name)) is None:
            if dot and (not _is_terminator(name) or _may_end(name, holder)):
                yield request.item(name, Kind.Keyword)
        elif _fits(definition, holder, has_results):
            for label in filter(None, (name, _short_name(definition, holder))):
                snippet = label + _snippet_of(definition) if is_new else None
                yield request.item(label, Kind.Keyword, definition.summary, snippet=snippet)
    if not dot:
        yield from (request.item(name, Kind.Module, "dialect") for name in dialect_names())
    is_in_host_module = holder.name in (DOCUMENT, MODULE) and holder.enclosing(*EXECUTABLES) is None
    if is_new and request.has_snippets and not has_results and is_in_host_module:
        for label, (summary, snippet) in DISPATCH_TEMPLATES.items():
            yield request.item(label, Kind.Snippet, summary, snippet=snippet)


def _fits(definition: OpDefinition, holder: Op, has_results: bool) -> bool:
    if has_results and definition.types and not definition.signature.results:
        return False
    if definition.parents:
        return any(fnmatch.fnmatchcase(holder.name, parent) for parent in definition.parents.split())
    return not definition.is_terminator or (not has_results and _may_end(definition.name, holder))


def _is_terminator(name: str) -> bool:
    known = known_op(name)
    return known is not None and "terminator" in known.traits.split()


def _may_end(terminator: str, holder: Op) -> bool:
    """For one that names no parents. A branch stands in any function; the others end their own dialect's regions."""
    ends = holder.definition.ends_with.replace("?", "").split() if holder.definition else []
    dialect = terminator.partition(".")[0]
    if dialect == "cf":
        return holder.name.endswith((".func", ".initializer", ".execute_region"))
    return terminator in ends if ends else holder.name.startswith(f"{dialect}.")


def _short_name(definition: OpDefinition, holder: Op) -> str | None:
    """MLIR lets the ops directly in a function leave out `func.`."""
    return _SHORT_NAMES.get(definition.name) if definition.name == MODULE or holder.name == "func.func" else None
