"""Completes a bare word, which may be an op, a type, a clause, an attribute's name, or a field or case of one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from lsprotocol.types import CompletionItem
from lsprotocol.types import CompletionItemKind as Kind

from halflow_compiler.model.executables import MODULE
from halflow_compiler.model.functions import FUNCTIONS
from halflow_lsp.documents.brackets import Brackets
from halflow_lsp.features.completion.ops import op_names
from halflow_lsp.features.completion.request import Request
from halflow_lsp.features.completion.snippets import CONTAINER_TYPES, SCALAR_TYPES
from halflow_parser.ir.tree import Op
from halflow_parser.ops.bodies import body_of
from halflow_parser.ops.vocabulary import Body, known_op
from halflow_parser.syntax.attributes.bodies import cases_of, words_of
from halflow_parser.syntax.snippets import clause_words

_LINE_START = re.compile(r"(?:\A|[\r\n{])[ \t]*\Z")
_RESULTS = re.compile(r"%[\w$.:-]+\s*=\s*\Z")
_KEY = re.compile(r"([\w.]+)\s*=\s*(?:\[[^\]]*)?\Z")
_TYPE_MARK = re.compile(r"(?:(?<!:):|->)\s+\Z")
_NEXT_TYPE = re.compile(r"(?:[,(]|\b(?:to|into|from|as))\s*\Z")
_INNER_BRACKETS = re.compile(r"\([^()]*\)|\{[^{}]*\}|\[[^\[\]]*\]")
_STRIPPED = re.compile(r"stripped(?:, |\()([\w.]+)")
_STRIPPED_IN_FORMAT = re.compile(r"stripped\(\$\w+, ([\w.]+)")

# Attributes that belong to no op's declaration.
_ON_FUNCTIONS = {
    "hal.import.static": "Linked from the executable's objects, and not looked up in a plugin.",
    "hal.import.name": "The name of the C function, if it is another.",
    "hal.import.cconv": "The calling convention of the C function.",
    "hal.import.fields": "What else the C function is given, such as `processor_id`.",
    "hal.import.bitcode": "Linked from LLVM bitcode.",
    "llvm.bareptr": "Each memref is passed as one pointer.",
    "no_inline": "Calls to it stay calls.",
    "translation_info": "How IREE generates its code.",
}
_ON_MODULES = {"hal.device.targets": "The devices to compile for."}
_ON_COMPUTE_OPS = {"lowering_config": "Its tile sizes.", "compilation_info": "Its tile sizes and pipeline."}
# The usual keys of the attributes that take a free dictionary.
_KEYS = {
    "#hal.executable.object": "path data",
    "#hal.executable.target": "cpu cpu_features data_layout iree_codegen.target_info max_stack_allocation_size "
    "native_vector_size target_triple ukernels",
    "#iree_cpu.lowering_config": "distribution cache_parallel cache_reduction vector_common_parallel "
    "vector_reduction vector_inner_parallel",
    "#iree_gpu.lowering_config": "workgroup reduction partial_reduction serial subgroup thread lane mma_kind "
    "promote_operands padding subgroup_basis lane_basis",
}


def words(request: Request) -> Iterator[CompletionItem]:
    before, brackets, op = request.text_before, request.brackets, request.op_before
    inner = brackets[0] if brackets else None
    if _TYPE_MARK.search(before) or (inner and inner.word in CONTAINER_TYPES and before.endswith("<")):
        yield from types(request)
    elif (keys := _keys_around(brackets)) and before.rstrip().endswith(("{", "<", ",")):
        yield from _items(request, keys.split(), Kind.Property)
    elif body := _body_around(request.file.text, brackets) or _own_body(op, brackets):
        key = _KEY.search(before)
        pattern = body.fields.get(key[1], "") if key else body.pattern
        yield from _items(request, cases_of(pattern), Kind.EnumMember)
        yield from _items(request, () if key else words_of(body), Kind.Field)
    elif op and inner and inner.opener == "{":
        if len(brackets) == 1 + op.is_generic and before.rstrip().endswith(("{", ",")):
            yield from _attribute_names(request, op)
    elif op and _NEXT_TYPE.search(before) and _is_among_types(request, inner):
        yield from types(request)
    elif not inner:
        yield from _outside_brackets(request, op)


def types(request: Request) -> Iterator[CompletionItem]:
    for rank, name in enumerate(SCALAR_TYPES):
        yield request.item(name, Kind.TypeParameter, rank=rank)
    for name, snippet in CONTAINER_TYPES.items():
        yield request.item(name, Kind.TypeParameter, rank=len(SCALAR_TYPES), snippet=name + snippet)


def _is_among_types(request: Request, inner: Brackets | None) -> bool:
    """Whether a `:` or `->` has come before, inside these brackets or just outside."""
    text = request.file.text[request.op_before.start if request.op_before else request.start : request.start][-2000:]
    if inner and request.file.text[max(inner.start - 4, 0) : inner.start].rstrip().endswith((":", "->")):
        return True
    if inner and inner.opener == "(" and request.op_before and request.op_before.name in FUNCTIONS:
        return "%" not in request.file.text[inner.start : request.start]  # a declaration's arguments have no names
    own = text[inner.start - request.start + 1 or len(text) :] if inner else text
    return re.search(r"\s:\s|->", _INNER_BRACKETS.sub("", own)) is not None


def _outside_brackets(request: Request, op: Op | None) -> Iterator[CompletionItem]:
    before = request.text_before
    has_results = _RESULTS.search(before) is not None
    is_line_start = _LINE_START.search(before) is not None
    if has_results or (is_line_start and not before.rstrip().endswith(",")):
        yield from op_names(request, has_results)
    # An op may go on in the next line, which is then indented.
    may_go_on = op and (not is_line_start or request.file.lines.position(request.start)[1] > _column(request, op))
    if op and op.definition and may_go_on and not has_results and before[-1:].isspace():
        written = request.file.text[op.location.span.end : request.start][:2000]
        first = (op.definition.format or "").partition(" ")[0].removeprefix("$")
        if not written.strip() and first in op.definition.enums:
            yield from _items(request, op.definition.enums[first].split(), Kind.EnumMember)
        else:
            spelled = set(re.findall(r"(?<![%@#.])\b\w+", written))
            yield from _items(request, (it for it in clause_words(op.definition) if it not in spelled), Kind.Keyword)


def _column(request: Request, op: Op) -> int:
    return request.file.lines.position(op.start)[1]


def _attribute_names(request: Request, op: Op) -> Iterator[CompletionItem]:
    free = _ON_FUNCTIONS if op.name in FUNCTIONS else _ON_MODULES if op.name == MODULE else {}
    free = _ON_COMPUTE_OPS if op.name.startswith(("linalg.", "iree_linalg_ext.")) else free
    yield from (request.item(name, Kind.Property, meaning, rank=0) for name, meaning in free.items())
    declared = (entry.partition("=")[0] for entry in op.definition.attributes.split()) if op.definition else ()
    known = known_op(op.name)
    form = (op.definition.format or "") if op.definition and not op.is_generic else ""
    own = (name for name in (known.required if form else known.attributes).split() if name not in form) if known else ()
    yield from _items(request, (name for name in (*declared, *own) if name not in free), Kind.Property)


def _keys_around(brackets: Sequence[Brackets]) -> str | None:
    """Only a CPU's lowering config has its keys outside braces."""
    match brackets:
        case [Brackets(opener="{"), Brackets(word=word), *_] | [Brackets(word="#iree_cpu.lowering_config" as word), *_]:
            return _KEYS.get(word)
    return None


def _own_body(op: Op | None, brackets: Sequence[Brackets]) -> Body | None:
    """That of an attribute which an op writes without its name: `fastmath<fast>`, `vector.reduction <add>`."""
    if op is None or op.definition is None or [each.opener for each in brackets] != ["<"]:
        return None
    if body := body_of(f"#arith.{brackets[0].word}"):
        return body
    name = _STRIPPED_IN_FORMAT.search(op.definition.format or "")
    return body_of(f"#{name[1]}") if name else None


def _body_around(text: str, brackets: Sequence[Brackets]) -> Body | None:
    """That of the dialect attribute or type in whose `<...>` the cursor is. One without a name is a field's."""
    inner = next((each for each in brackets if each.opener != "["), None)
    if inner is None or inner.opener != "<":
        return None
    if inner.word:
        return body_of(inner.word) if inner.word[0] in "#!" else None
    holder = _body_around(text, brackets[brackets.index(inner) + 1 :])
    key = _KEY.search(text, max(inner.start - 500, 0), inner.start)
    name = _STRIPPED.search(holder.fields.get(key[1], holder.pattern)) if holder and key else None
    return body_of(f"#{name[1]}") if name else None


def _items(request: Request, labels: Iterable[str], kind: Kind) -> Iterator[CompletionItem]:
    return (request.item(label, kind) for label in dict.fromkeys(labels))
