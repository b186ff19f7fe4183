"""Quick fixes that add operands to a dispatch, or take some away."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from halflow_compiler.checks.edits import fresh_name, line_break_at
from halflow_compiler.checks.sites import DispatchedExport
from halflow_compiler.checks.wording import listed
from halflow_compiler.diagnostics import Edit, Fix
from halflow_compiler.model.dispatches import Dispatch, type_of
from halflow_compiler.model.spelling import find_spelled, operand_type_spelling
from halflow_parser.ir.tree import Location, Op, Use, Value
from halflow_parser.ir.types import I32, FloatType, ShapedType, TensorType, Type, element_of
from halflow_parser.syntax.names import values_in_scope

_MOST_CHOICES = 3
_MOST_MISSING = 16
_EMPTY_LISTS = r"(?s)\(\s*()\).*?:\s*\(\s*\)", r"(?s)\(\s*\).*?:\s*\(\s*()\)"


def mend_constants(site: DispatchedExport) -> list[Fix]:
    passed, missing = site.dispatch.constants, (site.constant_count or 0) - len(site.dispatch.constants)
    if not _is_editable(site.dispatch) or missing > _MOST_MISSING:
        return []
    wanted = (
        [I32] * (len(passed) + missing) if site.export.layout else [v.type for v in site.interface.scalar_arguments]
    )
    slot = _first_misfit(passed, wanted)
    if missing < 0:
        return _removals(site.dispatch, passed, slot, -missing)
    before = passed[slot - 1] if slot else None
    values = _candidates(site.dispatch, wanted[slot], is_tensor=False) if missing == 1 else ()
    fixes = [_passing(site.dispatch, before, value, f"constant {slot}") for value in values]
    return [*fixes, _passing_zeros(site.dispatch, before, wanted[slot : slot + missing], slot)]


def mend_bindings(site: DispatchedExport) -> list[Fix]:
    dispatch, missing = site.dispatch, (site.binding_count or 0) - len(site.dispatch.bindings)
    passed = [binding.operand for binding in dispatch.bindings if binding.operand]
    if not _is_editable(dispatch) or missing > 1 or len(passed) + missing < 0:
        return []
    views = (site.interface.subspans_of(slot) for slot in range(len(passed) + missing))
    wanted = [
        next((view.value.type.element for view in each if isinstance(view.value.type, ShapedType)), None)
        for each in views
    ]
    slot = _first_misfit(passed, wanted)
    if missing < 0:
        return _removals(dispatch, passed, slot, -missing)
    before = passed[slot - 1] if slot else next(reversed(dispatch.constants), None) if not passed else None
    values = _candidates(dispatch, wanted[slot], is_tensor=True)
    return [_passing(dispatch, before, value, f"binding {slot}") for value in values]


def _is_editable(dispatch: Dispatch) -> bool:
    """The generic form counts its operands elsewhere too, and an inline body has an argument for each."""
    op = dispatch.op
    if op.is_generic or op.name not in ("flow.dispatch", "hal.dispatch.extern"):
        return False
    return all(map(operand_type_spelling, dispatch.operands)) and bool(dispatch.operands or _empty_lists(op))


def _first_misfit(passed: Sequence[Use], wanted: Sequence[Type | None]) -> int:
    """Where the two lists part, judged by element types."""
    fits = [type_ in (None, element_of(type_of(use))) for use, type_ in zip(passed, wanted, strict=False)]
    return [*fits, False].index(False)


def _candidates(dispatch: Dispatch, element: Type | None, *, is_tensor: bool) -> list[Value]:
    """The nearest values that fit. A tensor that is passed already comes last, and such a scalar is left out."""
    op, passed = dispatch.op, {use.value for use in dispatch.operands}
    visible = (value for value in values_in_scope(op, op.start) if isinstance(value.type, TensorType) == is_tensor)
    fitting = list(islice((value for value in visible if element in (None, element_of(value.type))), 100))
    return sorted((value for value in fitting if is_tensor or value not in passed), key=passed.__contains__)[
        :_MOST_CHOICES
    ]


def _removals(dispatch: Dispatch, passed: list[Use], slot: int, surplus: int) -> list[Fix]:
    """Unless a value is passed twice, nothing says which operand is one too many, so a few are offered."""
    others = ([use] for use in reversed(passed) if surplus == 1 and use is not passed[slot])
    tied = {result.tied_to for result in dispatch.results}
    repeated = [use for n, use in enumerate(passed) if any(use.value is earlier.value for earlier in passed[:n])]
    likely = [repeated] if len(repeated) == surplus else [passed[slot : slot + surplus], *others]
    choices = (uses for uses in likely if tied.isdisjoint(uses))
    return [
        Fix(f"Remove {listed(use.name for use in uses)} from the dispatch", tuple(_removing(dispatch, uses)))
        for uses in islice(choices, _MOST_CHOICES)
    ]


def _removing(dispatch: Dispatch, uses: list[Use]) -> Iterator[Edit]:
    """Each goes with the comma before it, or with the one after it if none that stays comes before."""
    for places in _lists(dispatch):
        for at, (use, place) in enumerate(zip(dispatch.operands, places, strict=True)):
            if use not in uses:
                continue
            if any(earlier not in uses for earlier in dispatch.operands[:at]):
                yield Edit(Location(place.op, places[at - 1].end, place.end), "")
            else:
                yield Edit(Location(place.op, place.start, places[at + 1].start if places[at + 1 :] else place.end), "")


def _passing(dispatch: Dispatch, before: Use | None, value: Value, slot: str) -> Fix:
    op, lines, sizes = dispatch.op, [], []
    for dimension, size in enumerate(value.type.shape if isinstance(value.type, TensorType) else ()):
        if size is None:
            index = fresh_name(op, f"{value.name}_axis{dimension}")
            sizes.append(fresh_name(op, f"{value.name}_dim{dimension}"))
            lines.append(f"{index} = arith.constant {dimension} : index")
            lines.append(f"{sizes[-1]} = tensor.dim {value.name}, {index} : {value.type}")
    type_ = f"{value.type}{{{', '.join(sizes)}}}" if sizes else str(value.type)
    return Fix(f"Pass {value.name} as {slot}", tuple(_inserting(dispatch, before, lines, value.name, type_)))


def _passing_zeros(dispatch: Dispatch, before: Use | None, types: Sequence[Type], first: int) -> Fix:
    slots = range(first, first + len(types))
    names = [fresh_name(dispatch.op, f"constant{slot}") for slot in slots]
    lines = [
        f"{name} = arith.constant {'0.0' if isinstance(type_, FloatType) else 0} : {type_}"
        for name, type_ in zip(names, types, strict=True)
    ]
    edits = _inserting(dispatch, before, lines, ", ".join(names), ", ".join(map(str, types)))
    return Fix(f"Pass a new 0 as constant {listed(slots)}", tuple(edits))


def _inserting(dispatch: Dispatch, before: Use | None, lines: list[str], names: str, types: str) -> Iterator[Edit]:
    """Defines some values above the dispatch, and passes operands after `before`, or first."""
    op = dispatch.op
    if lines:
        yield Edit(Location(op, 0, 0), "".join(line + line_break_at(op) for line in lines))
    if not dispatch.operands:
        yield from map(Edit, _empty_lists(op), (names, types))
        return
    for places, text in zip(_lists(dispatch), (names, types), strict=True):
        position = places[dispatch.operands.index(before)].end if before else places[0].start
        yield Edit(Location(op, position, position), f", {text}" if before else f"{text}, ")


def _lists(dispatch: Dispatch) -> tuple[list[Location], list[Location]]:
    """Where the operands are written, and their types."""
    return [use.location for use in dispatch.operands], list(
        filter(None, map(operand_type_spelling, dispatch.operands))
    )


def _empty_lists(op: Op) -> list[Location]:
    return list(filter(None, (find_spelled(op.extent, pattern) for pattern in _EMPTY_LISTS)))
