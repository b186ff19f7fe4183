"""What is known about the objects of a link unit. Each file is read once for as long as it stays the same."""

from __future__ import annotations

import functools
from pathlib import Path

from msgspec import Struct

from halflow_compiler.abi.binary import Binary, DamagedObjectError, read_binary
from halflow_compiler.abi.ctype import Prototype
from halflow_compiler.abi.dwarf import read_prototypes
from halflow_compiler.abi.locating import Whereabouts, locate
from halflow_compiler.abi.objects import ObjectReference, link_unit_of, objects_for, targets_of
from halflow_compiler.abi.signature import CSignature, signature_of
from halflow_compiler.diagnostics import FilePosition
from halflow_compiler.model.targets import Target
from halflow_compiler.settings import Settings
from halflow_parser.ir.attributes import Attribute, DenseAttr
from halflow_parser.ir.tree import Op

_CACHED_FILES = 128
_LARGEST_OBJECT = 1 << 30
_LINKED_SUFFIXES = (".o", ".obj", ".a", ".lib", ".bc")

Identity = tuple[int, int, int, int] | None


class Contents:
    """One object: its symbols, or why it has none."""

    def __init__(self, binary: Binary | None, problem: str = "", position: FilePosition | None = None) -> None:
        self.binary = binary
        self.problem = problem
        self.position = position  # of a compile error
        self.inputs: dict[Path, Identity] = {}  # the files that it was built from

    @functools.cached_property
    def prototypes(self) -> dict[str, Prototype]:
        """By symbol. As for the linker, an archive's first definition wins."""
        return {
            name: prototype
            for file in (reversed(self.binary.files) if self.binary else ())
            for name, prototype in read_prototypes(file).items()
            if file.symbols[name].is_exported or not (self.binary and self.binary.definer(name))
        }


class LinkedObject(Struct, frozen=True, eq=False):
    reference: ObjectReference
    whereabouts: Whereabouts
    stored: Contents | None  # of the embedded data, or of the file as it is on disk
    built: Contents | None  # of its source, compiled for this machine where the object is missing, stale or lacks DWARF

    @property
    def name(self) -> str:
        return Path(self.reference.path).name or "the embedded object"

    @property
    def binary(self) -> Binary | None:
        """What a run links: the build from source if the object is missing or stale."""
        if self.whereabouts.needs_build and self.built and self.built.binary:
            return self.built.binary
        return self.stored.binary if self.stored else None

    @property
    def is_linked_by_iree(self) -> bool:
        """For a CPU, IREE goes by the extension and skips every other file."""
        return Path(self.reference.path).suffix in _LINKED_SUFFIXES

    def prototype(self, symbol: str) -> Prototype | None:
        order = (self.built, self.stored) if self.whereabouts.needs_build else (self.stored, self.built)
        return next((found for contents in order if contents and (found := contents.prototypes.get(symbol))), None)


class Link(Struct, frozen=True, eq=False):
    """A link unit, as it is compiled for one target."""

    target: Target | None  # None when the text does not say
    objects: list[LinkedObject]

    @property
    def is_cpu(self) -> bool:
        return self.target is None or self.target.is_cpu

    @property
    def architecture(self) -> str | None:
        return (self.target.triple_architecture or self.target.format_architecture) if self.target else None

    @property
    def pointer_size(self) -> int:
        return 4 if (self.architecture or "").endswith("_32") else 8

    @property
    def is_embedded(self) -> bool:
        """Whether it links without libc or any other library."""
        return self.target is not None and self.target.format.startswith("embedded-elf")

    @property
    def is_fully_known(self) -> bool:
        """Whether a symbol that no object shows is surely in none."""
        binaries = [linked.binary for linked in self.objects]
        if not all(binary and not binary.is_opaque for binary in binaries):
            return False
        files = (file for binary in binaries if binary for file in binary.files)
        return all(self.architecture in (None, file.architecture) for file in files)

    @property
    def consulted(self) -> list[Path]:
        """The files whose appearing, changing or vanishing may change these facts."""
        built = (path for linked in self.objects if linked.built for path in linked.built.inputs)
        return [*(path for linked in self.objects for path in linked.whereabouts.consulted), *built]

    def definer(self, symbol: str) -> LinkedObject | None:
        return next((linked for linked in self.objects if linked.binary and linked.binary.definer(symbol)), None)

    def prototype(self, symbol: str) -> Prototype | None:
        definer = self.definer(symbol)
        return definer.prototype(symbol) if definer else None


class Definition(Struct, frozen=True, eq=False):
    """The C function behind an external declaration."""

    signature: CSignature
    linked: LinkedObject
    prototype: Prototype | None  # None without debug information or a source


def links_of(op: Op, mlir_path: Path | None, settings: Settings) -> list[Link]:
    """One for each target of the link unit that the op is, or is in."""
    unit = link_unit_of(op)
    if unit is None:
        return []
    targets: list[Target | None] = [*targets_of(unit)] or [None]
    return [
        Link(target, [_inspect(reference, target, mlir_path, settings) for reference in objects_for(unit, target)])
        for target in targets
    ]


def definition_of(external: Op, mlir_path: Path | None, settings: Settings) -> Definition | None:
    """For a declaration or a ukernel op; an x86-64 object is preferred."""
    for link in sorted(links_of(external, mlir_path, settings), key=lambda link: link.architecture != "x86_64"):
        signature = signature_of(external, link.pointer_size)
        if signature and (linked := link.definer(signature.symbol)):
            return Definition(signature, linked, linked.prototype(signature.symbol))
    return None


def read_file(path: Path) -> Contents:
    return _read_file(path, _identity(path))


def _inspect(reference: ObjectReference, target: Target | None, path: Path | None, settings: Settings) -> LinkedObject:
    is_cpu = target is None or target.is_cpu
    if reference.data is not None:
        embedded = _read_embedded(reference) if is_cpu else None
        return LinkedObject(reference, Whereabouts(None, None, False, ()), embedded, None)
    found = locate(reference.path, path, settings)
    stored = read_file(found.path) if found.path and is_cpu else None
    lacks_dwarf = found.source and stored and stored.binary and not stored.prototypes
    # The compiler here builds for a 64-bit machine, which says nothing about `size_t` on a 32-bit one.
    is_buildable = is_cpu and settings.is_trusted and Link(target, []).pointer_size == 8
    source = found.source if is_buildable and (found.needs_build or lacks_dwarf) else None
    return LinkedObject(reference, found, stored, _read_source(source, settings) if source else None)


def _identity(path: Path) -> Identity:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def _read_bytes(content: bytes) -> Contents:
    try:
        return Contents(read_binary(content))
    except DamagedObjectError as error:
        return Contents(None, str(error))


@functools.lru_cache(maxsize=_CACHED_FILES)
def _read_file(path: Path, identity: Identity) -> Contents:
    if identity is not None and identity[0] > _LARGEST_OBJECT:
        return Contents(None)
    try:
        return _read_bytes(path.read_bytes())
    except OSError as error:
        return Contents(None, f"cannot be read: {error.strerror}")


@functools.lru_cache(maxsize=_CACHED_FILES)
def _slot(_key: Attribute | tuple[Path, Settings] | None) -> list[Contents]:
    """A place for one cached result whose inputs cannot all be part of the key."""
    return []


def _read_embedded(reference: ObjectReference) -> Contents:
    # A resource's name says nothing about its bytes.
    slot = _slot(reference.data) if isinstance(reference.data, DenseAttr) else []
    if not slot:
        content = reference.embedded_bytes()
        slot.append(Contents(None) if content is None else _read_bytes(content))
    return slot[0]


def _read_source(source: Path, settings: Settings) -> Contents:
    slot = _slot((source, settings))
    if not slot or any(_identity(path) != identity for path, identity in slot[0].inputs.items()):
        slot[:] = [_compile(source, settings)]
    return slot[0]


def _compile(source: Path, settings: Settings) -> Contents:
    from halflow_compiler.abi import building  # its imports would slow every cold check down

    before = _identity(source)
    try:
        built = building.build(source, settings)
        contents, inputs = _read_bytes(built.path.read_bytes()), built.inputs
    except building.ObjectError as error:
        contents, inputs = Contents(None, str(error), error.position), (error.position.path,) if error.position else ()
    except OSError as error:
        contents, inputs = Contents(None, f"the build of {source.name} cannot be read: {error.strerror}"), ()
    contents.inputs = {**{path: _identity(path) for path in inputs}, source: before}
    return contents
