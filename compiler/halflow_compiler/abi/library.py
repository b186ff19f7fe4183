"""What is known about the objects of a link unit. Each file is read once for as long as it stays the same."""

from __future__ import annotations

import functools
from pathlib import Path

from msgspec import Struct

from halflow_compiler.abi.binary import MARK, Binary, DamagedObjectError, Format, read_binary
from halflow_compiler.abi.ctype import Prototype
from halflow_compiler.abi.dwarf import read_prototypes
from halflow_compiler.abi.locating import Whereabouts, locate
from halflow_compiler.abi.objects import ObjectReference, link_unit_of, objects_for, targets_of
from halflow_compiler.abi.processors import X86_64, Processor, processor_of
from halflow_compiler.abi.signature import CSignature, signature_of
from halflow_compiler.abi.sources import Identity, identity
from halflow_compiler.diagnostics import FilePosition
from halflow_compiler.model.targets import Target
from halflow_compiler.settings import Settings
from halflow_parser.ir.attributes import Attribute, DenseAttr
from halflow_parser.ir.tree import Op

_CACHED_FILES = 128
_LARGEST_OBJECT = 1 << 30
_LINKED_SUFFIXES = (".o", ".obj", ".a", ".lib", ".bc")


class Contents:
    """The bytes of one object, or why they cannot be had. What they mean is read when it is first asked for."""

    def __init__(self, content: bytes | None, failure: str = "", *, folder: Path | None = None) -> None:
        self.content = content
        self.failure = failure  # completes "kernel.o ...", or is a whole clause about a source
        self.position: FilePosition | None = None  # of a compile error
        self.inputs: dict[Path, Identity] = {}  # the files that it was built from
        self._folder = folder

    @functools.cached_property
    def _read(self) -> Binary | DamagedObjectError | None:
        if self.content is None:
            return None
        try:
            binary = read_binary(self.content)
            if binary.format is not Format.BITCODE:
                return binary
            from halflow_compiler.abi.building import bitcode_as_elf  # its imports would slow every cold check down

            compiled = bitcode_as_elf(self.content)
            return Binary(Format.BITCODE, read_binary(compiled).files if compiled else ())
        except DamagedObjectError as error:
            return error

    @property
    def binary(self) -> Binary | None:
        return self._read if isinstance(self._read, Binary) else None

    @property
    def is_made_by_halflow(self) -> bool:
        return MARK.encode() in (self.content or b"")

    @property
    def damage(self) -> str:
        """Why no linker could read it. Completes "kernel.o ..."."""
        return str(self._read) if isinstance(self._read, DamagedObjectError) else ""

    @functools.cached_property
    def prototypes(self) -> dict[str, Prototype]:
        """By symbol. As for the linker, an archive's first definition wins."""
        return {
            name: prototype
            for file in (reversed(self.binary.files) if self.binary else ())
            for name, prototype in read_prototypes(file, self._folder).items()
            if file.symbols[name].is_exported or not (self.binary and self.binary.definer(name))
        }


class LinkedObject(Struct, frozen=True, eq=False):
    reference: ObjectReference
    whereabouts: Whereabouts
    stored: Contents | None  # of the embedded data, or of the file as it is on disk
    built: Contents | None  # of its source, compiled where the object is missing, stale or lacks debug information

    @property
    def name(self) -> str:
        return Path(self.reference.path).name or "the embedded object"

    @property
    def contents(self) -> Contents | None:
        """What a run links: the build from source if the object is missing or stale."""
        return self.built if self.whereabouts.needs_build and self.built else self.stored

    @property
    def binary(self) -> Binary | None:
        return self.contents.binary if self.contents else None

    @property
    def consulted(self) -> list[Path]:
        """The files whose appearing, changing or vanishing may change these facts."""
        return [*self.whereabouts.consulted, *(self.built.inputs if self.built else ())]

    @property
    def is_linked_by_iree(self) -> bool:
        """For a CPU, IREE goes by the extension and skips every other file."""
        return Path(self.reference.path).suffix in _LINKED_SUFFIXES

    def prototype(self, symbol: str) -> Prototype | None:
        order = (self.contents, self.built)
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
    def processor(self) -> Processor:
        return processor_of(self.target)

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
        stored = (linked.binary for linked in self.objects if linked.contents is linked.stored)
        files = (file for binary in stored if binary for file in binary.files)
        return all(self.architecture in (None, file.architecture) for file in files)

    def definer(self, symbol: str) -> LinkedObject | None:
        return next((linked for linked in self.objects if linked.binary and linked.binary.definer(symbol)), None)

    def defines_function(self, symbol: str) -> bool:
        linked = self.definer(symbol)
        file = linked.binary.definer(symbol) if linked and linked.binary else None
        return file is not None and file.symbols[symbol].is_function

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
        Link(target, [inspect(reference, target, mlir_path, settings) for reference in objects_for(unit, target)])
        for target in targets
    ]


def definition_of(external: Op, mlir_path: Path | None, settings: Settings) -> Definition | None:
    """For a declaration or a ukernel op; an x86-64 object is preferred."""
    for link in sorted(links_of(external, mlir_path, settings), key=lambda link: link.architecture != X86_64):
        signature = signature_of(external, link.processor)
        if signature and (linked := link.definer(signature.symbol)):
            return Definition(signature, linked, linked.prototype(signature.symbol))
    return None


def read_file(path: Path) -> Contents:
    return _read_file(path, identity(path))


def inspect(
    reference: ObjectReference,
    target: Target | None,
    mlir_path: Path | None,
    settings: Settings,
    processor: Processor | None = None,
) -> LinkedObject:
    """Finds an object, and builds it where that is needed: for the target's processor, unless another is given."""
    if reference.data is not None:
        return LinkedObject(reference, Whereabouts(), _read_embedded(reference), None)
    found = locate(reference.path, mlir_path, settings)
    stored = read_file(found.path) if found.path else None
    source = found.c_source if target is None or target.is_cpu else None
    if source is None or not (found.needs_build or (stored and stored.binary and not stored.prototypes)):
        return LinkedObject(reference, found, stored, None)
    slot = _slot((source, processor := processor or processor_of(target), settings))
    if not slot or any(identity(path) != known for path, known in slot[0].inputs.items()):
        slot[:] = [_compile(source, processor, settings, found.consulted)]
    return LinkedObject(reference, found, stored, slot[0])


@functools.lru_cache(maxsize=_CACHED_FILES)
def _read_file(path: Path, known: Identity) -> Contents:
    if known is not None and known[0] > _LARGEST_OBJECT:
        return Contents(None, "is larger than 1 GiB, the most that halflow reads")
    try:
        return Contents(path.read_bytes(), folder=path.parent)
    except OSError as error:
        return Contents(None, f"cannot be read: {error.strerror}")


@functools.lru_cache(maxsize=_CACHED_FILES)
def _slot(_key: Attribute | tuple[Path, Processor, Settings] | None) -> list[Contents]:
    """A place for one cached result whose inputs cannot all be part of the key."""
    return []


def _read_embedded(reference: ObjectReference) -> Contents:
    # A resource's name says nothing about its bytes.
    slot = _slot(reference.data) if isinstance(reference.data, DenseAttr) else []
    if not slot:
        content = reference.embedded_bytes()
        slot.append(Contents(content, "has data that is elided or malformed" if content is None else ""))
    return slot[0]


def _compile(source: Path, processor: Processor, settings: Settings, consulted: tuple[Path, ...]) -> Contents:
    from halflow_compiler.abi import building  # its imports would slow every cold check down

    before = {path: identity(path) for path in consulted}
    # Without a cross compiler, a build for another 64-bit machine still shows the prototypes.
    if processor.pointer_size == 8 and not building.can_build_for(processor):
        processor = building.this_machine()
    try:
        built = building.build(source, processor, settings)
        contents, inputs = Contents(built.content), built.paths
    except building.BuildError as error:
        contents, inputs = Contents(None, str(error)), [error.position.path] if error.position else []
        contents.position = error.position
    contents.inputs = {path: identity(path) for path in inputs} | before
    return contents
