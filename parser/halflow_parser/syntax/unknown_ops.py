"""Reads an op whose format we do not know, or which does not follow it, keeping its uses and regions."""

from __future__ import annotations

import functools

from halflow_parser import limits
from halflow_parser.ir import notes
from halflow_parser.ops.vocabulary import is_one_slip
from halflow_parser.syntax import scanner
from halflow_parser.syntax.op_reader import OpReader
from halflow_parser.syntax.scanner import ParseError, ascii_pattern

_TOKEN = ascii_pattern(rf"[#!]?{scanner.NAME_TEXT}|{scanner.SYMBOL_TEXT}|{scanner.NUMBER_TEXT}|->|=>|(?s:.)")
_BINDS = ascii_pattern(rf"%{scanner.SUFFIX_TEXT}\s*+=(?![=>])")
_WORD_OP = ascii_pattern(rf"{scanner.RESULT_LIST.pattern}[A-Za-z_]")
_LEADING_SYMBOL = ascii_pattern(rf"(?:\"?[a-z_]++\"?\s++){{0,3}}({scanner.SYMBOL_TEXT})")
_WORD_REGION = ascii_pattern(r"\{\s*+[a-z_]\w*+[ \t]++[%@]")
_PARENTHESIS = ascii_pattern(r"[(){}^]")
_TIE = ascii_pattern(rf"({scanner.VALUE_USE.pattern})\s++as\b")
_CONTAINER = ascii_pattern(r"[a-z]{5,7}(?=<(?:[\d?*]++x|[a-z]{1,2}\d++>))")
_REST_OF_LINE = ascii_pattern(r"[^\n\r]++")
# In these dialects an op that has operands spells types after a colon.
_TYPED_DIALECTS = ("chlo.", "stablehlo.", "tosa.", "transform.")
_LABEL_END = ascii_pattern(r"\s*+:")


def read_loosely(reader: OpReader, *, is_broken: bool) -> ParseError | None:
    """Moves to the end of the op, and gives the first mistake that is one in any format."""
    op = reader.op
    format_ = op.definition.format if op.definition else None
    may_define = not op.results and (format_ is None or "-name" in format_)
    if op.symbol is None and may_define and (symbol := reader.peek(_LEADING_SYMBOL)):
        op.symbol = scanner.symbol_name(symbol[1])
    return _Skipper(reader, is_broken).run()


@functools.lru_cache(maxsize=256)
def _is_container(word: str) -> bool:
    return any(word == name or is_one_slip(word, name) for name in ("tensor", "memref", "vector"))


class _Skipper:
    def __init__(self, reader: OpReader, is_broken: bool) -> None:
        self._reader = reader
        self._is_broken = is_broken
        self._opened: list[int] = []
        self._error: ParseError | None = None
        self._previous = ""
        self._awaits_types = not is_broken and reader.op.name.startswith(_TYPED_DIALECTS)

    def run(self) -> ParseError | None:
        reader = self._reader
        while reader.character and not self._at_end():
            start = reader.position
            try:
                self._step()
            except ParseError as error:
                self._error = self._error or error
                reader.move_past(max(reader.token_end, start + 1))
            self._previous = reader.text[start : min(reader.token_end, start + 12)]
        if self._opened:
            return self._error or scanner.unclosed(reader.text, self._opened[-1])
        if self._awaits_types and reader.op.uses and not self._error:
            return ParseError("expected `:` and the types after this", reader.token_end - 1, reader.token_end)
        return self._error

    def _at_end(self) -> bool:
        reader = self._reader
        first = reader.character
        if first == "}":
            return all(reader.text[opener] != "{" for opener in self._opened)
        if first == "^":
            return self._at_label()
        starts_line = reader.starts_line()
        if first in "#!":
            is_top_level = reader.op.parent is not None and reader.op.parent.parent is None
            opener = reader.text[self._opened[-1]] if self._opened else ""
            return (
                is_top_level
                and starts_line
                and scanner.is_alias_start(reader.text, reader.position, reader.end, opener)
            )
        if self._opened:
            return starts_line and reader.peek(scanner.SURE_OP_START) is not None
        if self._previous == "," and not starts_line:
            return False
        if first == '"':
            return reader.peek(scanner.OP_START) is not None and (starts_line or self._at_generic_op())
        return reader.at("{-#") or reader.at_op_start() or (starts_line and reader.peek(_WORD_OP) is not None)

    def _at_generic_op(self) -> bool:
        """Not so in `pdl.operation "arith.addi"(...)` or `util.string.format "{}"(...)`."""
        name = self._reader.peek(scanner.STRING)
        return bool(self._previous) and name is not None and "." in name[0]

    def _at_label(self) -> bool:
        """Whether `^name` starts a block, rather than naming one to branch to."""
        reader = self._reader
        label = reader.peek(scanner.BLOCK_LABEL)
        if label is None or self._previous in (",", "->", "["):
            return False
        if "(" not in label[0]:
            return True
        position, depth = reader.position + label[0].index("("), 0
        for bracket in _PARENTHESIS.finditer(reader.text, position, reader.end):
            depth += {"(": 1, ")": -1}.get(bracket[0], 0)
            if depth == 0 or bracket[0] in "{}^":
                return _LABEL_END.match(reader.text, bracket.end(), reader.end) is not None
        return False

    def _step(self) -> None:
        reader = self._reader
        first = reader.character
        if first == "%" and reader.peek(scanner.VALUE_NAME):
            if self._previous == "as" or reader.peek(_BINDS):
                reader.argument()
            elif self._previous in ("->", "in") and self._is_foreign_tie():
                reader.take(scanner.VALUE_USE, "a value")
            else:
                reader.use()
        elif first == "^" and reader.peek(scanner.BLOCK_NAME):
            reader.successor()
        elif first == '"':
            reader.move_past(scanner.string_end(reader.text, reader.position, reader.end))
        elif first == "{" and self._at_region():
            reader.region("")
        elif first in "([{":
            if len(self._opened) >= limits.ATTRIBUTE_DEPTH:
                raise scanner.too_deep(reader.position)
            self._opened.append(reader.position)
            reader.move_past(reader.position + 1)
        elif first in ")]}":
            self._close(first)
        elif self._awaits_types and not self._opened and reader.accept_colon():
            self._types()
        else:
            self._word()

    def _types(self) -> None:
        """The operands may stand in another order than their types, so they get a type only if all have the same."""
        reader, op = self._reader, self._reader.op
        self._awaits_types = False
        if reader.character != "(":
            return
        type_ = reader.function_type()
        if len(op.uses) == len(type_.inputs) and len(set(type_.inputs)) == 1:
            for use in op.uses:
                use.type = type_.inputs[0]
        if len(op.results) == len(type_.results):
            for result, result_type in zip(op.results, type_.results, strict=True):
                result.type = result_type

    def _is_foreign_tie(self) -> bool:
        """IREE never looks up the `%x` of a single tied result, `-> %x as type`."""
        tie = self._reader.peek(_TIE)
        return tie is not None and all(use.name != tie[1] for use in self._reader.op.uses)

    def _at_region(self) -> bool:
        reader = self._reader
        if self._previous == "attributes":
            return False
        is_region = scanner.is_region_start(reader.text, reader.position, reader.end)
        return is_region or reader.peek(_WORD_REGION) is not None

    def _close(self, closer: str) -> None:
        reader = self._reader
        start = reader.position
        reader.move_past(start + 1)
        depths = reversed(range(len(self._opened)))
        matching = next((n for n in depths if scanner.CLOSERS[reader.text[self._opened[n]]] == closer), None)
        if matching is None:
            if not self._is_broken:
                raise ParseError(f"this `{closer}` closes nothing", start)
            return
        innermost = self._opened[-1]
        is_innermost = matching == len(self._opened) - 1
        del self._opened[matching:]
        if not is_innermost:
            raise scanner.unclosed(reader.text, innermost)

    def _word(self) -> None:
        reader = self._reader
        if (container := reader.peek(_CONTAINER)) and _is_container(container[0]):
            reader.type()
            return
        start, word = reader.position, reader.take(_TOKEN, "a token")
        if word == "loc" and reader.character == "(":
            reader.skip_brackets("(")
            return
        if word[-1].isalnum() and reader.text.startswith("<", reader.token_end, reader.end):
            # Brackets that hold operands, as in `<%device : !hal.device>`, are read token by token.
            find_end = scanner.dense_end if word == "dense" else scanner.brackets_end
            try:
                reader.move_past(find_end(reader.text, reader.token_end, reader.end))
            except ParseError as error:
                if error.kind == notes.LIMIT:
                    reader.take(_REST_OF_LINE, "`<`")
                    raise
        if word != "dense":
            reader.note_aliases(start, reader.token_end)
