"""The host's side of a dispatch: which exports it runs, and what it passes to each slot."""

from __future__ import annotations

from itertools import islice

from msgspec import Struct

from halflow_compiler.model.executables import (
    EXECUTABLES,
    INLINE_DISPATCHES,
    Export,
    Kind,
    executable_of,
    export_of,
    module_members,
)
from halflow_compiler.model.folding import fold
from halflow_parser.ir.attributes import SymbolRef, TypeAttr, as_items
from halflow_parser.ir.symbols import nearest_table, resolve
from halflow_parser.ir.tree import Op, Use, Value, cached_on_op
from halflow_parser.ir.types import UNKNOWN, DialectType, ShapedType, TensorType, Type, UnrankedType

# The groups that hold the operands, and the sizes of the `?` in operands and in results.
_GROUPS = {
    "flow.dispatch": ("arguments", "argument_dims", "result_dims"),
    "flow.dispatch.workgroups": ("arguments", "argument_dims", "result_dims"),
    "flow.dispatch.region": ("", "", "result_dims"),
    "hal.dispatch.extern": ("arguments", "argument_dims", "result_dims"),
    "stream.tensor.dispatch": ("mixed_operands", "operand_encoding_dims", "result_encoding_dims"),
    "stream.async.dispatch": ("resource_operands", "", ""),
    "stream.cmd.dispatch": ("", "", ""),
    "hal.command_buffer.dispatch": ("", "", ""),
    "hal.command_buffer.dispatch.indirect": ("", "", ""),
}
DISPATCHES = tuple(_GROUPS)
BINARY = "hal.executable.binary"


class Binding(Struct, frozen=True, eq=False):
    """The buffer in one slot: an operand, a result, or both when the result is tied."""

    slot: int
    operand: Use | None
    result: Value | None
    type: Type  # of the operand if there is one; a tensor, or a `!stream.resource` once the shape is gone
    dynamic_dims: list[Value]

    @property
    def is_tied(self) -> bool:
        return self.operand is not None and self.result is not None


class Result(Struct, frozen=True, eq=False):
    value: Value
    slot: int | None  # of the binding that holds it; None if it is tied to something that is no buffer
    tied_to: Use | None
    type: Type  # a tied result may have another shape than its operand
    dynamic_dims: list[Value]


class Dispatch(Struct, frozen=True, eq=False):
    """A `flow.dispatch.region` has no operands: it captures what it needs."""

    op: Op
    references: list[SymbolRef]  # empty for an inline dispatch
    exports: list[Export]  # of the references that name one, or the inline dispatch itself
    workload: list[Use]
    operands: list[Use]  # constants and buffers, in the order of the text
    constants: list[Use]  # the scalar operands, by slot
    bindings: list[Binding]  # the buffer operands and then the untied results, by slot
    results: list[Result]
    is_complete: bool  # False if a type is unknown or a result has no buffer, so that slots may be miscounted

    @property
    def has_grid(self) -> bool:
        """Whether the op gives the workgroup counts itself. It then has no workload, and no count region runs."""
        return "command_buffer" in self.op.groups


def type_of(use: Use) -> Type:
    """The type that an op spells for an operand, else that of its definition."""
    return use.value.type if use.type is UNKNOWN else use.type


def dispatch_of(op: Op) -> Dispatch | None:
    """None unless the op is understood and its name is in `DISPATCHES`."""
    if not op.understood or op.name not in _GROUPS:
        return None
    if "resources" in op.groups:
        constants, buffers = op.groups.get("uniform_operands") or op.groups.get("constants", []), op.groups["resources"]
        operands = [*constants, *buffers]
        bindings = [Binding(slot, use, None, type_of(use), []) for slot, use in enumerate(buffers)]
        results: list[Result] = []
    else:
        operands = op.groups.get(_GROUPS[op.name][0], [])
        constants = [use for use in operands if not _is_bound(type_of(use))]
        bindings, results = _bind(op, operands)
    references = references_of(op)
    targets = [op] if op.name in INLINE_DISPATCHES else [resolve(op, reference.path) for reference in references]
    exports = [
        export for target in targets if target and (export := export_of(target)) and export.kind is not Kind.BARE
    ]
    types = [*map(type_of, operands), *(result.type for result in op.results)]
    is_complete = UNKNOWN not in types and all(
        result.slot is not None and _is_bound(result.value.type) for result in results
    )
    workload = op.groups.get("workload", [])
    return Dispatch(op, references, exports, workload, operands, constants, bindings, results, is_complete)


def dispatches_in(op: Op) -> list[Dispatch]:
    """Those in a function, or in a whole document or module, in the order of the text."""
    holders = module_members(op) if op.parent is None or op.name == "builtin.module" else (op,)
    return [dispatch for holder in holders for inner in _dispatch_ops(holder) if (dispatch := dispatch_of(inner))]


def dispatches_of(export: Export) -> list[Dispatch]:
    """The dispatches that name an export. It looks at the whole module, so a check may not call it."""
    if not export.path:
        return list(filter(None, [dispatch_of(export.op)]))
    executable = export.op.enclosing(*EXECUTABLES)
    callers = _callers_by_path(nearest_table(executable or export.op)).get(export.path, ())
    return list(filter(None, map(dispatch_of, callers)))


@cached_on_op
def _dispatch_ops(holder: Op) -> list[Op]:
    return [] if holder.name in EXECUTABLES else [op for op in holder.walk() if op.name in _GROUPS]


@cached_on_op
def _callers_by_path(module: Op) -> dict[tuple[str, ...], list[Op]]:
    callers: dict[tuple[str, ...], list[Op]] = {}
    for holder in module.children:
        for op in () if holder.name == "builtin.module" else _dispatch_ops(holder):
            for reference in dict.fromkeys(references_of(op)):
                callers.setdefault(reference.path, []).append(op)
    return callers


def references_of(op: Op) -> list[SymbolRef]:
    """The exports that a dispatch names, whether or not they exist."""
    if "entry_point" in op.groups:
        return [reference] if (reference := looked_up(op)) and not binary_named(op, reference) else []
    written = op.attributes.get("entry_points")
    return [item for item in as_items(written) if isinstance(item, SymbolRef)]


def looked_up(op: Op) -> SymbolRef | None:
    """The export of a recorded dispatch, if its function or ordinal comes straight from a name."""
    entry_point = op.operand("entry_point")
    if (lookup := entry_point.producer) and isinstance(name := lookup.attributes.get("entry_point"), SymbolRef):
        return name
    loader, ordinal = op.operand("executable").producer, fold(entry_point)
    name = loader.attributes.get("executable", loader.attributes.get("executable_target")) if loader else None
    holder = resolve(op, name.path[:1]) if isinstance(name, SymbolRef) else None
    if not isinstance(name, SymbolRef) or holder is None or holder.name != Kind.HAL or ordinal is None:
        return None
    variants = [variant for variant in executable_of(holder).variants if name.path[1:] in ((), (variant.name,))]
    exports = variants[0].exports if len(variants) == 1 else ()
    return SymbolRef(exports[ordinal].path) if 0 <= ordinal < len(exports) else None


def binary_named(op: Op, reference: SymbolRef) -> Op | None:
    """The `hal.executable.binary` that has taken the place of the variant in a reference."""
    variant = resolve(op, reference.path[:2])
    return variant if variant and variant.name == BINARY else None


def _is_bound(type_: Type) -> bool:
    return isinstance(type_, TensorType | UnrankedType) or (
        isinstance(type_, DialectType) and type_.name == "!stream.resource"
    )


def _bind(op: Op, operands: list[Use]) -> tuple[list[Binding], list[Result]]:
    _, operand_dims, result_dims = _GROUPS[op.name]
    inputs = _shapes(op, [type_of(use) for use in operands], "operand_encodings", operand_dims)
    outputs = _shapes(op, [value.type for value in op.results], "result_encodings", result_dims)
    bindings: list[Binding] = []
    slots: dict[int, int] = {}
    for position, use in enumerate(operands):
        if _is_bound(type_of(use)):
            slots[position] = len(bindings)
            bindings.append(Binding(len(bindings), use, None, *inputs[position]))
    results: list[Result] = []
    ties = iter(op.integers("tied_operands") or ())
    for value, shape in zip(op.results, outputs, strict=True):
        if (tie := next(ties, -1)) < 0:
            results.append(Result(value, len(bindings), None, *shape))
            bindings.append(Binding(len(bindings), None, value, *shape))
            continue
        results.append(Result(value, slot := slots.get(tie), operands[tie] if tie < len(operands) else None, *shape))
        if slot is not None:
            bindings[slot] = Binding(slot, operands[tie], value, *inputs[tie])
    return bindings, results


def _shapes(op: Op, types: list[Type], encodings: str, dims_group: str) -> list[tuple[Type, list[Value]]]:
    """Each type, or the tensor that a stream resource encodes, with the sizes of its `?`."""
    encoded = [item.type if isinstance(item, TypeAttr) else None for item in as_items(op.attributes.get(encodings))]
    if len(encoded) == len(types):
        types = [tensor if isinstance(tensor, TensorType) else own for tensor, own in zip(encoded, types, strict=True)]
    dims = iter(op.operands(dims_group))
    return [(type_, list(islice(dims, type_.dynamic_dims if isinstance(type_, ShapedType) else 0))) for type_ in types]
