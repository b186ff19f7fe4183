"""The IR: ops, blocks, regions and values, each with its place in the text.

Positions count characters of the Python string. They are stored relative to the op that holds them, so an edit moves
only the ops around it. Only the parser changes a tree; everyone else reads it.
"""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from halflow_parser.ir.attributes import DYNAMIC, Attribute, BlobAttr, as_integer, as_integers, as_string
from halflow_parser.ir.types import UNKNOWN, Type
from halflow_parser.ops.definitions import OpDefinition
from halflow_parser.text.editable import Excerpt, Text

T = TypeVar("T")

# Pseudo-ops, for the parts of a file that are not operations.
DOCUMENT = "#document"
ALIAS = "#alias"  # `symbol` is `#name` or `!name`; the attribute `value` is what it stands for
RESOURCES = "#resources"  # `{-# ... #-}`
LOG = "#log"  # what the compiler printed after a dump
INVALID = "#invalid"  # text where no op starts
_NO_TRAITS = OpDefinition("", "")


class Span(NamedTuple):
    """Absolute offsets in the current text, the end excluded."""

    start: int
    end: int


class Location(NamedTuple):
    """A range relative to an op. It follows the op through edits elsewhere."""

    op: Op
    start: int
    end: int

    @property
    def span(self) -> Span:
        origin = self.op.start
        return Span(origin + self.start, origin + self.end)

    @property
    def text(self) -> str:
        origin = self.op.start
        return self.op.document.text[origin + self.start : origin + self.end]


class Note(NamedTuple):
    """Something the parser saw in an op's own text, with offsets relative to the op."""

    kind: str
    start: int
    end: int
    detail: str = ""


class Value:
    """A result of `op`, or an argument of one of its blocks."""

    __slots__ = ("block", "end", "index", "name", "op", "shadows", "start", "type", "uses")

    def __init__(self, name: str, type_: Type, op: Op, start: int = 0, end: int = 0) -> None:
        self.name = name  # `%x`; `%x#1` for a member of `%x:2`; "" when the text gives none
        self.type = type_
        self.op = op
        self.block: Block | None = None  # set for a block argument
        self.index = 0  # among the op's results or the block's arguments
        self.start, self.end = start, end
        self.uses: list[Use] = []
        self.shadows: Value | None = None  # the earlier value that this one wrongly redefines

    @property
    def producer(self) -> Op | None:
        """The op that computes this value; None for a block argument or an undefined name."""
        return self.op if self.block is None and self is not UNDEFINED else None

    @property
    def location(self) -> Location:
        return Location(self.op, self.start, self.end)

    def __repr__(self) -> str:
        return f"{self.name}: {self.type}"


class Use:
    """One `%name` in the text of `op`."""

    __slots__ = ("end", "is_early", "name", "op", "start", "type", "value")

    def __init__(self, name: str, op: Op, start: int, end: int) -> None:
        self.name = name
        self.op = op
        self.start, self.end = start, end
        self.type: Type = UNKNOWN  # what this op spells or implies; `value.type` is what the definition says
        self.value = UNDEFINED
        self.is_early = False  # the definition comes later in the text

    @property
    def location(self) -> Location:
        return Location(self.op, self.start, self.end)

    def is_in(self, groups: str) -> bool:
        """Whether this is an operand that a trait names, as in `use.is_in(op.traits.writes)`."""
        return groups == "*" or any(self in self.op.groups.get(group, ()) for group in groups.split())

    def __repr__(self) -> str:
        return self.name


class Successor:
    """One `^label(%a, ...)` in a branch. Its operands are also among the op's."""

    __slots__ = ("block", "end", "label", "start", "uses")

    def __init__(self, label: str, start: int, end: int) -> None:
        self.label = label
        self.start, self.end = start, end
        self.uses: list[Use] = []
        self.block: Block | None = None


class Block:
    __slots__ = ("arguments", "end", "label", "ops", "region", "start")

    def __init__(self, region: Region, label: str = "", start: int = 0, end: int = 0) -> None:
        self.region = region
        self.label = label  # `^bb0`, or "" for an entry block without one
        self.start, self.end = start, end  # of the label, relative to `region.op`
        self.arguments: list[Value] = []
        self.ops: list[Op] = []  # as written: an implicit terminator is absent

    @property
    def last_op(self) -> Op | None:
        return self.ops[-1] if self.ops else None


class Region:
    __slots__ = ("blocks", "closing_indent", "end", "name", "op", "start")

    def __init__(self, op: Op, start: int = 0) -> None:
        self.op = op
        self.name = ""  # as the op's definition calls it
        self.start = self.end = start  # from `{` to after `}`, relative to `op`
        self.blocks: list[Block] = []  # never empty
        self.closing_indent = -1  # where the parser takes an outdented line for a missing `}`

    @property
    def entry(self) -> Block:
        return self.blocks[0]

    @property
    def ops(self) -> list[Op]:
        return self.blocks[0].ops if len(self.blocks) == 1 else [op for block in self.blocks for op in block.ops]


class Op:
    """An operation. Custom, generic and older spellings of one op give the same names and values here.

    Operand groups, attributes and regions have the names of the op's definition in `dialects/`, which follow MLIR's.
    """

    __slots__ = (
        "attribute_spans",
        "attributes",
        "block",
        "definition",
        "edited_children",
        "facts",
        "groups",
        "is_generic",
        "length",
        "name",
        "name_end",
        "name_start",
        "notes",
        "offset",
        "parent",
        "regions",
        "results",
        "revision",
        "successors",
        "symbol",
        "symbols",
        "understood",
        "uses",
    )

    def __init__(self, name: str, parent: Op | None = None, offset: int = 0) -> None:
        self.name = name  # today's full name: `func.return` for `return`
        self.parent = parent
        self.block: Block | None = None
        self.offset = offset  # from the start of the parent
        self.length = 0
        self.name_start = self.name_end = 0
        self.definition: OpDefinition | None = None
        # False for an unknown or broken op, which has results, uses and regions but no groups, and few attributes.
        self.understood = False
        self.is_generic = False
        self.symbol: str | None = None  # the symbol it defines; for an op not understood, the one it may define
        self.results: list[Value] = []
        self.uses: list[Use] = []  # every `%name` it reads, in the order of the text
        self.groups: dict[str, list[Use]] = {}
        self.attributes: dict[str, Attribute] = {}
        self.attribute_spans: dict[str, tuple[int, int]] = {}
        self.regions: list[Region] = []  # only those that are written, in the order of the text
        self.successors: list[Successor] = []
        self.notes: list[Note] = []
        self.revision = 0  # grows with each edit inside
        # For each of the latest revisions, the child that it lay in; None if children were replaced.
        self.edited_children: tuple[Op | None, ...] = ()
        self.symbols: dict[str, Op] | None = None  # kept by `symbols_of` until a direct child is replaced
        self.facts: dict[object, Any] | None = None

    def __repr__(self) -> str:
        return f"<{self.name} at {self.start}>"

    @property
    def start(self) -> int:
        start, op = self.offset, self.parent
        while op is not None:
            start, op = start + op.offset, op.parent
        return start

    @property
    def extent(self) -> Location:
        """The whole op, from its results to its end."""
        return Location(self, 0, self.length)

    @property
    def location(self) -> Location:
        """The op's name."""
        return Location(self, self.name_start, self.name_end)

    def attribute_location(self, name: str) -> Location:
        """Where an attribute's value is written, else the op's name."""
        span = self.attribute_spans.get(name)
        return Location(self, *span) if span else self.location

    @property
    def traits(self) -> OpDefinition:
        """Its definition, or one with no traits if the op is unknown or broken."""
        definition = self.definition
        return definition if definition and (self.understood or definition.format is None) else _NO_TRAITS

    @property
    def is_opaque(self) -> bool:
        """Whether we have no format for it, so that not being `understood` is no fault of its text."""
        return self.definition is None or self.definition.format is None

    @property
    def result(self) -> Value:
        return self.results[0]

    def operands(self, group: str | None = None) -> list[Value]:
        """The values of one group, or of all groups in the order of the generic form."""
        if group is not None:
            return [use.value for use in self.groups.get(group, ())]
        if not self.understood:
            return [use.value for use in self.uses]
        return [use.value for uses in self.groups.values() for use in uses]

    def operand(self, group: str) -> Value:
        return self.groups[group][0].value

    def optional_operand(self, group: str) -> Value | None:
        uses = self.groups.get(group)
        return uses[0].value if uses else None

    def mixed(self, group: str) -> list[int | Value]:
        """A list such as `[0, %i]`, from the attribute `static_GROUP` and the operands of the group."""
        values = iter(self.operands(group))
        return [next(values, UNDEFINED) if n == DYNAMIC else n for n in self.integers(f"static_{group}") or ()]

    def integer(self, name: str) -> int | None:
        return as_integer(self.attributes.get(name))

    def integers(self, name: str) -> list[int] | None:
        return as_integers(self.attributes.get(name))

    def string(self, name: str) -> str | None:
        return as_string(self.attributes.get(name))

    def region(self, name: str) -> Region | None:
        return next((region for region in self.regions if region.name == name), None)

    def region_at(self, position: int) -> Region | None:
        """The region whose braces hold a position that is relative to this op."""
        return next((region for region in self.regions if region.start < position < region.end), None)

    @property
    def children(self) -> list[Op]:
        return self.regions[0].ops if len(self.regions) == 1 else [op for region in self.regions for op in region.ops]

    def walk(self) -> Iterator[Op]:
        """This op and all inside it, in the order of the text."""
        stack = [self]
        while stack:
            op = stack.pop()
            yield op
            if op.regions:
                stack.extend(reversed(op.children))

    def descendant_at(self, offset: int) -> Op | None:
        """The innermost op inside this one whose text holds an absolute offset or ends at it."""
        op, offset = self, offset - self.start
        while True:
            ops = op.children
            index = bisect.bisect_right(ops, offset, key=lambda child: child.offset) - 1
            if index < 0 or offset > ops[index].offset + ops[index].length:
                return None if op is self else op
            op, offset = ops[index], offset - ops[index].offset

    def ancestors(self) -> Iterator[Op]:
        op = self.parent
        while op is not None:
            yield op
            op = op.parent

    def enclosing(self, *names: str) -> Op | None:
        op = self.parent
        while op is not None and op.name not in names:
            op = op.parent
        return op

    @property
    def document(self) -> Document:
        op = self
        while op.parent is not None:
            op = op.parent
        assert isinstance(op, Document)
        return op


class Document(Op):
    """The part of a file between `// -----` lines: an implicit module, with its aliases among its children."""

    __slots__ = ("aliases", "is_dump", "is_misindented", "source", "unclosed")

    def __init__(self, source: Text, offset: int) -> None:
        super().__init__(DOCUMENT, None, offset)
        self.source = source
        self.aliases: dict[str, Op] = {}  # by `#name` or `!name`
        self.is_dump = False  # one dump of `--mlir-print-ir-after-all`, which may be a function cut from its module
        self.unclosed: set[Op] = set()  # the ops that lack a `}`
        self.is_misindented = False  # its braces were followed where its indentation says otherwise

    @property
    def text(self) -> str:
        """The text of the whole file, which spans refer to."""
        return self.source.text

    @property
    def resources(self) -> dict[str, Excerpt]:
        """The `0x...` text of each `dense_resource`. Its first four bytes give the alignment."""
        sections = (op for op in self.children if op.name == RESOURCES)
        entries = (entry for op in sections for entry in op.attributes.items())
        return {name: blob.contents for name, blob in entries if isinstance(blob, BlobAttr)}


UNDEFINED = Value("", UNKNOWN, Op(INVALID))
"""The value of a use whose name is not in scope."""


def cached_on_op(compute: Callable[[Op], T]) -> Callable[[Op], T]:
    """Remembers a fact until the op is edited. It must follow from the op and what is inside it alone."""

    @functools.wraps(compute)
    def lookup(op: Op) -> T:
        if (facts := op.facts) is None:
            facts = op.facts = {}
        if compute not in facts:
            facts[compute] = compute(op)
        fact: T = facts[compute]
        return fact

    return lookup
