"""The tests of a file, open or not, for an editor's list of tests."""

from __future__ import annotations

import asyncio
from collections import Counter

from halflow_compiler.diagnostics import Severity
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.runs.engine import Engine
from halflow_lsp.runs.protocol import Problem, RunAnswer, TestArguments, TestInfo
from halflow_lsp.runs.targets import arguments_for
from halflow_lsp.server.core import RequestError, Server
from halflow_runner.discovery.tests import Test, list_tests, may_hold_tests


async def describe_tests(server: Server, uri: str) -> list[TestInfo]:
    tests = await _tests_of(server, await server.file_or_disk(uri))
    return [TestInfo(id_, test.name or id_, line, test.problem) for id_, (test, line) in tests.items()]


async def run_test(server: Server, engine: Engine, arguments: TestArguments) -> RunAnswer:
    file = await server.file_or_disk(arguments.uri)
    if (found := (await _tests_of(server, file)).get(arguments.id)) is None:
        raise RequestError(f"The file has no test {arguments.id} any more.")
    test, line = found
    if test.problem or test.runnable is None:
        return engine.refuse(file, Problem(test.problem or "", line, Severity.ERROR))
    try:
        return await engine.run(file, arguments_for(file, test.runnable, test.runnable.cases.index(test.case)), "test")
    finally:
        if server.files.get(file.uri) is not file:
            engine.forget(file)


async def _tests_of(server: Server, file: OpenFile) -> dict[str, tuple[Test, int]]:
    """Each with its line. An id is the test's name, and so outlasts edits; a name that comes again is numbered."""

    def read() -> dict[str, tuple[Test, int]]:
        seen: Counter[str] = Counter()
        tests = {}
        for test in list_tests(file.analysis.file):
            seen[name := test.name or "unreadable"] += 1
            tests[name if seen[name] == 1 else f"{name} ({seen[name]})"] = test, file.lines.line_of(test.offset)
        return tests

    if not await asyncio.to_thread(may_hold_tests, file.text):
        return {}
    if server.files.get(file.uri) is not file and not file.is_closed:
        await file.catch_up()  # a copy from disk, which nobody else parses
    found = await file.read(read)
    return found if file.is_current else await _tests_of(server, file)
