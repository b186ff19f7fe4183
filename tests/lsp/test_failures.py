"""Bugs of our own, planted here, cost as little as they can."""

import pytest
from lsprotocol import types

from halflow_compiler.analysis.file import Analysis
from halflow_lsp.documents import changes
from halflow_lsp.documents.changes import AppliedEdit, ParsedText
from halflow_lsp.documents.positions import Encoding
from halflow_lsp.server.core import Server


def insert(column, text):
    return types.TextDocumentContentChangePartial(types.Range(*[types.Position(0, column)] * 2), text)


def fail(*_):
    raise ZeroDivisionError


def aliases(parsed):
    return list(parsed.analysis.file.documents[0].aliases)


def test_a_bug_in_incremental_parsing_falls_back_on_a_full_parse(monkeypatch):
    parsed = ParsedText("#a = 1", None, Encoding.UTF16)
    monkeypatch.setattr(Analysis, "edit", fail)
    parsed.apply([insert(2, "b")])
    assert (parsed.failure, aliases(parsed)) == (None, ["#ab"])


def test_a_bug_in_parsing_does_not_lose_the_text(monkeypatch):
    monkeypatch.setattr(changes, "Analysis", lambda text, path: fail() if "!" in text else Analysis(text, path))
    parsed = ParsedText("#a! = 1", None, Encoding.UTF16)
    parsed.apply([insert(2, "b")])
    assert isinstance(parsed.failure, ZeroDivisionError)
    parsed.apply([types.TextDocumentContentChangePartial(types.Range(types.Position(0, 3), types.Position(0, 4)), "")])
    assert (parsed.failure, aliases(parsed)) == (None, ["#ab"])


@pytest.mark.parametrize("cost_of_a_line", [0, 1000])
def test_edits_give_the_same_one_by_one_and_merged(monkeypatch, cost_of_a_line):
    monkeypatch.setattr(changes, "_SECONDS_TO_PARSE_A_LINE", cost_of_a_line)
    parsed = ParsedText("#a = 1", None, Encoding.UTF16)
    applied = parsed.apply([insert(2 + n, letter) for n, letter in enumerate("bcde")])
    assert (aliases(parsed), applied) == (["#abcde"], [AppliedEdit(n, n, n + 1) for n in range(2, 6)])


def test_a_hook_that_fails_does_not_silence_the_others():
    def half_done():
        yield 1
        fail()

    assert Server().collect([half_done, fail, lambda: [2]]) == [1, 2]
