"""What IREE's linker does with a link unit: which files it takes in, and what it cannot find."""

from __future__ import annotations

import re
from collections.abc import Iterator

from halflow_compiler.abi.binary import ElfFile, Format
from halflow_compiler.abi.calls import calls_to, externals_in
from halflow_compiler.abi.library import Link, LinkedObject
from halflow_compiler.abi.objects import LINK_UNITS, ObjectReference, declared_objects, is_prebuilt, link_unit_of
from halflow_compiler.abi.signature import CSignature, Linkage, signature_of
from halflow_parser.ir.tree import Op

# IREE links its own microkernels, and a few functions of libc, into the code that it generates.
# Objects cannot use them.
_BUILT_IN = re.compile(r"_*iree_\w+|vmvx\..+|(ceil|exp|floor|fma|fmod|pow|rint|round)f?|mem(cpy|move|set)")


def direct_calls(unit: Op) -> list[CSignature]:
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


def is_unresolved(signature: CSignature, link: Link) -> bool:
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
