"""The parts of one op that formats are made of: operands, their types, attributes and regions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable

from halflow_parser.ir.attributes import UNIT, Attribute, DictAttr
from halflow_parser.ir.tree import Region, Successor, Use, Value
from halflow_parser.ir.types import UNKNOWN, Type
from halflow_parser.syntax import scanner
from halflow_parser.syntax.attributes.reader import AttributeReader
from halflow_parser.syntax.scanner import ParseError, certain

_DIMENSIONS = scanner.ascii_pattern(r"\{\s*+(?:\}|%(?:[\w$.#%,-]|\s)*+(?![=:]))")
_NO_ENTRIES = DictAttr(())


class Draft:
    """What has been read of an op, but is not yet part of it."""

    __slots__ = ("arguments", "result_types", "types")

    def __init__(self) -> None:
        self.types: dict[str, list[Type]] = {}  # by operand or result group
        self.result_types: list[Type] | None = None  # of all results, when a format gives them in one list
        self.arguments: list[Value] = []  # for the entry block of the next region


class OpReader(AttributeReader, ABC):
    draft = Draft()

    @abstractmethod
    def region(self, name: str) -> Region:
        """Reads `{ ... }` into the current op. Its entry block gets the draft's arguments."""

    def at_operand(self) -> bool:
        """Whether a `%name` comes next that is not the result of the next op."""
        return self.character == "%" and not self.at_op_start()

    def at_op_start(self) -> bool:
        start = self.peek(scanner.OP_START)
        # A list that runs on into the results of the next line is one whose last operand is not yet typed.
        return start is not None and ("\n" not in start[0].partition("=")[0] or self.starts_line())

    def at_dictionary(self) -> bool:
        if self.character != "{" or self.at("{-#"):
            return False
        return not scanner.is_region_start(self.text, self.position, self.end)

    def use(self) -> Use:
        start = self.position
        name = self.take(scanner.VALUE_USE, "a value such as `%x`")
        use = Use(name, self.op, start - self.origin, self.token_end - self.origin)
        self.op.uses.append(use)
        return use

    def uses(self) -> list[Use]:
        """A list of operands, which may be empty."""
        return self.comma_list(self.use) if self.at_operand() else []

    def add_operands(self, group: str, uses: list[Use]) -> None:
        self.op.groups.setdefault(group, []).extend(uses)

    def add_types(self, group: str, types: list[Type]) -> None:
        self.draft.types.setdefault(group, []).extend(types)

    def types_for(self, uses: list[Use]) -> list[Type]:
        """One type for each operand."""
        start = self.position
        types = self.comma_list(self.type)
        self.match_counts(uses, types, start)
        return types

    def match_counts(self, uses: list[Use], types: list[Type] | tuple[Type, ...], start: int) -> None:
        if len(types) != len(uses):
            counts = f"{_count(len(uses), 'operand')}, but {_count(len(types), 'type')}"
            raise ParseError(f"this op has {counts} for them", start, self.token_end)

    def dimensions(self) -> list[Use]:
        """The `{%a, %b}` after a type, if there is one."""
        return self.bracketed("{", self.use) if self.peek(_DIMENSIONS) else []

    def argument(self, type_: Type = UNKNOWN) -> Value:
        """A name that the op's next region will see."""
        start = self.position
        name = self.take(scanner.VALUE_NAME, "a name such as `%x`")
        value = Value(name, type_, self.op, start - self.origin, self.token_end - self.origin)
        self.draft.arguments.append(value)
        self.skip_location()
        return value

    def typed_argument(self) -> Value:
        value = self.argument()
        self.expect(":")
        value.type = self.type()
        self.skip_argument_trailer()
        return value

    def skip_argument_trailer(self) -> Attribute:
        """The dictionary after an argument's type, which may be left out."""
        entries = self.attribute(is_strict=True) if self.at_dictionary() else _NO_ENTRIES
        self.skip_location()
        return entries

    def successor(self) -> Successor:
        start = self.position
        label = self.take(scanner.BLOCK_NAME, "a block such as `^bb1`")
        successor = Successor(label, start - self.origin, self.token_end - self.origin)
        self.op.successors.append(successor)
        return successor

    def set_attribute(self, name: str, read: Callable[[], Attribute]) -> Attribute:
        start = self.position
        value = self.op.attributes[name] = read()
        self.op.attribute_spans[name] = (start - self.origin, self.token_end - self.origin)
        return value

    def entries(self, opener: str = "{") -> list[str]:
        """Reads `{key = value, flag}` into the op's attributes, and gives the keys."""
        start = self.position
        keys = self.bracketed(opener, lambda: self._entry(is_strict=opener == "{"))
        if len(keys) > 1 and len(set(keys)) < len(keys):
            twice = next(key for key, times in Counter(keys).items() if times > 1)
            raise certain(ParseError(f"`{twice}` stands twice in this dictionary", start, self.token_end))
        return keys

    def _entry(self, *, is_strict: bool) -> str:
        start = self.position
        if self.character == '"':
            key = scanner.unquote(self.take(scanner.STRING, "an attribute's name"))
        elif self.peek(scanner.SURE_OP_START):
            raise self.expected("an attribute's name")
        else:
            key = self.take(scanner.NAME, "an attribute's name")
        if self.accept("="):
            self.set_attribute(key, lambda: self.attribute(is_strict=is_strict))
        else:
            self.op.attributes[key] = UNIT
            self.op.attribute_spans[key] = (start - self.origin, self.token_end - self.origin)
        return key


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
