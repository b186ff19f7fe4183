"""What IREE's linker does with a link unit: which files it takes in, and what it cannot find."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path

from halflow_compiler.abi.binary import ElfFile, Format, references_in
from halflow_compiler.abi.calls import calls_to, externals_in
from halflow_compiler.abi.library import Link, LinkedObject
from halflow_compiler.abi.objects import LINK_UNITS, ObjectReference, declared_objects, is_prebuilt, link_unit_of
from halflow_compiler.abi.signature import CSignature, Linkage, signature_of
from halflow_parser.ir.tree import Op

# IREE links its own microkernels, and a few functions of libc, into the code that it generates.
# Objects cannot use them.
BUILT_IN = re.compile(r"_*iree_\w+|vmvx\..+|(ceil|exp|floor|fma|fmod|pow|rint|round)f?|mem(cpy|move|set)")


def direct_calls(unit: Op) -> list[CSignature]:
    """The functions that the linker must find for a unit."""
    signatures = (signature_of(op) for op in externals_in(unit) if calls_to(op))
    return [signature for signature in signatures if signature and signature.linkage is not Linkage.RUNTIME]


def loaded_files(unit: Op, link: Link) -> list[tuple[LinkedObject, ElfFile]]:
    """The machine code that IREE's linker takes in: every object, and the members of an archive that are needed."""
    needed = {signature.symbol for signature in direct_calls(unit)}
    waiting = [
        (linked, file)
        for linked in (link.objects if link.is_cpu and not is_prebuilt(unit) else ())
        if linked.binary and linked.is_linked_by_iree and Path(linked.reference.path).suffix != ".bc"
        for file in (linked.binary.files if linked.binary.format is not Format.BITCODE else ())
        if file.architecture == link.architecture
    ]
    loaded = []
    while ready := next((pair for pair in waiting if _is_loaded(*pair, needed)), None):
        waiting.remove(ready)
        needed.update(ready[1].undefined)
        loaded.append(ready)
    return loaded


def embedded_files(unit: Op, link: Link) -> list[tuple[LinkedObject, ElfFile]]:
    """The same, if they go to IREE's own linker and loader, which have no libraries."""
    return loaded_files(unit, link) if link.is_embedded else []


def surviving_references(unit: Op, files: list[ElfFile]) -> set[tuple[ElfFile, str]]:
    """The symbols that each file still needs, once the linker has dropped the sections that nothing leads to."""
    homes = {
        name: (file, each.address[0]) for file in files[::-1] for name, each in file.symbols.items() if each.is_exported
    }
    called = {signature.symbol for signature in direct_calls(unit)}
    live = {home for name, home in homes.items() if name in called or not home[0].symbols[name].is_hidden}
    by_section = defaultdict(list)
    for file in files:
        for reference in references_in(file):
            by_section[file, reference.place[0]].append(reference)
    queue, needed = list(live), set()
    for file, section in queue:
        for reference in by_section[file, section]:
            needed.add((file, reference.name))
            home = (file, reference.target[0]) if reference.target else homes.get(reference.name)
            if home and home not in live:
                live.add(home)
                queue.append(home)
    return needed


def _is_loaded(linked: LinkedObject, file: ElfFile, needed: set[str]) -> bool:
    is_member = linked.binary is not None and linked.binary.format is Format.ARCHIVE
    return not is_member or any(name in file.symbols and file.symbols[name].is_exported for name in needed)


def is_unresolved(signature: CSignature, link: Link) -> bool:
    """Whether IREE's linker surely cannot find a function that is called directly."""
    if signature.linkage is Linkage.RUNTIME or not calls_to(signature.op) or BUILT_IN.fullmatch(signature.symbol):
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
