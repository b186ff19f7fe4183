"""Splits the log of `--mlir-print-ir-after-all` into its dumps, without parsing them."""

from __future__ import annotations

import re

from msgspec import Struct

from halflow_parser.ir.tree import Span

_MARK = "// -----// IR Dump "
_HEADER = re.compile(rf"{_MARK}(?P<when>After|Before) (?P<rest>[^\r\n]*?)(?: ?//----- //)?[ \t]*(?:\r?\n|\Z)")
# `CSEPass: cse ('func.func' operation)`, or in older logs `CSE (cse)`.
_PASS = re.compile(r"(?P<name>\S+?)(?: Failed)?(?:: | \(|$)(?P<argument>[\w-]*(?:\{.*\})?)")
_COMPLAINT = re.compile(r"\n(?![\s#!}]|module )(?:[^\n]{1,400}?:\d+(?::\d+)?: )?(?:error|warning|remark|note): ")
_FIRST_OP = re.compile(
    r'^[ \t]*"?(?P<op>[a-z][\w.]*)"?(?: (?:public|private|nested|internal))?(?: (?P<symbol>@[\w$.-]+))?', re.M
)


class Dump(Struct, frozen=True):
    title: str  # the text of its header, such as `After CSEPass: cse`
    pass_name: str  # `CSEPass`
    pass_argument: str  # for `iree-opt --pass-pipeline`: `cse`
    line: int  # of the header, from 1
    span: Span  # from its header to the next
    body: Span  # the IR, without the compiler's messages that may follow it
    subject: str  # the symbol of the op that is dumped, else that op's name

    @property
    def is_before(self) -> bool:
        """Whether the pass has yet to run."""
        return self.title.startswith("Before")

    @property
    def has_failed(self) -> bool:
        return " Failed" in self.title


def is_log(text: str) -> bool:
    return text.startswith(_MARK) or f"\n{_MARK}" in text


def split_log(text: str) -> list[Dump]:
    headers = [found for found in _HEADER.finditer(text) if not found.start() or text[found.start() - 1] == "\n"]
    dumps, line, counted = [], 1, 0
    for header, end in zip(headers, [*(each.start() for each in headers[1:]), len(text)], strict=False):
        line, counted = line + text.count("\n", counted, header.start()), header.start()
        complaint = _COMPLAINT.search(text, header.end(), end)
        body = Span(header.end(), complaint.start() if complaint else end)
        named, first = _PASS.match(header["rest"]), _FIRST_OP.search(text, *body)
        name, argument = (named["name"].rpartition("::")[2], named["argument"]) if named else (header["rest"], "")
        subject = first["symbol"] or first["op"] if first else ""
        title = f"{header['when']} {header['rest']}"
        dumps.append(Dump(title, name, argument, line, Span(header.start(), end), body, subject))
    return dumps
