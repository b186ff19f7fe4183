"""How reports name, locate and edit external functions and their objects."""

from __future__ import annotations

import re

from halflow_compiler.abi.binary import ElfFile
from halflow_compiler.abi.calls import UKERNEL
from halflow_compiler.abi.ctype import Prototype
from halflow_compiler.abi.library import LinkedObject
from halflow_compiler.abi.signature import CSignature
from halflow_compiler.checks.sites import name_location
from halflow_compiler.diagnostics import Edit, FilePosition, Fix, Related
from halflow_compiler.model.spelling import find_spelled
from halflow_parser.ir.tree import Location, Op


def file_label(linked: LinkedObject, file: ElfFile | None = None) -> str:
    """`kernel.o`, `libkernels.a(blend.o)`, or `kernel.c` when the source stands in for the object."""
    source = linked.whereabouts.source
    if source and linked.built and linked.binary is linked.built.binary:
        return source.name
    return f"{linked.name}({file.name})" if file and file.name else linked.name


def label(signature: CSignature) -> str:
    return f'"{signature.name}"' if signature.op.name == UKERNEL else f"@{signature.name}"


def c_location(linked: LinkedObject, prototype: Prototype | None, position: FilePosition | None = None) -> Related:
    """The C function, or the object where its source is not on this machine."""
    message = f"C defines `{prototype}`" if prototype else f"{linked.name} is linked here"
    position = position or (prototype.position if prototype else None)
    return Related(position if position and position.path.is_file() else linked.reference.location, message)


def attribute_location(external: Op, name: str) -> Location:
    """The name of an import attribute."""
    return find_spelled(external.extent, re.escape(name)) or name_location(external)


def adding(external: Op, name: str) -> list[Fix]:
    """The fix that gives a declaration or a ukernel op a unit attribute."""
    if external.is_generic:
        return []
    keyword = "fn_def_attrs" if external.name == UKERNEL else "attributes"
    if opening := find_spelled(external.extent, rf"\b{keyword}\s*\{{\s*()[^\s}}]"):
        edit = Edit(opening, f"{name}, ")
    elif empty := find_spelled(external.extent, rf"\b{keyword}\s*\{{()"):
        edit = Edit(empty, name)
    else:
        followers = r"strided_\w*dims|->|loc\(" if external.name == UKERNEL else r"loc\("
        end = find_spelled(external.extent, rf"()(?:\s+(?:{followers})|\s*\Z)")
        edit = Edit(end or external.extent, f" {keyword} {{{name}}}")
    return [Fix(f"Add {name}", (edit,))]


def removing(external: Op, name: str) -> list[Fix]:
    """The fix that takes an attribute, with its value and one comma, out of its dictionary."""
    entry = rf'{re.escape(name)}\b(?:\s*=\s*(?:\[[^\]]*\]|"[^"]*"|\w+))?'
    found = find_spelled(external.extent, rf"{entry}\s*,\s*|,\s*{entry}(?=\s*\}})|{entry}(?=\s*\}})")
    return [Fix(f"Remove {name}", (Edit(found, ""),))] if found else []
