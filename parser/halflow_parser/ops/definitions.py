"""Known ops, declared once as data. The tables in `dialects/` drive parsing, type checks, completion and hover.

docs/extending.md describes the three small languages used here: signatures, formats and constraints.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from halflow_parser.ops.signatures import OpSignature, parse_signature
from halflow_parser.ops.vocabulary import known_op

# A dialect is declared in `dialects/NAME.py` and `dialects/NAME_*.py`, which load when a file first uses it.
# These small ones share a module.
_SHARED_MODULES = {
    "bufferization": "tensor",
    "builtin": "func",
    "cf": "scf",
    "check": "util",
    "chlo": "stablehlo",
    "complex": "math",
    "hal_inline": "inline_hal",
    "hal_loader": "inline_hal",
    "index": "arith",
    "io_parameters": "hal",
    "iree_encoding": "tensor",
    "iree_linalg_ext": "linalg",
    "iree_tensor_ext": "flow",
    "tosa": "stablehlo",
    "ub": "arith",
}
PROPERTY_STYLES = {
    "<>": "`<{} = ...>`",
    "<{}>": "`<{{{} = ...}}>`",
    "()": "`{}(...)`",
    "=": "`{} = ...`",
    "=,": "`{} = ...`",
}
_LOW_LEVEL_DIALECTS = ("amdgpu.", "gpu.", "llvm.", "memref.", "nvgpu.", "nvvm.", "rocdl.", "scf.", "vector.")


class OpDefinition(Struct, frozen=True, eq=False):
    name: str
    summary: str
    types: str = ""  # the signature: "lhs: same(result), rhs: same(result) -> result: float-like"
    format: str | None = None  # without one, the custom form is read loosely, and the op is not `understood`
    regions: str = ""  # names, in the order of the generic form; the last may repeat
    attributes: str = ""  # those that `attr-dict` also takes outside braces; `isExact=exact` gives the spelling
    enums: Mapping[str, str] = {}  # an attribute's cases, in the order of their numbers
    constraints: str = ""
    # The syntax varies between IREE releases, so a spelling that we cannot read is not an error.
    is_drifting: bool = False
    # How IREE 3.14 wants `attributes` written if it refuses them in braces: a key of PROPERTY_STYLES ("=," has commas).
    property_style: str = ""

    # Traits. The first four name operand groups, or are "*" for every buffer that an op without a format takes.
    reads: str = ""
    writes: str = ""
    views: str = ""  # the op's buffer results point into these
    measures: str = ""  # only their shape is asked for
    passes_address: bool = False  # if an operand is a buffer or its address, the results are too
    is_constant: bool = False
    is_loop_index: bool = False  # the position in a loop of the structured op around it
    is_low_level: bool = False  # it belongs to code that spells out its own loops and indices
    needs_thread: bool = False  # only one thread of a GPU can run it: it asks which, or trades values with others
    is_barrier: bool = False  # the threads of a workgroup wait for each other at it
    is_symbol_table: bool = False
    is_isolated: bool = False  # its regions see no value from outside
    is_terminator: bool = False
    parents: str = ""  # the ops that it may stand directly in, such as "scf.while linalg.*"; "" for any
    # The terminator of each region's blocks; the last may repeat. With `?`, one that hands on nothing may be left out.
    ends_with: str = ""
    # What each region's terminator hands on, as a signature's rules: "same(results)", "element(outputs)". "returns"
    # is the results of `function_type`, and "any" is not checked.
    yields: str = ""
    refers_to: str = ""  # "callee=func.func": an attribute that names a symbol, and the op that must define it

    @property
    def signature(self) -> OpSignature:
        return parse_signature(self.types)


template = functools.partial(OpDefinition, "", "")
"""What several ops have alike: all but the name and the summary."""

_DEFINITIONS: dict[str, OpDefinition] = {}
_OLD_NAMES: dict[str, str] = {}


def declare(*definitions: OpDefinition) -> None:
    for definition in definitions:
        if definition.name in _DEFINITIONS:
            raise ValueError(f"{definition.name} is declared twice")
        is_low_level = definition.is_low_level or definition.name.startswith(_LOW_LEVEL_DIALECTS)
        _DEFINITIONS[definition.name] = replace(definition, is_low_level=is_low_level)


def declare_alike(dialect: str, common: OpDefinition, /, **summaries: str) -> None:
    """Declares ops that differ from a `template` only in name and summary."""
    declare(*(replace(common, name=f"{dialect}.{name}", summary=summary) for name, summary in summaries.items()))


def declare_old_name(old: str, new: str) -> None:
    """`old` must belong to a dialect of the module that declares `new`."""
    _OLD_NAMES[old] = new


@functools.cache
def _modules() -> list[str]:
    return sorted(file.stem for file in Path(__file__).parent.glob("dialects/[!_]*.py"))


@functools.lru_cache(maxsize=256)
def _load(dialect: str) -> None:
    for module in _modules():
        if module == _SHARED_MODULES.get(dialect) or f"{module}_".startswith(f"{dialect}_"):
            importlib.import_module(f"{__package__}.dialects.{module}")


def find_definition(name: str) -> OpDefinition | None:
    """The definition of an op, by today's name or an older one."""
    if definition := _DEFINITIONS.get(name):
        return definition
    _load(name.partition(".")[0])
    return _DEFINITIONS.get(_OLD_NAMES.get(name, name))


@functools.lru_cache(maxsize=1024)
def own_attributes(name: str) -> tuple[str, ...]:
    """The attributes that belong to an op, unlike those that anyone may add to it."""
    definition, known = find_definition(name), known_op(name)
    declared = [entry.partition("=")[0] for entry in definition.attributes.split()] if definition else []
    return tuple(dict.fromkeys(declared + (known.attributes.split() if known else [])))


def all_definitions() -> list[OpDefinition]:
    for module in _modules():
        _load(module)
    return sorted(_DEFINITIONS.values(), key=lambda definition: definition.name)
