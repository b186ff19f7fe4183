"""The C signature that an external declaration or a `ukernel.generic` op lowers to.

The check against the real prototype, the hover, the generated header and the generated call all read this one fact.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import StrEnum

from msgspec import Struct, structs

from halflow_compiler.abi import ctype
from halflow_compiler.abi.calls import UKERNEL, declaring_op, is_external
from halflow_compiler.abi.ctype import CType, Kind
from halflow_compiler.abi.naming import c_identifier, operand_names
from halflow_compiler.abi.objects import link_unit_of
from halflow_compiler.model import functions
from halflow_parser.ir.attributes import Attribute, DictAttr, as_integers, as_items, as_string
from halflow_parser.ir.tree import Op, cached_on_op
from halflow_parser.ir.types import (
    F32,
    F64,
    ComplexType,
    DialectType,
    FunctionType,
    MemRefType,
    ShapedType,
    TensorType,
    Type,
    UnrankedType,
)

C_INTERFACE_PREFIX = "_mlir_ciface_"


class Linkage(StrEnum):
    STATIC = "hal.import.static"  # a direct call, which the linker resolves
    BITCODE = "hal.import.bitcode"  # the same, with the fields appended
    RUNTIME = "runtime import"  # `int f(void *params, void *context, void *reserved)`, from an executable plugin


class Convention(StrEnum):
    """How buffers are passed."""

    EXPANDED = "expanded descriptor"
    BARE_POINTER = "llvm.bareptr"
    C_INTERFACE = "llvm.emit_c_interface"
    UKERNEL = "ukernel.generic"


class Part(StrEnum):
    """What feeds one C parameter. Offsets, sizes and strides count elements."""

    VALUE = "value"  # the operand itself: a scalar, a vector or an `!llvm.ptr`
    ALLOCATED = "allocated pointer"
    ALIGNED = "pointer"  # the data, with the offset not yet added
    OFFSET = "offset"
    SIZE = "size"  # of `dim`
    STRIDE = "stride"  # of `dim`
    RANK = "rank"
    DESCRIPTOR = "descriptor"  # pointer to {allocated, aligned, offset, sizes[rank], strides[rank]}
    UNRANKED_DESCRIPTOR = "unranked descriptor"  # pointer to {rank, pointer to the descriptor}
    RESULT = "result"  # pointer to where C stores `CSignature.result`
    PROCESSOR_ID = "processor_id"  # uint32_t
    PROCESSOR_DATA = "processor_data"  # pointer to eight uint64_t


FIELDS = (Part.PROCESSOR_ID, Part.PROCESSOR_DATA)


class Parameter(Struct, frozen=True):
    name: str  # a C identifier, unique in its signature
    type: CType
    part: Part
    operand: int | None = (
        None  # among the call's operands, or `op.operands()` of a ukernel; None for the last three parts
    )
    dim: int = 0


class CSignature(Struct, frozen=True):
    op: Op  # the declaration or the ukernel op
    name: str  # as MLIR calls it
    symbol: str  # what an object or a plugin must define
    linkage: Linkage
    convention: Convention
    pointer_size: int
    operand_types: tuple[Type, ...]
    result_types: tuple[Type, ...]  # of a ukernel, those that are not tensors
    parameters: tuple[Parameter, ...]
    # Several results make a struct. A memref is its descriptor, or a pointer under `llvm.bareptr`.
    result: CType
    bad_types: tuple[Type, ...]  # what this convention cannot pass; with any, the signature cannot be called

    @property
    def is_complete(self) -> bool:
        return not self.bad_types

    @property
    def uses_f64(self) -> bool:
        return any(_demote(type_) != type_ for type_ in (*self.operand_types, *self.result_types))

    @property
    def is_packed(self) -> bool:
        """Whether the result, if any, and then the parameters travel in `packed_struct`."""
        return self.linkage is Linkage.RUNTIME

    @property
    def c_parameters(self) -> list[Parameter]:
        """`parameters` as C must declare them: LLVM passes a complex number as two scalars, and C does not."""
        return [piece for parameter in self.parameters for piece in _split_complex(parameter)]

    @property
    def returned(self) -> CType:
        """What the C function itself returns."""
        if self.is_packed:
            return CType(Kind.INTEGER, "int", 4)
        return ctype.VOID if any(parameter.part is Part.RESULT for parameter in self.parameters) else self.result

    @property
    def packed_struct(self) -> CType:
        result = [] if self.result.kind is Kind.VOID else [("result", self.result)]
        members = [(parameter.name, parameter.type) for parameter in self.parameters]
        return ctype.struct_of(f"{c_identifier(self.name)}_params_t", result + members)


def import_attribute(op: Op, name: str) -> Attribute | None:
    """An attribute of a declaration, or of the declaration that a ukernel op makes."""
    holder = declaring_op(op) if op.name == UKERNEL else op
    if holder.name != UKERNEL:
        return holder.attributes.get(name)
    attributes = holder.attributes.get("fn_def_attrs")
    return attributes.get(name) if isinstance(attributes, DictAttr) else None


def field_names(op: Op) -> list[str]:
    return [as_string(item) or str(item) for item in as_items(import_attribute(op, "hal.import.fields"))]


def signature_of(op: Op, pointer_size: int = 8) -> CSignature | None:
    """None unless the op is an external declaration or a `ukernel.generic`."""
    if op.name == UKERNEL and op.understood:
        results = tuple(result.type for result in op.results if not isinstance(result.type, TensorType))
        function = FunctionType(tuple(operand.type for operand in op.operands()), results)
        return _Lowering(
            op, op.string("u_kernel_fn_name") or "", function, pointer_size, Convention.UKERNEL
        ).signature()
    if not is_external(op) or (declared := functions.signature_of(op)) is None:
        return None
    known = _signatures_in(link_unit_of(op) or op)
    if (op, pointer_size) not in known:
        known[op, pointer_size] = _Lowering(op, op.symbol or "", declared, pointer_size, _convention(op)).signature()
    return known[op, pointer_size]


@cached_on_op
def _signatures_in(_unit: Op) -> dict[tuple[Op, int], CSignature]:
    """Kept on the unit, since parameters may take their names from a call."""
    return {}


def relowered(signature: CSignature, convention: Convention) -> CSignature:
    """What the same function would be under another convention."""
    function = FunctionType(signature.operand_types, signature.result_types)
    return _Lowering(signature.op, signature.name, function, signature.pointer_size, convention).signature()


def demoted(signature: CSignature) -> CSignature:
    """What the function is after IREE's default demotion of f64 to f32."""
    inputs, results = (tuple(map(_demote, types)) for types in (signature.operand_types, signature.result_types))
    return relowered(structs.replace(signature, operand_types=inputs, result_types=results), signature.convention)


def _demote(type_: Type) -> Type:
    if isinstance(type_, ShapedType | UnrankedType):
        return structs.replace(type_, element=_demote(type_.element))
    return ComplexType(_demote(type_.part)) if isinstance(type_, ComplexType) else F32 if type_ == F64 else type_


def _convention(op: Op) -> Convention:
    written = (each for each in (Convention.BARE_POINTER, Convention.C_INTERFACE) if _has(op, each))
    return next(written, Convention.EXPANDED)


def _linkage(op: Op) -> Linkage:
    return next((linkage for linkage in (Linkage.BITCODE, Linkage.STATIC) if _has(op, linkage)), Linkage.RUNTIME)


def _has(op: Op, attribute: str) -> bool:
    """IREE looks at presence alone, so `= false` switches an attribute on too."""
    return import_attribute(op, attribute) is not None


def _fits_bare_pointer(type_: MemRefType) -> bool:
    """A bare pointer carries no sizes, strides or offset, so the type must fix them all."""
    strides, offset = getattr(type_.layout, "strides", ()), getattr(type_.layout, "offset", 0)
    return None not in (*type_.shape, *strides, offset)


class _Lowering:
    def __init__(self, op: Op, name: str, function: FunctionType, pointer_size: int, convention: Convention) -> None:
        self.op, self.name, self.function, self.pointer_size = op, name, function, pointer_size
        self.index = CType(Kind.INTEGER, "intptr_t", pointer_size)
        self.linkage, self.convention = _linkage(op), convention

    def signature(self) -> CSignature:
        inputs, outputs = self.function.inputs, self.function.results
        names = operand_names(self.op, len(inputs), have_parts=self.convention is not Convention.BARE_POINTER)
        operands = [self._operand(position, name) for position, name in enumerate(names)]
        results = [self._result(type_) for type_ in outputs]
        result = self._packed_results([result for result in results if result is not None])
        parameters = [parameter for lowered in operands for parameter in lowered or ()]
        if self.convention is Convention.C_INTERFACE and result.kind is Kind.STRUCT:
            parameters.insert(0, Parameter("result", self._pointer(result), Part.RESULT))
        return CSignature(
            op=self.op,
            name=self.name,
            symbol=self._symbol(),
            linkage=self.linkage,
            convention=self.convention,
            pointer_size=self.pointer_size,
            operand_types=inputs,
            result_types=outputs,
            parameters=(*parameters, *self._fields(parameters)),
            result=result,
            bad_types=tuple(
                type_ for type_, c in zip(inputs + outputs, [*operands, *results], strict=True) if c is None
            ),
        )

    def _symbol(self) -> str:
        if self.linkage is Linkage.RUNTIME and (renamed := as_string(import_attribute(self.op, "hal.import.name"))):
            return renamed
        return C_INTERFACE_PREFIX + self.name if self.convention is Convention.C_INTERFACE else self.name

    def _fields(self, declared: list[Parameter]) -> list[Parameter]:
        types = {
            Part.PROCESSOR_ID: ctype.integer(4, is_signed=False),
            Part.PROCESSOR_DATA: self._pointer(ctype.constant(ctype.integer(8, is_signed=False))),
        }
        names = [] if self.linkage is Linkage.STATIC else field_names(self.op)
        fields = [Parameter(name, types[Part(name)], Part(name)) for name in names if name in FIELDS]
        # IREE takes trailing arguments of the fields' types for the fields themselves, and appends nothing.
        tail, wanted = ([(p.type.kind, p.type.size) for p in group] for group in (declared[-len(fields) :], fields))
        return [] if self.linkage is Linkage.BITCODE and tail == wanted else fields

    def _operand(self, position: int, name: str) -> list[Parameter] | None:
        def parameter(suffix: str, type_: CType, part: Part, dim: int = 0) -> Parameter:
            return Parameter(name + suffix, type_, part, position, dim)

        type_ = self.function.inputs[position]
        if isinstance(type_, MemRefType) or (isinstance(type_, TensorType) and self.convention is Convention.UKERNEL):
            return list(self._ranked(type_, position, parameter)) or None
        if isinstance(type_, UnrankedType) and type_.container == "memref":
            return self._unranked(type_, parameter)
        value = self._value(type_)
        return [parameter("", value, Part.VALUE)] if value else None

    def _ranked(self, type_: ShapedType, position: int, parameter: Callable[..., Parameter]) -> Iterator[Parameter]:
        data = self._data(type_.element)
        if self.convention is Convention.C_INTERFACE:
            yield parameter("", self._pointer(self._descriptor(type_)), Part.DESCRIPTOR)
        elif self.convention is Convention.BARE_POINTER:
            if isinstance(type_, MemRefType) and _fits_bare_pointer(type_):
                yield parameter("", data, Part.ALIGNED)
        elif self.convention is Convention.UKERNEL:
            yield parameter("", data, Part.ALIGNED)
            yield parameter("_offset", self.index, Part.OFFSET)
            yield from (parameter(f"_stride{d}", self.index, Part.STRIDE, d) for d in self._strided_dims(position))
        else:
            yield parameter("_allocated", data, Part.ALLOCATED)
            yield parameter("", data, Part.ALIGNED)
            yield parameter("_offset", self.index, Part.OFFSET)
            yield from (parameter(f"_size{dim}", self.index, Part.SIZE, dim) for dim in range(type_.rank))
            yield from (parameter(f"_stride{dim}", self.index, Part.STRIDE, dim) for dim in range(type_.rank))

    def _unranked(self, type_: UnrankedType, parameter: Callable[..., Parameter]) -> list[Parameter] | None:
        if self.convention is Convention.C_INTERFACE:
            return [parameter("", self._pointer(self._unranked_descriptor(type_)), Part.UNRANKED_DESCRIPTOR)]
        if self.convention is Convention.EXPANDED:
            descriptor = self._pointer(self._descriptor(type_))
            return [parameter("_rank", self.index, Part.RANK), parameter("", descriptor, Part.DESCRIPTOR)]
        return None

    def _strided_dims(self, position: int) -> list[int]:
        """`strided_dims` has one list for each shaped operand; the older `strided_outer_dims` has one count for all."""
        inputs = self.function.inputs
        shaped = [type_ for type_ in inputs[: position + 1] if isinstance(type_, MemRefType | TensorType)]
        rank, lists = shaped[-1].rank, as_items(self.op.attributes.get("strided_dims"))
        if len(shaped) <= len(lists):
            return [dim for dim in as_integers(lists[len(shaped) - 1]) or () if 0 <= dim < rank]
        outer = self.op.integer("strided_outer_dims")
        return list(range(rank if outer is None else min(outer, rank)))

    def _result(self, type_: Type) -> CType | None:
        is_bare = self.convention in (Convention.BARE_POINTER, Convention.UKERNEL)
        if isinstance(type_, MemRefType):
            if is_bare:
                return self._data(type_.element) if _fits_bare_pointer(type_) else None
            return self._descriptor(type_)
        if isinstance(type_, UnrankedType) and type_.container == "memref":
            return None if is_bare else self._unranked_descriptor(type_)
        return self._value(type_)

    def _packed_results(self, results: list[CType]) -> CType:
        if len(results) <= 1:
            return results[0] if results else ctype.VOID
        fields = [(f"result{position}", result) for position, result in enumerate(results)]
        return ctype.struct_of(f"{c_identifier(self.name)}_results_t", fields)

    def _value(self, type_: Type) -> CType | None:
        if isinstance(type_, DialectType) and type_.name in ("!llvm.ptr", "!iree_codegen.null_pointer"):
            return self._pointer(ctype.VOID)
        return ctype.scalar_type(type_, self.pointer_size)

    def _pointer(self, target: CType) -> CType:
        return ctype.pointer_to(target, self.pointer_size)

    def _data(self, element: Type) -> CType:
        return self._pointer(ctype.scalar_type(element, self.pointer_size) or ctype.VOID)

    def _descriptor(self, type_: ShapedType | UnrankedType) -> CType:
        data, element = self._data(type_.element), c_identifier(str(type_.element))
        fields = [("allocated", data), ("aligned", data), ("offset", self.index)]
        if isinstance(type_, UnrankedType):
            fields.append(("sizes_and_strides", ctype.array_of(self.index, 0)))
            return ctype.struct_of(f"memref_nd_{element}_t", fields)
        if type_.rank:
            fields += [(name, ctype.array_of(self.index, type_.rank)) for name in ("sizes", "strides")]
        return ctype.struct_of(f"memref_{type_.rank}d_{element}_t", fields)

    def _unranked_descriptor(self, type_: UnrankedType) -> CType:
        fields = [("rank", self.index), ("descriptor", self._pointer(self._descriptor(type_)))]
        return ctype.struct_of(f"memref_unranked_{c_identifier(str(type_.element))}_t", fields)


def _split_complex(parameter: Parameter) -> list[Parameter]:
    half = parameter.type.target
    if parameter.type.kind is not Kind.COMPLEX or half is None:
        return [parameter]
    return [structs.replace(parameter, name=f"{parameter.name}_{word}", type=half) for word in ("real", "imag")]
