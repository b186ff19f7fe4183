"""What the checks of calls to C share."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Iterator

from halflow_compiler.abi.binary import ElfFile, Format
from halflow_compiler.abi.calls import UKERNEL, calls_to, externals_in
from halflow_compiler.abi.ctype import Prototype
from halflow_compiler.abi.library import Link, LinkedObject, links_of
from halflow_compiler.abi.objects import LINK_UNITS, ObjectReference, declared_objects, is_prebuilt, link_unit_of
from halflow_compiler.abi.signature import Linkage, Signature, signature_of
from halflow_compiler.checks.registry import Check, Context, check
from halflow_compiler.diagnostics import Diagnostic, Edit, FilePosition, Fix, Related
from halflow_compiler.model.spelling import find_spelled
from halflow_parser.ir import Location, Op

EXTERNALS = ("func.func", UKERNEL)
# IREE links its own microkernels, and a few functions of libc, into the code that it generates.
# Objects cannot use them.
_BUILT_IN = re.compile(r"_*iree_\w+|vmvx\..+|(ceil|exp|floor|fma|fmod|pow|rint|round)f?|mem(cpy|move|set)")


def links(op: Op, context: Context) -> list[Link]:
    found = links_of(op, context.path, context.settings)
    context.depend_on(*(path for link in found for path in link.consulted))
    return found


def check_signature(function: Callable[[Signature], Iterable[Diagnostic]]) -> Check:
    """Registers a check of each declaration that a kernel calls. IREE drops the others unread."""

    @check(*EXTERNALS)
    @functools.wraps(function)
    def run(op: Op, _context: Context) -> Iterable[Diagnostic]:
        signature = signature_of(op)
        return function(signature) if signature and _is_called_by_kernel(signature) else ()

    return run


def check_linked(function: Callable[[Signature, Link], Iterable[Diagnostic]]) -> Check:
    """Registers a check of each declaration against its objects, up to the first CPU target on which it fails."""

    @check(*EXTERNALS)
    @functools.wraps(function)
    def run(op: Op, context: Context) -> Iterable[Diagnostic]:
        for link in links(op, context) if signature_of(op) else ():
            signature = signature_of(op, link.pointer_size)
            if signature and link.is_cpu and (found := list(function(signature, link))):
                return found
        return ()

    return run


def check_objects(function: Callable[[Op, Link], Iterable[Diagnostic]]) -> Check:
    """Registers a check of the objects of a link unit, for each of its targets."""

    @check(*LINK_UNITS)
    @functools.wraps(function)
    def run(unit: Op, context: Context) -> Iterable[Diagnostic]:
        each = links(unit, context) if declared_objects(unit) else ()
        return dict.fromkeys(found for link in each for found in function(unit, link))

    return run


def _is_called_by_kernel(signature: Signature) -> bool:
    if link_unit_of(signature.op) is not None:
        return bool(calls_to(signature.op))
    # Outside an executable, only these attributes tell a kernel's import from one of the host program.
    return signature.op.name == UKERNEL or any(
        name.startswith("hal.import.") or name == "llvm.bareptr" for name in signature.op.attributes
    )


def direct_calls(unit: Op) -> list[Signature]:
    """The functions that the linker must find for a unit."""
    signatures = (signature_of(op) for op in externals_in(unit) if calls_to(op))
    return [signature for signature in signatures if signature and signature.linkage is not Linkage.RUNTIME]


def loaded_files(unit: Op, link: Link) -> Iterator[tuple[LinkedObject, ElfFile]]:
    """What IREE's embedded linker takes in: every object, and those members of an archive that something needs."""
    if not link.is_embedded or is_prebuilt(unit):
        return
    needed = {signature.symbol for signature in direct_calls(unit)}
    waiting = [
        (linked, file)
        for linked in link.objects
        if linked.binary and linked.is_linked_by_iree
        for file in linked.binary.files
        if file.architecture == link.architecture
    ]
    while ready := next((pair for pair in waiting if _is_loaded(*pair, needed)), None):
        waiting.remove(ready)
        needed.update(ready[1].undefined)
        yield ready


def _is_loaded(linked: LinkedObject, file: ElfFile, needed: set[str]) -> bool:
    is_member = linked.binary is not None and linked.binary.format is Format.ARCHIVE
    return not is_member or any(name in file.symbols and file.symbols[name].is_exported for name in needed)


def file_label(linked: LinkedObject, file: ElfFile | None = None) -> str:
    """`kernel.o`, `libkernels.a(blend.o)`, or `kernel.c` when the source stands in for the object."""
    source = linked.whereabouts.source
    if source and linked.built and linked.binary is linked.built.binary:
        return source.name
    return f"{linked.name}({file.name})" if file and file.name else linked.name


def label(signature: Signature) -> str:
    return f'"{signature.name}"' if signature.op.name == UKERNEL else f"@{signature.name}"


def name_location(external: Op) -> Location:
    return external.attribute_location("u_kernel_fn_name" if external.name == UKERNEL else "sym_name")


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


def removing(external: Op, name: str, *, keeps_meaning: bool = False) -> list[Fix]:
    """The fix that takes an attribute, with its value and one comma, out of its dictionary."""
    entry = rf'{re.escape(name)}\b(?:\s*=\s*(?:\[[^\]]*\]|"[^"]*"|\w+))?'
    found = find_spelled(external.extent, rf"{entry}\s*,\s*|,\s*{entry}(?=\s*\}})|{entry}(?=\s*\}})")
    return [Fix(f"Remove {name}", (Edit(found, ""),), keeps_meaning)] if found else []


def is_unresolved(signature: Signature, link: Link) -> bool:
    """Whether IREE's linker surely cannot find a function that is called directly."""
    if signature.linkage is Linkage.RUNTIME or not calls_to(signature.op) or _BUILT_IN.fullmatch(signature.symbol):
        return False
    if not all(op.understood for op in signature.op.ancestors() if op.name in LINK_UNITS):
        return False
    # Any other format may be linked against libraries that the text does not name.
    is_closed = link.is_embedded or (link.target is None and bool(link.objects))
    return is_closed and link.is_fully_known and link.definer(signature.symbol) is None


def unmatched_object(op: Op, link: Link) -> ObjectReference | None:
    """The object that seems meant for a link's target, but whose key does not apply to it."""
    unit, target = link_unit_of(op), link.target
    if unit is None or target is None:
        return None
    skipped = [(found, found.key) for found in declared_objects(unit) if found.key and not found.key.covers(target)]
    near = [found for found, key in skipped if (key.backend, key.format) == (target.backend, target.format)]
    others = [] if link.objects else [found for found, key in sorted(skipped, key=lambda pair: not pair[1].is_cpu)]
    return next(iter(near + others), None)
