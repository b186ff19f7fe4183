"""Reads run comments: the flags of `iree-run-module` and FileCheck's lines, as IREE's samples write them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct, field

from halflow_parser.ir.tree import Span
from halflow_parser.text.lines import LineIndex
from halflow_runner.protocol.requests import TOLERANCE_FLAGS

_CALL_FLAGS = ("function", "input", "export", "workload", "workgroup_count", "constant", "binding")
KNOWN_FLAGS = (*_CALL_FLAGS, "expected_output", *TOLERANCE_FLAGS, "executable_plugin", "parameters")
# Flags that cannot be honoured are read too, so that they can be reported.
_FLAG_NAMES = "|".join([*KNOWN_FLAGS, "flagfile", r"expect[\w-]*", "inputs", "equality-mode"])
_CHANGES_RESULTS = re.compile(
    r"""(?:--|(?<=[(,]))(?P<name>iree-(?:(?:input|flow|opt|global-opt)-[\w-]*(?:demote|promote)[\w-]*
    | preprocessing-(?:(?:transform|pdl)-spec-filename|apply-pdl-patterns)
    | hal-substitute-executable[\w-]* | opt-numeric-precision-reduction))(?![\w-]|=false|=0|=none)""",
    re.VERBOSE,
)
_FLAG_START = re.compile(rf"--(?:{_FLAG_NAMES})=")
# An unquoted value may hold spaces (`4xf32=1 2 3 4`); it goes on while the words look like numbers.
_NUMBERS = r"(?:[ \t]+(?:[\[\]]|[-+]?(?:\.?\d|nan\b|inf))(?!>)[^\s|\\`]*)*"
_TOKEN = re.compile(
    rf"""(?P<quote>["'])--(?P<quoted_name>{_FLAG_NAMES})=(?P<quoted>.*?)(?P=quote)
    | (?<![\w-])--(?P<name>{_FLAG_NAMES})=(?P<value>(?:"[^"]*"|'[^']*'|[^\s"'|\\`])*(?i:{_NUMBERS}))
    | (?<![\w-])(?P<program>iree-(?:compile|opt|run-module))\b
    | (?P<separator>\||&&|;)""",
    re.VERBOSE,
)
_CHECK = re.compile(
    r"""CHECK(?P<suffix>[-\w]*)(?:\{LITERAL\})?:[ \t]*
    (?:EXEC[ ]@(?P<label>[\w$.-]+)
    | (?:result\[\d+\]:[ ])?(?P<value>(?:\d+x)*(?:[su]?i|b?f|cf)\d\w*=[^\r\n]*))""",
    re.VERBOSE,
)
_LIKE_A_VALUE = re.compile(r"[\d@]|^(?:-?inf|nan|true|false)$")
_SEARCH_WINDOW = 4096
_SUBJECTS = ("function", "export")


class Flag(Struct, frozen=True):
    name: str
    value: str
    span: Span


class Command(Struct):
    """The flags that belong to one run."""

    flags: list[Flag] = field(default_factory=list)
    end: int = 0  # of the block of comments that it stands in

    def values(self, name: str) -> tuple[str, ...]:
        return tuple(flag.value for flag in self.flags if flag.name == name)

    @property
    def subject(self) -> Flag | None:
        return next((flag for flag in self.flags if flag.name in _SUBJECTS), None)

    @property
    def span(self) -> Span:
        return Span(self.flags[0].span.start, self.flags[-1].span.end)


class CheckLine(Struct, frozen=True):
    """`CHECK: EXEC @label`, or `CHECK: value`."""

    span: Span
    label: str | None
    value: str | None


def read_commands(lines: LineIndex) -> list[Command]:
    commands: list[Command] = []
    block = range(0)
    for found in _search_comments(_FLAG_START, lines.text):
        if (line := lines.line_of(found.start())) not in block:
            block = _comment_block(lines, line)
            commands += _commands_in(lines, block)
    return commands


def read_check_lines(lines: LineIndex) -> Iterator[CheckLine]:
    for found in _search_comments(_CHECK, lines.text):
        is_comment = "//" in lines.text[lines.line_start(lines.line_of(found.start())) : found.start()]
        if is_comment and not found["suffix"].endswith("-NOT"):
            value = found["value"] and found["value"].rstrip()
            start = found.start("value" if value else "label")
            yield CheckLine(Span(start, start + len(value or found["label"])), found["label"], value)


def unheeded_flags(lines: LineIndex) -> Iterator[Flag]:
    """The flags in `RUN:` lines with which `iree-compile` would compute something else."""
    for found in _search_comments(_CHANGES_RESULTS, lines.text):
        if "RUN:" in lines.text[lines.line_start(lines.line_of(found.start())) : found.start()]:
            yield Flag(found["name"], "", Span(*found.span()))


def _search_comments(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Skips long stretches without a slash, such as a model's weights, many times faster than a pattern can."""
    position = 0
    while (start := text.find("/", position)) >= 0:
        line_end = text.find("\n", text.rfind("/", start, start + _SEARCH_WINDOW))
        position = len(text) if line_end < 0 else line_end
        yield from pattern.finditer(text, start, position)


def _is_comment(lines: LineIndex, line: int) -> bool:
    start = lines.line_start(line)
    return line >= 0 and lines.text[start : min(start + 200, lines.line_end(line))].lstrip().startswith("//")


def _comment_block(lines: LineIndex, line: int) -> range:
    if not _is_comment(lines, line):
        return range(0)
    first, last = line, line
    while _is_comment(lines, first - 1):
        first -= 1
    while _is_comment(lines, last + 1):
        last += 1
    return range(first, last + 1)


def _commands_in(lines: LineIndex, block: range) -> list[Command]:
    commands = [Command()]
    is_continued = is_compiling = False
    for line in block:
        text = lines.line_text(line).rstrip()
        if not text.strip("/ \t") or ("RUN:" in text and not is_continued):
            commands.append(Command())
        is_continued = text.endswith("\\")
        for token in _TOKEN.finditer(text):
            is_compiling = token["program"] != "iree-run-module" if token["program"] else is_compiling
            if token["program"]:
                continue
            flag = None if token["separator"] else _flag(token, lines.line_start(line))
            if flag is None or (flag.name in _SUBJECTS and commands[-1].subject):
                commands.append(Command())
            if flag is not None and (flag.name != "flagfile" or not is_compiling):
                commands[-1].flags.append(flag)
    return [Command(command.flags, lines.line_end(block[-1])) for command in commands if _is_meant(command)]


def _is_meant(command: Command) -> bool:
    """Prose mentions flags too, as in "the form `--input=value`"."""
    calls = (flag for flag in command.flags if flag.name not in (*TOLERANCE_FLAGS, "parameters"))
    return command.subject is not None or any(
        flag.name == "flagfile" or _LIKE_A_VALUE.search(flag.value) for flag in calls
    )


def _flag(token: re.Match[str], origin: int) -> Flag:
    value = token["quoted"] if token["quote"] else re.sub("[\"']", "", token["value"])
    closing = max(value.count(")") - value.count("("), 0)  # of a pipeline in parentheses
    end = origin + token.end() - (closing if value.endswith(")" * closing) else 0)
    value = value.removesuffix(")" * closing).replace("%S/", "")  # lit's name for the file's folder
    return Flag(token["quoted_name"] or token["name"], value, Span(origin + token.start(), end))
