"""Hovers and code actions on calls to C and on GPU objects."""

import pytest

from support.abi import BARE, calling
from support.gpu_objects import CUDA, GLSL, HIP, KERNEL, VULKAN, compiled, program
from support.lsp import editor_fixture
from support.lsp_sample import table_rows

pytestmark = pytest.mark.asyncio(loop_scope="module")
editor = editor_fixture("utf-16")

PROGRAM = calling("%out %n", BARE)
RIGHT = "void f(float *out, unsigned long n) {}\n"


async def opened(editor, folder, source, text=PROGRAM):
    if source is not None:
        (folder / "kernel.c").write_text(source)
    file = await editor.open(folder / "program.mlir", text)
    await file.diagnostics()
    return file


async def titles(file, needle):
    return {action.title: action for action in await file.code_actions(needle)}


async def test_the_hover_leads_with_the_verdict_and_the_prototype(editor, tmp_path):
    file = await opened(editor, tmp_path, RIGHT)
    assert (
        "**Matches** the C function at `kernel.c:1`\n\n```c\nvoid f(float *out, long unsigned int n);"
        in await file.hover("call @‸f")
    )
    (tmp_path / "kernel.c").write_text("void f(float *out, float n) {}\n")
    hover = await file.hover("call @‸f")
    assert "**Differs from** the C function at `kernel.c:1`: @f passes argument 1" in hover
    assert "void f(float *out, size_t n);" in hover
    (tmp_path / "kernel.c").write_text("void f(float *out) {}\n")
    assert "**May differ from**" in await file.hover("call @‸f")
    (tmp_path / "kernel.c").write_text("void f(float *out) {\n")
    assert "**Not compared**: kernel.c does not compile" in await file.hover("call @‸f")


async def test_a_missing_object_offers_the_stub_and_opens_it(editor, tmp_path):
    file = await opened(editor, tmp_path, None)
    action = (await titles(file, "kernel.o"))["Write a C stub for f in kernel.c"]
    text = action.edit.document_changes[1].edits[0].new_text
    (shown,) = action.command.arguments
    assert (action.kind, action.diagnostics[0].code, shown["uri"]) == (
        "quickfix",
        "abi/object-missing",
        (tmp_path / "kernel.c").as_uri(),
    )
    assert text.splitlines()[shown["line"]].strip() == "// Write the kernel here."
    (tmp_path / "kernel.c").write_text(text)
    await file.diagnostics(
        until=lambda found: [each.code for each in found if each.code.startswith("abi/")] == ["abi/object-not-built"]
    )


async def test_a_function_in_a_source_that_does_not_compile_gets_no_stub(editor, tmp_path):
    file = await opened(editor, tmp_path, "void f(float *out, unsigned long n) { out[0] = 1 }\n")
    assert not [title for title in await titles(file, "call @‸f") if "stub" in title]


async def test_a_static_function_gets_the_removal_of_static(editor, tmp_path):
    file = await opened(editor, tmp_path, f"void g(void) {{}}\n  static {RIGHT}")
    actions = await titles(file, "private @‸f")
    assert not [title for title in actions if "stub" in title or "Rename" in title]
    place = actions["Remove `static` in kernel.c"].edit.document_changes[1].edits[0].range
    assert (place.start.line, place.start.character, place.end.character) == (1, 2, 9)


async def test_the_objects_are_built_from_a_code_action(editor, tmp_path):
    file = await opened(editor, tmp_path, RIGHT)
    command = (await titles(file, "kernel.o"))["Build the objects for iree-compile"].command
    answer = await editor.command(command.command, command.arguments[0])
    assert answer["objects"] == ["Built kernel.o from kernel.c"]
    assert answer["commands"][0] == "iree-compile program.mlir -o program.vmfb"
    await file.diagnostics(until=lambda found: not any(each.code.startswith("abi/") for each in found))


async def with_gpu_object(editor, folder, content, text):
    (folder / "kernel.bin").write_bytes(content)
    return await editor.open(folder / "program.mlir", text)


@pytest.mark.parametrize(
    ("is_extern", "needle"),
    [(False, "public @‸scale"), (False, "@e::@‸scale"), (False, "kernel.‸bin"), (True, '"‸scale"'), (True, "dispatch.‸extern")],
)  # fmt: skip
async def test_an_export_shows_the_kernel_in_its_gpu_object(editor, tmp_path, is_extern, needle):
    file = await with_gpu_object(editor, tmp_path, compiled("glsl", GLSL), program(VULKAN, is_extern=is_extern))
    hover = await file.hover(needle)
    assert "**Matches** `scale` in `kernel.bin`" in hover
    assert table_rows(hover)[1:4] == [
        ["binding 0, ReadOnly", "In, storage_buffer, read"],
        ["binding 1", "Out, storage_buffer, written"],
        ["constant 0", "uint n"],
    ]


@pytest.mark.parametrize(
    ("language", "source", "target", "verdict"),
    [
        ("cuda", KERNEL, CUDA, "**Matches** `scale`"),
        ("cuda", KERNEL.replace("unsigned n", "long n"), CUDA, "**Differs from** `scale` in `kernel.bin`: constant 0"),
        ("cuda", KERNEL.replace("scale", "other"), CUDA, "**Not found**: `kernel.bin` has no entry point `scale`"),
        ("cuda", KERNEL, VULKAN, "**Not compared**: `kernel.bin`"),
        ("hip", KERNEL, HIP.replace("gfx90a", "gfx1100"), "**The parameters match** `scale` in `kernel.bin`, **but**"),
    ],
    ids=["right", "wide constant", "other name", "other format", "other processor"],
)
async def test_a_gpu_kernel_matches_only_if_no_check_objects(editor, tmp_path, language, source, target, verdict):
    file = await with_gpu_object(editor, tmp_path, compiled(language, source), program(target))
    assert verdict in await file.hover("public @‸scale")
