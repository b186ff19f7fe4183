"""The dispatch or call whose operands are being typed. It is read from the text, as such an op rarely parses."""

from __future__ import annotations

import re

from msgspec import Struct

from halflow_compiler.model.dispatches import DISPATCHES
from halflow_compiler.model.executables import Export, export_of
from halflow_compiler.model.functions import CALLS, FUNCTIONS, body_of, signature_of
from halflow_compiler.model.interface import interface_of
from halflow_lsp.documents.names import name_at
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation.descriptions import declare, title_of, typed
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import INDEX, ShapedType, TensorType, Type

_LOOK_BACK = 4000
_MOST_SLOTS = 64
_COMMENT = re.compile(r"//[^\r\n]*")
_OPEN_LIST = re.compile(
    r"""(?P<op>[\w.]++) \s* \{? \s* (?P<symbol>@[\w$."@:]++) [^\[\]()%=]*+
        (?: \[ (?P<workload>[%\w$.\#,\s-]*+) | (?:\[[^\[\]]*+\])? \s* \( (?P<operands>[%\w$.\#,\s-]*+) ) \Z""",
    re.VERBOSE,
)


class Argument(Struct, frozen=True):
    label: str
    type: Type | None  # a tensor stands for any tensor of its element type
    is_binding: bool = False

    def accepts(self, type_: Type) -> bool:
        if self.is_binding:
            return isinstance(type_, TensorType) and (self.type is None or type_.element == self.type)
        return type_ == self.type


class CallSite(Struct, frozen=True):
    callee: Op
    title: str
    brackets: str
    parameters: list[Argument]
    active: int  # past the parameters if there are too many operands

    @property
    def parameter(self) -> Argument | None:
        return self.parameters[self.active] if self.active < len(self.parameters) else None


def call_site_at(file: OpenFile, offset: int) -> CallSite | None:
    start = max(offset - _LOOK_BACK, 0)
    before = _COMMENT.sub(lambda comment: " " * len(comment[0]), file.text[start:offset])
    found = _OPEN_LIST.search(before)
    if found is None or found["op"] not in ("call", *CALLS, *DISPATCHES):
        return None
    document = file.document_at(offset)
    name = name_at(document, start + found.end("symbol") - 1)
    if name is None or not isinstance(callee := name.target, Op):
        return None
    if found["op"] not in DISPATCHES:
        return _call(callee, found["operands"].count(",")) if found["operands"] is not None else None
    if (export := export_of(callee)) is None:
        return None
    if found["workload"] is not None:
        parameters = [Argument(declare(value), INDEX) for value in export.workload or ()]
        return CallSite(callee, title_of(export), "[]", parameters, found["workload"].count(","))
    operands: list[Value | None] = []
    for piece in re.finditer(r"(?:^|,)\s*", found["operands"]):
        operand = name_at(document, start + found.start("operands") + piece.end())
        operands.append(operand.target if operand and isinstance(operand.target, Value) else None)
    return _dispatch(export, operands)


def _call(callee: Op, position: int) -> CallSite | None:
    signature = signature_of(callee) if callee.name in FUNCTIONS else None
    if signature is None:
        return None
    body = body_of(callee)
    names = [value.name for value in body.entry.arguments] if body else []
    names += [""] * (len(signature.inputs) - len(names))
    parameters = [Argument(typed(name, type_), type_) for name, type_ in zip(names, signature.inputs, strict=False)]
    return CallSite(callee, f"@{callee.symbol}", "()", parameters, position)


def _dispatch(export: Export, operands: list[Value | None]) -> CallSite:
    """Scalars and tensors may alternate, so the type of each operand decides which kind of slot it takes."""
    constants, bindings = _constants(export), _bindings(export)
    taken_constants = taken_bindings = active = 0
    for operand in operands:
        if isinstance(operand.type, TensorType) if operand else taken_constants >= len(constants):
            active = len(constants) + taken_bindings
            taken_bindings += 1
        else:
            active = taken_constants if taken_constants < len(constants) else len(constants) + len(bindings)
            taken_constants += 1
    return CallSite(export.op, title_of(export), "()", constants + bindings, active)


def _constants(export: Export) -> list[Argument]:
    interface = interface_of(export)
    parameters = []
    for slot in range(min(interface.constant_count, _MOST_SLOTS)):
        type_ = interface.constant_type(slot)
        name = next((read.meaning.name for read in interface.reads_of(slot)), "")
        parameters.append(Argument(f"constant {slot} {typed(name, type_)}", type_))
    return parameters


def _bindings(export: Export) -> list[Argument]:
    interface = interface_of(export)
    parameters = []
    for slot in range(interface.binding_count):
        view = next((subspan.value for subspan in interface.subspans_of(slot)), None)
        shaped = view.type if view and isinstance(view.type, ShapedType) else None
        described = f" {typed(view.name, TensorType(shaped.shape, shaped.element))}" if view and shaped else ""
        label = f"binding {slot}{described}{' ReadOnly' if interface.is_read_only(slot) else ''}"
        parameters.append(Argument(label, shaped.element if shaped else None, is_binding=True))
    return parameters
