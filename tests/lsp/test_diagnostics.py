import os
import subprocess

import pytest

from support.lsp import editor_fixture, eventually, start_editor
from support.lsp_sample import KERNEL_C, SAMPLE, open_sample

pytestmark = pytest.mark.asyncio(loop_scope="module")
editor = editor_fixture("utf-8", "utf-16")

VALID = SAMPLE.replace("%a, :", "%a, %a :")
UNDEFINED_VALUE = "func.func @f() -> i32 {\n  return %missing : i32\n}\n"


def has(family):
    return lambda found: any(each.code.startswith(f"{family}/") and each.severity <= 2 for each in found)


def is_clean(found):
    return all(each.severity > 2 for each in found)


async def test_a_mistake_appears_and_goes_as_it_is_typed(editor, tmp_path):
    file = await open_sample(editor, tmp_path)
    file.replace("ordinal(1)", "ordinal(7)")
    (_, (code, text)) = await file.problems()
    assert code.startswith("ordinal/")
    assert "7" in text
    file.replace("ordinal(7)", "ordinal(1)")
    file.replace("%a, :", "%a, %a :")
    assert await file.problems() == []


async def test_a_report_has_its_other_end(editor, tmp_path):
    file = await open_sample(editor, tmp_path, VALID.replace("ordinal(1)", "ordinal(7)"))
    report, other_end = [each for each in await file.diagnostics() if each.code.startswith("ordinal/")]
    assert other_end.range == report.related_information[0].location.range
    assert report.source == "halflow"
    assert "#layout" in file.line_of(report.related_information[0].location.range)


async def test_a_changed_c_source_is_noticed_without_any_help_from_the_editor(editor, tmp_path):
    file = await open_sample(editor, tmp_path, VALID)
    assert await file.problems() == []
    (tmp_path / "kernel.c").write_text(KERNEL_C.replace("float *data", "double *data"))
    reports = await file.diagnostics(until=has("abi"))
    related = [other.location for report in reports for other in report.related_information or ()]
    assert ((tmp_path / "kernel.c").as_uri(), 3) in [(place.uri, place.range.start.line) for place in related]
    (tmp_path / "kernel.c").write_text(KERNEL_C)
    await file.diagnostics(until=is_clean)


async def test_an_object_that_vanishes_and_comes_back(editor, tmp_path):
    command = ["cc", "-g", "-fPIC", "-c", "-x", "c", "-", "-o", tmp_path / "kernel.o"]
    subprocess.run(command, input=KERNEL_C.encode(), check=True)
    file = await editor.open(tmp_path / "sample.mlir", VALID)
    assert await file.problems() == []
    (tmp_path / "kernel.o").rename(tmp_path / "elsewhere.o")
    await file.diagnostics(until=has("abi"))
    (tmp_path / "elsewhere.o").rename(tmp_path / "kernel.o")
    await file.diagnostics(until=is_clean)


async def test_settings_come_from_halflow_toml_and_the_editor_overrides_them(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", UNDEFINED_VALUE)
    assert has("ssa")(await file.diagnostics())
    (tmp_path / "halflow.toml").write_text('ignore = ["ssa"]')
    await file.diagnostics(until=is_clean)
    editor.configure(ignore=["layout"])
    await file.diagnostics(until=has("ssa"))
    editor.configure(ignore=None)
    await file.diagnostics(until=is_clean)


async def test_wrong_settings_are_reported_once_and_checking_goes_on(editor, tmp_path):
    editor.client.messages.clear()
    (tmp_path / "halflow.toml").write_text("ignor = []")
    file = await editor.open(tmp_path / "a.mlir", UNDEFINED_VALUE)
    other = await editor.open(tmp_path / "b.mlir", UNDEFINED_VALUE)
    editor.configure(timeout="soon")
    await eventually(lambda: len(editor.client.messages) > 1)
    toml, setting = (message.message for message in editor.client.messages)
    assert "did you mean `ignore`" in toml
    assert "halflow.timeout" in setting
    assert has("ssa")(await file.diagnostics())
    file.close()
    other.close()


async def test_closing_a_file_clears_its_reports(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", UNDEFINED_VALUE)
    file.close()
    await eventually(lambda: not editor.published[file.uri].diagnostics)


async def test_an_untrusted_workspace_starts_no_compiler_until_it_is_trusted(tmp_path):
    compiler, trace = tmp_path / "cc", tmp_path / "started"
    compiler.write_text(f'#!/bin/sh\ntouch "{trace}"\nexec cc "$@"\n')
    compiler.chmod(0o755)
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    async with start_editor(settings={"trusted": False, "cCompiler": str(compiler)}, env=environment) as editor:
        file = await open_sample(editor, tmp_path, VALID)
        editor.configure(cCompiler=str(compiler))  # says nothing about trust
        assert "not compiled in an untrusted workspace" in await file.hover("@bump_tile")
        assert not trace.exists()
        editor.configure(trusted=True, cCompiler=str(compiler))
        await eventually(trace.exists)


@pytest.mark.iree
async def test_irees_verifier_speaks_while_typing(tmp_path):
    text = "func.func @f(%a: tensor<2xf32>) -> tensor<2xf32> {\n  %b = stablehlo.abs %a : tensor<2xf32>\n  return %b : tensor<2xf32>\n}\n"
    async with start_editor(settings={"ireeVerifier": None}) as editor:
        file = await editor.open(tmp_path / "a.mlir", text)
        assert await file.diagnostics() == []
        file.replace("abs %a", "not %a")
        (report,) = await file.diagnostics(until=bool)
        assert (report.code, report.range.start.line) == ("syntax/iree", 1)
        file.replace("not %a", "abs %a")
        assert await file.diagnostics() == []
