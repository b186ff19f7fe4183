"""Readers and edits exclude each other."""

import asyncio
import itertools
import threading

import pytest
from lsprotocol import types

from halflow_compiler.settings import Settings
from halflow_lsp.documents.open_file import OpenFile, OutdatedError
from halflow_lsp.documents.positions import Encoding


@pytest.fixture
async def file():
    opened = OpenFile(types.TextDocumentItem("untitled:1", "mlir", 1, "#a = 1"), Encoding.UTF16, Settings())
    await opened.catch_up()
    return opened


def edit(file):
    file.enqueue([types.TextDocumentContentChangeWholeDocument("#b = 2")], version=2)
    return asyncio.create_task(file.catch_up())


async def test_an_edit_waits_for_a_reader_even_if_its_request_is_cancelled(file):
    may_finish, seen = threading.Event(), []
    reading = asyncio.create_task(file.read(lambda: may_finish.wait() and seen.append(file.text)))
    await asyncio.sleep(0)
    reading.cancel()
    editing = edit(file)
    await asyncio.wait([editing], timeout=0.1)
    may_finish.set()
    await editing
    assert (seen, file.text, file.version) == (["#a = 1"], "#b = 2", 2)


async def test_a_long_reader_gives_way_to_an_edit(file):
    reading = asyncio.create_task(file.read(lambda: max(file.while_current(itertools.count()))))
    await asyncio.sleep(0)
    await edit(file)
    with pytest.raises(OutdatedError):
        await reading


async def test_a_reader_sees_every_edit_before_it(file):
    editing = edit(file)
    assert await file.read(lambda: list(file.document_at(0).aliases)) == ["#b"]
    await editing
