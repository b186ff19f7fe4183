"""Reads regions, blocks and ops, and recovers from what is wrong in them. It always gives a tree."""

from __future__ import annotations

from typing import NamedTuple

from halflow_parser import limits
from halflow_parser.ir import notes
from halflow_parser.ir.symbols import is_symbol_table
from halflow_parser.ir.tree import ALIAS, INVALID, LOG, RESOURCES, Block, Op, Region, Value
from halflow_parser.ir.types import UNKNOWN, Type
from halflow_parser.ops.definitions import find_definition
from halflow_parser.syntax import scanner
from halflow_parser.syntax.attributes.aliases import AliasScope
from halflow_parser.syntax.formats import read_custom_form
from halflow_parser.syntax.generic_form import read_generic_form
from halflow_parser.syntax.names import is_scope, resolve_names
from halflow_parser.syntax.op_reader import Draft, OpReader
from halflow_parser.syntax.repeats import LONE_LINE, Line
from halflow_parser.syntax.scanner import ParseError, ascii_pattern
from halflow_parser.syntax.top_level import COMPILER_MESSAGE, read_alias, read_resources
from halflow_parser.syntax.unknown_ops import read_loosely

_DEFAULT_DIALECTS = {
    "module": "builtin.module",
    "unrealized_conversion_cast": "builtin.unrealized_conversion_cast",
    "return": "func.return",
    "call": "func.call",
    "call_indirect": "func.call_indirect",
    "constant": "func.constant",
}
_UNIT_START = ascii_pattern(r"[#!]|(?:func|util)\.(?:func|global)\s|\w++\.executable(?:\.source)?\s|module\s")
_BRACE = ascii_pattern(rf"{scanner.STRING_TEXT}|//[^\n\r]*+|[{{}}]")


class Place(NamedTuple):
    """All that the reading of an op depends on, besides its text and the aliases."""

    position: int
    depth: int
    has_known_parent: bool


class Parser(OpReader):
    def __init__(self, text: str, start: int, end: int, aliases: AliasScope, *, trusts_indentation: bool) -> None:
        super().__init__(text, start, end, aliases)
        self.trusts_indentation = trusts_indentation  # an outdented line then ends a region whose `}` is missing
        self.depth = 0
        self.unclosed: set[Op] = set()
        self.is_misindented = False  # whether trusting the indentation would have made a difference
        self.reusable: dict[Place, Op] = {}  # unchanged ops of an earlier parse
        self._reused: list[tuple[Op, Block, int]] = []
        self.ops_read = 0

    def read_op(self, block: Block) -> Op:
        """Reads one op, as a child of the current one."""
        parent, start = self.op, self.position
        offset = start - self.origin
        if self.reusable and (old := self.reusable.get(Place(start, self.depth, not parent.is_opaque))):
            self._reused.append((old, block, offset))
            self.move_past(start + old.length)
            return old
        op = Op(INVALID, parent, offset)
        op.block = block
        self.ops_read += 1
        line = self._lone_line() if self.depth else None
        if line and line.recall(op, self.aliases):
            self.move_past(start + op.length)
            return op
        outer = self.origin, self.draft
        self.op, self.origin, self.draft = op, start, Draft()
        self._read_or_recover(op)
        op.length = self.token_end - start
        self.op, (self.origin, self.draft) = parent, outer
        if line:
            line.remember(op, self.aliases)
        if op.regions and is_scope(op):
            resolve_names(op)
        return op

    def _lone_line(self) -> Line | None:
        found = self.peek(LONE_LINE)
        return found and Line(found[0], not self.op.is_opaque)

    def adopt_reused_ops(self) -> None:
        """Until this is called, they stay where they were, in case this parse is thrown away."""
        for op, block, offset in self._reused:
            op.parent, op.block, op.offset, op.facts = block.region.op, block, offset, None

    def _read_or_recover(self, op: Op) -> None:
        start = self.position
        try:
            if self.depth == 0 and self._read_top_level_item(op):
                return
            self._read_result_names(op)
            self._read_name(op)
        except ParseError as error:
            self.move_past(max(self.token_end, start + 1))
            self._recover(error, self.token_end)
            return
        name_end = self.token_end
        if op.is_opaque and not op.is_generic:
            self._report(read_loosely(self, is_broken=False))
            return
        try:
            self._read_known_op(op)
        except ParseError as error:
            is_excused = not op.is_generic and op.definition is not None and op.definition.is_drifting
            self._recover(None if is_excused and not error.is_certain else error, name_end)

    def _read_top_level_item(self, op: Op) -> bool:
        if self.character in "#!" and self.peek(scanner.ALIAS_DEFINITION):
            op.name = ALIAS
            read_alias(self)
        elif self.at("{-#"):
            op.name = RESOURCES
            read_resources(self)
        elif op.document.is_dump and self.peek(COMPILER_MESSAGE):
            op.name = LOG
            self.move_past(self.end)
        else:
            return False
        op.understood = True
        return True

    def _read_result_names(self, op: Op) -> None:
        if self.character == "%":
            op.results = [value for values in self.comma_list(self._read_result_name) for value in values]
            for index, value in enumerate(op.results):
                value.index = index
            self.expect("=")

    def _read_result_name(self) -> list[Value]:
        start = self.position - self.origin
        name = self.take(scanner.VALUE_NAME, "a name such as `%x`")
        end = self.token_end - self.origin
        if not self.accept(":"):
            return [Value(name, UNKNOWN, self.op, start, end)]
        at, count = self.position, self.integer()
        if not 0 < count <= limits.RESULTS_PER_NAME:
            raise ParseError(
                f"a name stands for 1 to {limits.RESULTS_PER_NAME:,} results", at, self.token_end, notes.LIMIT
            )
        return [Value(f"{name}#{n}", UNKNOWN, self.op, start, end) for n in range(count)]

    def _read_name(self, op: Op) -> None:
        start = self.position
        op.is_generic = self.character == '"'
        word = self.peek(scanner.STRING if op.is_generic else scanner.NAME)
        parent = op.parent
        if word is None or (op.results and self.peek(scanner.RESULT_LIST)):
            raise self._no_op_here()
        written = word[0].strip('"')
        # A bare `return` in `llvm.func` is `llvm.return`: an op that we do not know may have a default dialect.
        has_known_parent = parent is None or parent.parent is None or not parent.is_opaque
        name = _DEFAULT_DIALECTS.get(written, written) if has_known_parent or written == "module" else written
        if "." not in name and has_known_parent:
            raise self._no_op_here()
        self.move_past(word.end())
        op.name_start, op.name_end = start - self.origin, self.token_end - self.origin
        op.definition = find_definition(name)
        op.name = op.definition.name if op.definition else name
        if op.name != name:
            self.note(notes.OLD_SPELLING, start + op.is_generic, self.token_end - op.is_generic, "op-name")

    def _no_op_here(self) -> ParseError:
        if self.op.results:
            return self.expected("an op's name")
        found = self.peek(scanner.NAME)
        if self.character == "}":
            return ParseError("this `}` closes nothing", self.position)
        if found:
            return ParseError(f"expected an op such as `arith.addi`, found `{found[0][:40]}`", *found.span())
        return ParseError(f"expected an op, found {self.describe_token()}", self.position)

    def _read_known_op(self, op: Op) -> None:
        if op.is_generic:
            types = read_generic_form(self)
        else:
            assert op.definition is not None
            types = read_custom_form(self, op.definition)
        self.skip_location()
        # A new line that starts no op is a mistake of its own, unless it may hold a clause that we do not know.
        may_go_on = op.definition is not None and op.definition.is_drifting
        if not self.peek(scanner.ITEM_START) and (may_go_on or not self.starts_line()):
            raise self.expected("the end of the op")
        op.understood |= not op.is_generic
        self._type_results(op, types)

    def _type_results(self, op: Op, types: list[Type]) -> None:
        if not op.results:
            op.results = [Value("", UNKNOWN, op) for _ in types]
        if len(op.results) != len(types):
            message = f"{op.name} gives {len(types)} result{'' if len(types) == 1 else 's'} here, not {len(op.results)}"
            self.note(notes.RESULT_COUNT, self.origin, self.origin + op.results[-1].end, message)
            op.understood = False
            return
        for index, (result, type_) in enumerate(zip(op.results, types, strict=True)):
            result.index, result.type = index, type_

    def _recover(self, error: ParseError | None, name_end: int) -> None:
        """Reads the op again without its format, from its name or from the last region that it has."""
        op = self.op
        restart = self.origin + op.regions[-1].end if op.regions else name_end
        kept = restart - self.origin
        op.understood, op.groups = False, {}
        op.uses = [use for use in op.uses if use.end <= kept]
        op.successors = [successor for successor in op.successors if successor.end <= kept]
        op.notes = [note for note in op.notes if note.end <= kept]
        op.attributes = {name: op.attributes[name] for name, (_, end) in op.attribute_spans.items() if end <= kept}
        op.attribute_spans = {name: op.attribute_spans[name] for name in op.attributes}
        self.draft = Draft()
        self.move_past(restart)
        loose_error = read_loosely(self, is_broken=True)
        if error is not None and error.start >= self.token_end:
            # The format ran on into the next op, so this one is cut short.
            error = ParseError(f"this {op.name} is not complete", self.token_end - 1, self.token_end)
        self._report(error or loose_error)

    def _report(self, error: ParseError | None) -> None:
        if error is not None and not any(note.kind == notes.SYNTAX for note in self.op.notes):
            self.note(error.kind, error.start, min(error.end, max(self.token_end, error.start + 1)), error.message)

    def region(self, name: str) -> Region:
        op, opener = self.op, self.position
        self.expect("{")
        region = Region(op, opener - self.origin)
        region.name = name
        op.regions.append(region)
        self._start_block(region, Block(region))
        if self.depth >= limits.REGION_DEPTH:
            self._skip_deep_region(opener)
        else:
            self.depth += 1
            self._read_blocks(region)
            self.depth -= 1
        region.end = self.token_end - self.origin
        return region

    def _start_block(self, region: Region, block: Block) -> None:
        block.arguments, self.draft.arguments = self.draft.arguments, []
        for index, argument in enumerate(block.arguments):
            argument.block, argument.index = block, index
        entry = region.blocks[0] if len(region.blocks) == 1 else None
        if entry is not None and not entry.label and not entry.ops and not entry.arguments:
            region.blocks.pop()
        region.blocks.append(block)

    def _read_blocks(self, region: Region) -> None:
        region.closing_indent = self.closing_indent()
        while not self.at_region_end(region):
            if self.character == "^":
                self._read_label(region)
            else:
                block = region.blocks[-1]
                block.ops.append(self.read_op(block))
        if self.character == "}" and not self.is_outdented(region):
            self.move_past(self.position + 1)
        else:
            # Of several regions that the end of the file cuts short, the innermost alone is reported.
            if (self.character and not self.at("{-#")) or region.blocks[-1].last_op not in self.unclosed:
                self._report(scanner.unclosed(self.text, self.origin + region.start))
            self.unclosed.add(self.op)

    def closing_indent(self) -> int:
        """The indentation of the current op, if that says anything about its region, which starts here; else -1."""
        outer, inner = scanner.indentation(self.text, self.origin), scanner.indentation(self.text, self.position)
        if self.character == "^" or inner > outer:
            return outer
        # A `{` that was just typed has the op's siblings after it. But people also write modules, or whole files, flat.
        may_be_flat = is_symbol_table(self.op) or (outer == 0 and not self.peek(_UNIT_START))
        return -1 if may_be_flat else outer

    def at_region_end(self, region: Region) -> bool:
        return self.character in "}" or self.is_outdented(region) or self.at("{-#")

    def is_outdented(self, region: Region) -> bool:
        if region.closing_indent < 0 or self.character in "^":
            return False
        column = scanner.indentation(self.text, self.position)
        if column < 0 or column > region.closing_indent + 1:
            return False
        # What is left of `} else {` or `} -> type` when its brace is deleted stands one column further in.
        slack = -1 if self.character == "}" else 0 if self.peek(scanner.ITEM_START) else 1
        if column > region.closing_indent + slack:
            return False
        self.is_misindented = True
        return self.trusts_indentation

    def _read_label(self, region: Region) -> None:
        start = self.position
        block = Block(region, "^", start - self.origin, start - self.origin + 1)
        try:
            if not self.peek(scanner.BLOCK_NAME):
                raise ParseError("expected a block's name after this `^`", start)
            block.label = self.take(scanner.BLOCK_NAME, "a block's name")
            block.end = self.token_end - self.origin
            if self.character == "(":
                self.bracketed("(", self.typed_argument)
            self.expect(":")
        except ParseError as error:
            self._report(error)
            self._skip_broken_label(start)
        self._start_block(region, block)

    def _skip_broken_label(self, start: int) -> None:
        """Takes every name on the label's line for an argument."""
        self.draft.arguments = []
        self.move_past(start + 1)
        while self.character not in "{}" and not self.starts_line():
            if self.peek(scanner.VALUE_NAME):
                self.argument()
            else:
                self.move_past(self.position + 1)

    def _skip_deep_region(self, opener: int) -> None:
        self._report(ParseError(f"regions are nested more than {limits.REGION_DEPTH} deep", opener, kind=notes.LIMIT))
        depth = 0
        for brace in _BRACE.finditer(self.text, opener, self.end):
            depth += (brace[0] == "{") - (brace[0] == "}")
            if depth == 0:
                self.move_past(brace.end())
                return
        self.move_past(self.end)
