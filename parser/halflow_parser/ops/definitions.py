"""Known ops, declared once as data. The tables in `dialects/` drive parsing, type checks, completion and hover.

docs/extending.md describes the three small languages used here: signatures, formats and constraints.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from halflow_parser.ops.signatures import OpSignature, parse_signature

# The module of `dialects/` that declares each dialect. A dialect loads when a file first uses it.
_MODULES = {
    "affine": "affine",
    "arith": "arith",
    "bufferization": "tensor",
    "builtin": "func",
    "cf": "control_flow",
    "check": "util",
    "complex": "math",
    "flow": "flow",
    "func": "func",
    "gpu": "codegen",
    "hal": "hal",
    "index": "arith",
    "iree_codegen": "codegen",
    "iree_encoding": "tensor",
    "iree_linalg_ext": "linalg",
    "iree_tensor_ext": "flow",
    "linalg": "linalg",
    "llvm": "codegen",
    "math": "math",
    "memref": "memref",
    "scf": "control_flow",
    "stream": "stream",
    "tensor": "tensor",
    "ub": "arith",
    "util": "util",
    "vector": "vector",
}


class OpDefinition(Struct, frozen=True, eq=False):
    name: str
    summary: str
    types: str  # the signature: "lhs: same(result), rhs: same(result) -> result: float-like"
    format: str
    regions: str = ""  # names, in the order of the generic form; the last may repeat
    attributes: str = ""  # those that `attr-dict` also takes outside braces; `isExact=exact` gives the spelling
    enums: Mapping[str, str] = {}  # an attribute's cases, in the order of their numbers
    constraints: str = ""
    is_symbol_table: bool = False
    is_isolated: bool = False  # its regions see no value from outside
    is_terminator: bool = False
    # The syntax varies between IREE releases, so a spelling that we cannot read is not an error.
    is_drifting: bool = False
    # How IREE 3.14 wants `attributes` written if it refuses them in braces: "<>", "()", "=", or "=," with commas.
    property_style: str = ""

    @property
    def signature(self) -> OpSignature:
        return parse_signature(self.types)

    @property
    def snippet(self) -> str:
        """What follows the op's name, with LSP placeholders."""
        from halflow_parser.syntax.snippets import snippet_of

        return snippet_of(self)


_DEFINITIONS: dict[str, OpDefinition] = {}
_OLD_NAMES: dict[str, str] = {}


def declare(*definitions: OpDefinition) -> None:
    for definition in definitions:
        if _DEFINITIONS.setdefault(definition.name, definition) is not definition:
            raise ValueError(f"{definition.name} is declared twice")


def declare_alike(dialect: str, template: OpDefinition, /, **summaries: str) -> None:
    """Declares ops that differ from the template only in name and summary."""
    declare(*(replace(template, name=f"{dialect}.{name}", summary=summary) for name, summary in summaries.items()))


def declare_old_name(old: str, new: str) -> None:
    """`old` must belong to a dialect of the module that declares `new`."""
    _OLD_NAMES[old] = new


@functools.cache
def _load(module: str) -> None:
    importlib.import_module(f"halflow_parser.ops.dialects.{module}")


def find_definition(name: str) -> OpDefinition | None:
    """The definition of an op, by today's name or an older one."""
    if definition := _DEFINITIONS.get(name):
        return definition
    if module := _MODULES.get(name.partition(".")[0]):
        _load(module)
    return _DEFINITIONS.get(_OLD_NAMES.get(name, name))


def all_definitions() -> list[OpDefinition]:
    for module in _MODULES.values():
        _load(module)
    return sorted(_DEFINITIONS.values(), key=lambda definition: definition.name)
