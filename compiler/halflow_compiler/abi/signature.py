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
from halflow_compiler.abi.naming import argument_spellings, c_identifier, operand_names
from halflow_compiler.abi.objects import host_target, link_unit_of, targets_of
from halflow_compiler.abi.processors import Processor, processor_of
from halflow_compiler.model import functions
from halflow_compiler.model.spelling import code_of
from halflow_parser.ir.attributes import Attribute, DictAttr, as_integers, as_items, as_string
from halflow_parser.ir.tree import Op, cached_on_op
from halflow_parser.ir.types import (
    F32,
    F64,
    ComplexType,
    DialectType,
    FloatType,
    FunctionType,
    IndexType,
    IntegerType,
    MemRefType,
    ShapedType,
    TensorType,
    Type,
    UnrankedType,
)

C_INTERFACE_PREFIX = "_mlir_ciface_"
_NULL_POINTER = "!iree_codegen.null_pointer"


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
    """What feeds one C parameter. Offsets, sizes and strides count elements, but a packed descriptor's count bytes."""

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


class Extension(StrEnum):
    SIGN = "llvm.signext"
    ZERO = "llvm.zeroext"


class Parameter(Struct, frozen=True):
    name: str  # a C identifier, unique in its signature
    type: CType
    part: Part
    operand: int | None = None  # among the operands of the call or the ukernel; None for the last three parts
    dim: int = 0
    extension: Extension | None = None  # without one, the rest of a narrow integer's register is undefined


class CSignature(Struct, frozen=True):
    op: Op  # the declaration or the ukernel op
    name: str  # as MLIR calls it
    symbol: str  # what an object or a plugin must define
    linkage: Linkage
    convention: Convention
    processor: Processor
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
        """`parameters` as C must declare them: LLVM passes a complex number or a wide vector in parts."""
        return [piece for parameter in self.parameters for piece in _split(parameter)]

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


def signature_of(op: Op, processor: Processor | None = None) -> CSignature | None:
    """None unless the op is an external declaration or a `ukernel.generic`. By default, as it runs on this machine."""
    if op.name == UKERNEL and op.understood:
        results = tuple(result.type for result in op.results if not isinstance(result.type, TensorType))
        function: FunctionType | None = FunctionType(tuple(operand.type for operand in op.operands()), results)
        name, convention = op.string("u_kernel_fn_name"), Convention.UKERNEL
    else:
        function = functions.signature_of(op) if is_external(op) else None
        name, convention = op.symbol, _convention(op)
    if function is None:
        return None
    unit = link_unit_of(op)
    known = _signatures_in(unit) if unit else {}
    processor = processor or processor_of(unit and (host_target(unit) or next(iter(targets_of(unit)), None)))
    if (op, processor) not in known:
        known[op, processor] = _Lowering(op, name or "", function, processor, convention).signature()
    return known[op, processor]


@cached_on_op
def _signatures_in(_unit: Op) -> dict[tuple[Op, Processor], CSignature]:
    """Kept on the unit, since parameters may take their names from a call."""
    return {}


def relowered(signature: CSignature, convention: Convention) -> CSignature:
    """What the same function would be under another convention."""
    function = FunctionType(signature.operand_types, signature.result_types)
    return _Lowering(signature.op, signature.name, function, signature.processor, convention).signature()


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


def passed_rank(type_: ShapedType) -> int:
    """Of its descriptor. IREE flattens a memref of packed elements to one dimension of bytes."""
    return min(type_.rank, 1) if ctype.is_packed(type_.element) else type_.rank


def _extension(op: Op, position: int) -> Extension | None:
    generic = [str(item) for item in as_items(op.attributes.get("arg_attrs"))]
    written = "".join((generic or [code_of(each) for each in argument_spellings(op)])[position : position + 1])
    return next((each for each in Extension if each in written), None)


def _fits_bare_pointer(type_: MemRefType) -> bool:
    """A bare pointer carries no sizes, strides or offset, so the type must fix them all."""
    strides, offset = getattr(type_.layout, "strides", ()), getattr(type_.layout, "offset", 0)
    return None not in (*type_.shape, *strides, offset)


class _Lowering:
    def __init__(self, op: Op, name: str, function: FunctionType, processor: Processor, convention: Convention) -> None:
        self.op, self.name, self.function, self.processor = op, name, function, processor
        self.index = CType(Kind.INTEGER, "intptr_t", processor.pointer_size)
        self.linkage, self.convention = _linkage(op), convention

    def signature(self) -> CSignature:
        inputs, outputs = self.function.inputs, self.function.results
        names = operand_names(self.op, len(inputs), have_parts=self.convention is not Convention.BARE_POINTER)
        operands = [self._operand(position, name) for position, name in enumerate(names)]
        results = [self._result(type_) for type_ in outputs]
        result = self._packed_results([result for result in results if result is not None])
        parameters = [parameter for lowered in operands for parameter in lowered or ()]
        if self.convention is Convention.C_INTERFACE and result.kind in (Kind.STRUCT, Kind.COMPLEX):
            parameters.insert(0, Parameter("result", self._pointer(result), Part.RESULT))
        return CSignature(
            op=self.op,
            name=self.name,
            symbol=self._symbol(),
            linkage=self.linkage,
            convention=self.convention,
            processor=self.processor,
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
        if self.convention is Convention.UKERNEL and not isinstance(type_, IndexType | IntegerType | FloatType):
            null = [parameter("", self._pointer(ctype.VOID), Part.VALUE), parameter("_offset", self.index, Part.OFFSET)]
            return null if str(type_) == _NULL_POINTER else None
        value = self._value(type_, is_in_memory=self.linkage is Linkage.RUNTIME)
        return (
            [Parameter(name, value, Part.VALUE, position, extension=_extension(self.op, position))] if value else None
        )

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
            yield from (parameter(f"_size{dim}", self.index, Part.SIZE, dim) for dim in range(passed_rank(type_)))
            yield from (parameter(f"_stride{dim}", self.index, Part.STRIDE, dim) for dim in range(passed_rank(type_)))

    def _unranked(self, type_: UnrankedType, parameter: Callable[..., Parameter]) -> list[Parameter] | None:
        if ctype.is_packed(type_.element):
            return None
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
        is_stored = self.convention is Convention.C_INTERFACE and len(self.function.results) > 1
        value = self._value(type_, is_in_memory=is_stored or self.linkage is Linkage.RUNTIME)
        return None if value and value.kind is Kind.ARRAY else value  # C returns no vector in several registers

    def _packed_results(self, results: list[CType]) -> CType:
        if len(results) <= 1:
            return results[0] if results else ctype.VOID
        fields = [(f"result{position}", result) for position, result in enumerate(results)]
        return ctype.struct_of(f"{c_identifier(self.name)}_results_t", fields)

    def _value(self, type_: Type, *, is_in_memory: bool) -> CType | None:
        if isinstance(type_, DialectType) and type_.name in ("!llvm.ptr", _NULL_POINTER):
            return self._pointer(ctype.VOID)
        return ctype.stored_type(type_, self.index.size) if is_in_memory else ctype.passed_type(type_, self.processor)

    def _pointer(self, target: CType) -> CType:
        return ctype.pointer_to(target, self.index.size)

    def _data(self, element: Type) -> CType:
        stored = ctype.integer(1, is_signed=False) if ctype.is_packed(element) else None
        return self._pointer(stored or ctype.stored_type(element, self.index.size) or ctype.VOID)

    def _descriptor(self, type_: ShapedType | UnrankedType) -> CType:
        data, element = self._data(type_.element), c_identifier(str(type_.element))
        fields = [("allocated", data), ("aligned", data), ("offset", self.index)]
        if isinstance(type_, UnrankedType):
            fields.append(("sizes_and_strides", ctype.array_of(self.index, 0)))
            return ctype.struct_of(f"memref_nd_{element}_t", fields)
        if rank := passed_rank(type_):
            fields += [(name, ctype.array_of(self.index, rank)) for name in ("sizes", "strides")]
        return ctype.struct_of(f"memref_{rank}d_{element}_t", fields)

    def _unranked_descriptor(self, type_: UnrankedType) -> CType:
        fields = [("rank", self.index), ("descriptor", self._pointer(self._descriptor(type_)))]
        return ctype.struct_of(f"memref_unranked_{c_identifier(str(type_.element))}_t", fields)


def _split(parameter: Parameter) -> list[Parameter]:
    whole, piece = parameter.type, parameter.type.target
    if whole.kind not in (Kind.COMPLEX, Kind.ARRAY) or piece is None:
        return [parameter]
    words = ("real", "imag") if whole.kind is Kind.COMPLEX else (f"part{n}" for n in range(whole.size // piece.size))
    return [structs.replace(parameter, name=f"{parameter.name}_{word}", type=piece) for word in words]
