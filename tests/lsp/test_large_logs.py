"""A large log is checked where the user looks first, and everywhere in the end."""

import pytest

from support.lsp import editor_fixture

pytestmark = pytest.mark.asyncio(loop_scope="module")
editor = editor_fixture()

DUMP = (
    "// -----// IR Dump After CSE //----- //\nfunc.func @f(%a: i32) -> i32 {{\n  return {} : i32\n}}\n//"
    + " " * 100_000
    + "\n"
)
UNCHECKED = "internal/unchecked-dumps"


async def test_the_dump_in_view_comes_first_and_the_rest_follows(editor, tmp_path):
    file = await editor.open(
        tmp_path / "log.mlir", "".join(map(DUMP.format, ["%a", "%a", "%gone", "%a", "%lost", "%a"]))
    )
    assert [report.code for report in await file.diagnostics()] == [UNCHECKED]
    assert "func.return" in await file.hover("ret‸urn %lost")
    await file.diagnostics(lambda found: len(found) > 1)
    assert ("ssa/undefined-value", "%lost") in await file.problems()
    await file.diagnostics(lambda found: UNCHECKED not in [report.code for report in found])
    assert sorted(text for _, text in await file.problems()) == ["%gone", "%lost"]
    file.replace("%gone", "%a")
    await file.diagnostics(lambda found: UNCHECKED not in [report.code for report in found])
    assert [text for _, text in await file.problems()] == ["%lost"]
