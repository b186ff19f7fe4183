"""Lowered signatures as C text: a prototype to read, a header to include, a stub to fill in."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from halflow_compiler.abi import ctype
from halflow_compiler.abi.calls import UKERNEL, argument, calls_to, externals_in, is_input_only
from halflow_compiler.abi.ctype import CType, Kind
from halflow_compiler.abi.naming import c_identifier
from halflow_compiler.abi.objects import link_unit_of
from halflow_compiler.abi.signature import Convention, CSignature, Linkage, Parameter, Part, signature_of
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import BF16, element_of

STUB_BODY = "// Write the kernel here."
_WIDTH = 100
_INCLUDES = "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>"
_IMPORT_PARAMETERS = ("void *params", "void *context", "void *reserved")


def external_signatures(root: Op) -> list[CSignature]:
    """The functions that the dispatches under an op need from C, in the order of the text."""
    signatures = (signature_of(op) for op in externals_in(root))
    return [signature for signature in signatures if signature and _is_for_c(signature)]


def prototype_line(signature: CSignature) -> str:
    """On one line, for a message."""
    return _head(signature, ", ".join(text for group in _parameter_groups(signature) for text in group) or "void")


def declaration_text(signature: CSignature, width: int = _WIDTH) -> str:
    """The prototype, after the structs that it needs."""
    return "\n\n".join([*_type_definitions([signature]), _declaration(signature, width)])


def remarks(signature: CSignature) -> Iterator[str]:
    """What the C types do not show about the arguments."""
    for parameter in signature.parameters:
        type_ = None if parameter.operand is None else signature.operand_types[parameter.operand]
        name, element = parameter.name, element_of(type_) if type_ else None
        if parameter.part in (Part.ALIGNED, Part.DESCRIPTOR) and element and ctype.is_packed(element):
            is_flat = signature.convention in (Convention.EXPANDED, Convention.C_INTERFACE)
            unit = "bytes, in one dimension" if is_flat else "elements, not bytes"
            yield f"{name}: {element} values, packed from the low bits up. Its offset and other numbers count {unit}."
        elif parameter.part in (Part.ALIGNED, Part.DESCRIPTOR, Part.VALUE) and element == BF16:
            yield f"{name}: the bits of bf16, which are the upper half of a float."
        elif parameter.part is Part.VALUE and parameter.type.kind is Kind.ARRAY:
            yield f"{name}: a {type_}, in one part for each register."


def header_text(signatures: Iterable[CSignature], source_name: str) -> str:
    """A header for C and C++."""
    unique = _by_symbol(signatures)
    guard = c_identifier(f"HALFLOW_{source_name}_H").upper()
    blocks = [
        f"// The C functions that {_commented(source_name)} calls, as IREE lowers them. Written by `halflow header`.",
        f"#ifndef {guard}\n#define {guard}",
        _INCLUDES,
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        *_type_definitions(unique),
        *(f"{_comment(signature)}\n{_declaration(signature)}" for signature in unique),
        "#ifdef __cplusplus\n}\n#endif",
        f"#endif  // {guard}",
    ]
    return "\n\n".join(blocks) + "\n"


def stub_text(signatures: Iterable[CSignature], existing: str = "", *, is_cxx: bool = False) -> str:
    """Definitions with empty bodies. To append to a C file, pass its text: what it already has is left out."""
    unique = _by_symbol(signatures)
    includes = "\n".join(line for line in _INCLUDES.splitlines() if line not in existing)
    types = (text for text in _type_definitions(unique) if text.splitlines()[-1] not in existing)
    definitions = (_definition(signature, is_cxx) for signature in unique)
    return "\n\n".join(filter(None, [includes, *types, *definitions])) + "\n"


def _is_for_c(signature: CSignature) -> bool:
    """Outside an executable, a plain declaration is an import of the host program."""
    is_in_kernel = link_unit_of(signature.op) is not None or signature.op.name == UKERNEL
    return is_in_kernel or signature.linkage is not Linkage.RUNTIME


def _by_symbol(signatures: Iterable[CSignature]) -> list[CSignature]:
    unique: dict[str, CSignature] = {}
    for signature in signatures:
        unique.setdefault(signature.symbol, signature)
    return list(unique.values())


def _commented(text: str) -> str:
    """Users' text must not end a `//` comment, or continue it on the next line."""
    return re.sub(r"[^ -~]|\\|\?\?/", "_", text)


def _comment(signature: CSignature) -> str:
    how = f"{signature.linkage}, {signature.convention}"
    first = f"@{signature.name}: {how}." + (" Return 0 for success." if signature.is_packed else "")
    return "\n".join(_commented(f"// {line}") for line in (first, *remarks(signature)))


def _head(signature: CSignature, parameters: str) -> str:
    return signature.returned.declare(f"{c_identifier(signature.symbol)}({parameters})")


def _wrapped_head(signature: CSignature, width: int = _WIDTH) -> str:
    line = prototype_line(signature)
    if len(line) < width:
        return line
    return _head(signature, ",".join(f"\n    {', '.join(group)}" for group in _parameter_groups(signature)))


def _declaration(signature: CSignature, width: int = _WIDTH) -> str:
    """A symbol that C cannot spell, such as `my.kernel`, needs an assembler label."""
    if c_identifier(signature.symbol) == signature.symbol:
        return f"{_wrapped_head(signature, width)};"
    label = re.sub(r"[^\w.$]", "_", signature.symbol)
    return f'{_wrapped_head(signature, width)} __asm__("{label}");'


def _definition(signature: CSignature, is_cxx: bool) -> str:
    lines = [_comment(signature), *['extern "C"'] * is_cxx]
    if c_identifier(signature.symbol) != signature.symbol:
        lines.append(_declaration(signature))
    lines.append(f"{_wrapped_head(signature)} {{")
    if signature.is_packed and signature.packed_struct.members:
        pointer = f"{signature.packed_struct.spelling} *"
        lines.append(f"  {pointer}arguments = {f'({pointer})' * is_cxx}params;")
    lines.append(f"  {STUB_BODY}")
    returned = signature.returned
    if returned.kind is not Kind.VOID:
        lines.append(f"  return {f'({returned.spelling}){{0}}' if returned.kind in (Kind.STRUCT, Kind.VECTOR) else 0};")
    return "\n".join([*lines, "}"])


def _parameter_groups(signature: CSignature) -> list[list[str]]:
    """The C parameters of each MLIR operand."""
    if signature.is_packed:
        return [list(_IMPORT_PARAMETERS)]
    groups: dict[int | Part, list[str]] = {}
    for parameter in signature.c_parameters:
        key = parameter.part if parameter.operand is None else parameter.operand
        groups.setdefault(key, []).append(_qualified_type(signature, parameter).declare(parameter.name))
    return list(groups.values())


def _qualified_type(signature: CSignature, parameter: Parameter) -> CType:
    """A pointer is to const if every call passes a buffer that must not be written."""
    type_, calls = parameter.type, calls_to(signature.op)
    if type_.kind is not Kind.POINTER or type_.target is None or type_.target.is_const or not calls:
        return type_
    uses = [argument(call, parameter.operand) for call in calls]
    if all(use is not None and is_input_only(use) for use in uses):
        return ctype.pointer_to(ctype.constant(type_.target), type_.size)
    return type_


def _type_definitions(signatures: list[CSignature]) -> list[str]:
    roots = [root for signature in signatures for root in _root_types(signature)]
    return list(dict.fromkeys(text for root in roots for text in _definitions_within(root)))


def _root_types(signature: CSignature) -> list[CType]:
    if signature.is_packed:
        return [signature.packed_struct] if signature.packed_struct.members else []
    return [signature.result, *(parameter.type for parameter in signature.parameters)]


def _definitions_within(type_: CType) -> Iterator[str]:
    """Innermost first, as C wants them."""
    for inner in filter(None, (type_.target, *(member.type for member in type_.members))):
        yield from _definitions_within(inner)
    name = type_.spelling
    if type_.kind is Kind.STRUCT:
        members = "".join(f"  {member.type.declare(member.name)};\n" for member in type_.members)
        yield f"typedef struct {{\n{members}}} {name};"
    elif type_.kind is Kind.VECTOR and type_.target is not None:
        yield f"typedef {type_.target.spelling} {name} __attribute__((vector_size({type_.size})));"
