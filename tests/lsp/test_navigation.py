import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from support.lsp import editor_fixture, start_editor
from support.lsp_sample import SAMPLE, SYNTAX_ERROR_LINE, open_sample, plain, sample_fixture

pytestmark = pytest.mark.asyncio(loop_scope="module")
editor = editor_fixture("utf-8", "utf-16")
file = sample_fixture()


async def definition(file, needle):
    return await file.client.text_document_definition_async(types.DefinitionParams(**file.at(needle)))


async def references(file, needle, with_definition=True):
    params = types.ReferenceParams(context=types.ReferenceContext(with_definition), **file.at(needle))
    return await file.client.text_document_references_async(params)


async def rename(file, needle, new_name):
    file.apply(await file.client.text_document_rename_async(types.RenameParams(new_name=new_name, **file.at(needle))))


async def test_the_sample_has_its_syntax_error_and_nothing_else(file):
    problems = [each for each in await file.diagnostics() if each.severity <= types.DiagnosticSeverity.Warning]
    assert [(each.code.split("/")[0], file.line_of(each.range)) for each in problems] == [("syntax", SYNTAX_ERROR_LINE)]


@pytest.mark.parametrize(
    ("use", "defined", "name"),
    [
        ("%alpha, %ele‸ment", "‸%element =", "%element"),
        ("%alpha, %element‸ :", "‸%element =", "%element"),
        ("[%si‸ze]", "‸%size: index", "%size"),
        ("%meta#‸1", "‸%meta:4", "%meta"),
        ("-> %sm‸all", "‸%small: tensor", "%small"),
        ("arith.addi %‸a, :", "‸%a: i32", "%a"),
        ("cf.br ^do‸ne", "‸^done(%last", "^done"),
        ("layout(#lay‸out) binding(1)", "‸#layout =", "#layout"),
        ("%x: !vec‸tor", "‸!vector =", "!vector"),
        ("@ker‸nels::", "private ‸@kernels", "@kernels"),
        ("::@x8‸6_64::", "public ‸@x86_64", "@x86_64"),
        ("::@sc‸ale[", "export public ‸@scale", "@scale"),
        ("export public @sc‸ale", "func.func ‸@scale()", "@scale"),
        ("call @bump_‸tile", "private ‸@bump_tile", "@bump_tile"),
    ],
)
async def test_definition(file, use, defined, name):
    found = await definition(file, use)
    assert (found.uri, found.range.start, file.text_of(found.range)) == (file.uri, file.position(defined), name)


async def test_a_declaration_leads_to_its_c_source(file):
    found = await definition(file, "private @bump_‸tile")
    assert (found.uri, found.range.start.line) == (file.path.with_name("kernel.c").as_uri(), 3)


async def test_implementation_goes_from_a_dispatch_straight_to_the_function(file):
    found = await file.client.text_document_implementation_async(types.ImplementationParams(**file.at("::@sc‸ale[")))
    assert found.range.start == file.position("func.func ‸@scale()")


async def test_names_in_comments_and_strings_are_not_names(file):
    file.replace("%c16 = arith.constant 16", '// %data\n%c16 = arith.constant {a = "\\" %data"} 16')
    assert await definition(file, "// %da‸ta") is None
    assert len(await references(file, "%da‸ta =")) == 2


async def test_references_to_a_value_stay_in_its_scope(file):
    found = await references(file, "offset(%‸c0)", with_definition=False)
    assert [(file.text_of(each.range), plain(file.line_of(each.range)).split()[0]) for each in found] == [
        ("%c0", "%in"),
        ("%c0", "%out"),
    ]


async def test_highlights_tell_the_definition_from_the_uses(file):
    found = await file.client.text_document_document_highlight_async(types.DocumentHighlightParams(**file.at("^done")))
    assert [(file.text_of(each.range), each.kind.name) for each in found] == [
        ("^done", "Read"),
        ("^done", "Read"),
        ("^done", "Write"),
    ]


@pytest.mark.parametrize(
    ("needle", "new_name", "old", "new"),
    [
        ("%sm‸all", "tile", "%small", "%tile"),
        ("%meta#1", "%parts", "%meta", "%parts"),
        ("#lay‸out", "abi", "#layout", "#abi"),
        ("!vec‸tor", "row", "!vector", "!row"),
        ("^done", "exit", "^done", "^exit"),
        ("@kernels", "library", "@kernels", "@library"),
    ],
)
async def test_rename(file, needle, new_name, old, new):
    await rename(file, needle, new_name)
    assert file.text == SAMPLE.replace(old, new)


@pytest.mark.parametrize("needle", ["::@sc‸ale[", "export public @sc‸ale", "func.func @sc‸ale()"])
async def test_renaming_an_export_renames_its_functions_and_dispatches_but_not_the_host_function(file, needle):
    await rename(file, needle, "times")
    assert file.text == SAMPLE.replace("@scale", "@times").replace("@times(%x", "@scale(%x")


async def test_rename_in_generic_form_and_in_quotes(editor, tmp_path):
    text = """
    "func.func"() <{function_type = () -> (), sym_name = "old", sym_visibility = "private"}> ({}) : () -> ()
    func.func @main() {
      "func.call"() <{callee = @old}> {note = "old"} : () -> ()
      func.call @"old"() : () -> ()
      return
    }"""
    file = await editor.open(tmp_path / "generic.mlir", text)
    await rename(file, "= @o‸ld", "new")
    assert file.text == text.replace("old", "new").replace('note = "new"', 'note = "old"')


async def test_rename_reaches_the_tied_result_of_a_function(editor, tmp_path):
    text = "util.func @f(%old: tensor<4xf32>) -> %old { util.return %old : tensor<4xf32> }"
    file = await editor.open(tmp_path / "tied.mlir", text)
    await rename(file, "%old", "new")
    assert file.text == text.replace("old", "new")


async def test_an_export_under_another_name_is_renamed_apart_from_its_function(editor, tmp_path):
    text = """
    flow.executable @e {
      flow.executable.export @inner as("outer")
      builtin.module { func.func @inner() { return } }
    }
    func.func @main() {
      flow.dispatch @e::@outer() : () -> ()
      return
    }"""
    file = await editor.open(tmp_path / "as.mlir", text)
    await rename(file, "::@ou‸ter", "a")
    await rename(file, "func.func @in‸ner", "b")
    assert file.text == text.replace("outer", "a").replace("inner", "b")


@pytest.mark.parametrize(
    ("needle", "new_name", "reason"),
    [
        ("%alpha =", "out", "already defined"),
        ("%scaled =", "n", "already defined"),
        ("%alpha =", "element", "already defined"),
        ("#layout", "device", "already defined"),
        ("@kernels", "native", "already defined"),
        ("^done", "again", "already defined"),
        ("%alpha =", "two words", "cannot name"),
        ("#layout", "a.b", "cannot name"),
        ("arith.mulf", "x", "can be renamed"),
    ],
)
async def test_rename_refuses_what_would_break_the_file(file, needle, new_name, reason):
    with pytest.raises(JsonRpcException, match=reason):
        await rename(file, needle, new_name)


@pytest.mark.parametrize(
    ("needle", "new_name"), [("%one =", "n"), ("%w:", "a"), ("%a:", "one"), ("%r =", "missing"), ("@helper", "outside")]
)
async def test_rename_refuses_a_clash_across_regions_and_tables(editor, tmp_path, needle, new_name):
    text = """
    func.func @f(%a: tensor<4xf32>, %n: index) {
      %r = flow.dispatch.workgroups[%n](%a) : (tensor<4xf32>) -> %a = (%in: !iree_tensor_ext.dispatch.tensor<readwrite:tensor<4xf32>>) {
        flow.return
      } count(%w: index) -> (index, index, index) {
        %one = arith.constant 1 : index
        flow.return %w, %one, %one : index, index, index
      }
      return %missing : index
    }
    hal.executable.source @e {
      hal.executable.export @outside ordinal(0) layout(<bindings = [<storage_buffer>]>)
      builtin.module { func.func @helper() { return } }
    }"""
    with pytest.raises(JsonRpcException, match="already defined"):
        await rename(await editor.open(tmp_path / "a.mlir", text), needle, new_name)


@pytest.mark.parametrize(
    ("needle", "renamed"),
    [
        ("func.func @sc‸ale(%x", '--function=new "--function=new" --export=kernels::x86_64::scale EXEC @new'),
        ("public @sc‸ale", '--function=scale "--function=scale" --export=kernels::x86_64::new EXEC @scale'),
        ("@ker‸nels", '--function=scale "--function=scale" --export=new::x86_64::scale EXEC @scale'),
    ],
)
async def test_rename_follows_into_run_comments(file, needle, renamed):
    comments = '// --function=scale "--function=scale" --export=kernels::x86_64::scale CHECK: EXEC @scale\n'
    file.edit(0, 0, comments)
    await rename(file, needle, "new")
    assert file.text.partition("\n")[0].replace("CHECK: ", "") == f"// {renamed}"


async def test_prepare_rename_selects_the_name_without_its_sigil(file):
    found = await file.client.text_document_prepare_rename_async(types.PrepareRenameParams(**file.at("%scaled, %o‸ut")))
    assert (file.text_of(found.range), found.placeholder) == ("out", "out")


async def test_outline(file):
    def tree(symbols):
        assert all(file.text_of(symbol.selection_range) == symbol.name for symbol in symbols)
        return [(symbol.name, tree(symbol.children)) if symbol.children else symbol.name for symbol in symbols]

    symbols = await file.client.text_document_document_symbol_async(types.DocumentSymbolParams(file.id))
    assert tree(symbols) == [
        *["#x86_64", "#arm_64", "#device", "#layout", "!vector", "@broken"],
        ("@kernels", [("@x86_64", ["@scale", "@scale"]), ("@arm_64", ["@scale", "@scale"])]),
        ("@native", [("@cpu", ["@bump", "@bump_tile", "@bump"])]),
        *["@scale", "@branches"],
    ]
    assert symbols[3].detail == "2 push constants, 2 bindings"


async def test_workspace_symbols_come_from_open_and_closed_files(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "closed.mlir").write_text("func.func private @bump_twice()")
    (tmp_path / "binary.mlir").write_bytes(b"ML\xefR\0\1")
    (tmp_path / "sample.mlir").write_text("func.func private @bump_to_be_ignored()")
    async with start_editor(root=tmp_path) as editor:
        file = await open_sample(editor, tmp_path)
        found = await editor.client.workspace_symbol_async(types.WorkspaceSymbolParams("BmpT"))
    assert [(each.name, each.container_name) for each in found] == [
        ("@bump_tile", "@native::@cpu"),
        ("@bump_twice", None),
    ]
    assert file.text_of(found[0].location.range) == "@bump_tile"
    assert found[1].location.uri.endswith("deep/closed.mlir")


async def test_folding(file):
    found = await file.client.text_document_folding_range_async(types.FoldingRangeParams(file.id))
    folds = {(fold.start_line, fold.end_line) for fold in found}
    assert (0, 1) in folds
    assert (file.position("#layout =").line, file.position("]>\n!vector").line - 1) in folds
    assert (file.position("@broken").line, file.position("return %a").line) in folds
    assert (file.position("func.func @scale()").line, file.position("memref.store").line + 1) in folds


def decode(file, tokens):
    legend = file.editor.capabilities.semantic_tokens_provider.legend
    line = column = 0
    for index in range(0, len(tokens.data), 5):
        down, right, width, kind, bits = tokens.data[index : index + 5]
        line, column = line + down, right + (0 if down else column)
        text = file.text_of(types.Range(types.Position(line, column), types.Position(line, column + width)))
        modifiers = [name for bit, name in enumerate(legend.token_modifiers) if bits >> bit & 1]
        yield line, (text, legend.token_types[kind], *modifiers)


async def test_semantic_tokens(file):
    tokens = list(
        decode(file, await file.client.text_document_semantic_tokens_full_async(types.SemanticTokensParams(file.id)))
    )
    assert [token for line, token in tokens if line == file.position("%element =").line] == [
        ("%element", "variable", "declaration"),
        ("memref.load", "keyword"),
        ("%in", "variable", "readonly"),
        ("%id", "variable"),
    ]
    kinds = {token for _, token in tokens}
    assert {("@kernels", "namespace"), ("@bump_tile", "function"), ("#layout", "macro"), ("^done", "label")} <= kinds
    assert {("%x", "parameter"), ("!vector", "type")} <= kinds

    span = types.Range(file.position("%element ="), file.position("%scaled ="))
    part = await file.client.text_document_semantic_tokens_range_async(types.SemanticTokensRangeParams(file.id, span))
    assert {*decode(file, part)} < {*tokens}
    assert ("%in", "variable", "readonly") in [token for _, token in decode(file, part)]


async def test_the_path_of_an_object_links_to_its_source(file):
    links = await file.client.text_document_document_link_async(types.DocumentLinkParams(file.id))
    assert [(file.text_of(link.range), link.target) for link in links] == [
        ("kernel.o", file.path.with_name("kernel.c").as_uri())
    ]

    written = '#hal.executable.object<{path = "kernel.o"}>'
    file.replace(written, "#object")
    file.replace("!vector =", f"#object = {written}\n!vector =")
    links = await file.client.text_document_document_link_async(types.DocumentLinkParams(file.id))
    assert [(file.text_of(link.range), file.line_of(link.range)[:7]) for link in links] == [("kernel.o", "#object")]
