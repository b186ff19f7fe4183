"""The verifier rules of IREE's own dialects: a right op, then the slips that break it. IREE's verifier must agree."""

import pytest

from support.marks import codes, judged_otherwise_by_iree

FUNCTION = """
!any = !stream.resource<*>
!staging = !stream.resource<staging>
!shared = memref<8xf32, #gpu.address_space<workgroup>>
util.global private mutable @state : tensor<4xf32>
flow.func private @outside(%t: tensor<4xf32>) -> tensor<4xf32>
util.func @f(%i: index, %j: index, %k: i32, %l: i64, %x: f32, %t: tensor<4xf32>, %a: tensor<4x8xf32>, %b: tensor<2x8xf32>,
             %d: tensor<?xf32>, %two: tensor<2xi32>, %four: tensor<4xi32>, %image: tensor<1x10x10x4xf32>, %v: vector<4xf32>,
             %h: vector<4xf16>, %w: vector<4xindex>, %m: memref<8xf32>, %lds: !shared, %r: !any, %s: !staging,
             %list: !util.list<i32>, %device: !hal.device, %fence: !hal.fence, %done: !hal.fence, %buffer: !hal.buffer) {
  BODY
  util.return
}
"""
MODULE = """
#one = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>
#none = #hal.pipeline.layout<bindings = []>
BODY
"""


def slips(right, *changes):
    """The right text, then for each (old, new, code) the text with that change."""
    assert all(old in right for old, _, _ in changes)
    return [(right, None), *((right.replace(old, new), code) for old, new, code in changes)]


def maps(loops, *results):
    return f"indexing_maps = [{', '.join(f'affine_map<{loops} -> ({result})>' for result in results)}]"


def empty(name, type_):
    return f"%{name} = tensor.empty() : tensor<{type_}>"


GREATER = "{ ^bb0(%p: f32, %q: f32): %c = arith.cmpf ogt, %p, %q : f32 iree_linalg_ext.yield %c : i1 }"
KEEP = "{ ^bb0(%p: f32, %q: f32): iree_linalg_ext.yield %p : f32 }"
TILES = "subgroup_tile = [1], batch_tile = [2], outer_tile = [1], thread_tile = [2], element_tile = [1]"
ENCODING = (
    "#iree_encoding.encoding<operand_index = 0, op_type = matmul, element_types = [f32, f32, f32], "
    "user_indexing_maps = [affine_map<(m, k) -> (m)>], iteration_sizes = [4, ?]>"
)

IN_A_FUNCTION = [
    *slips(
        "%0 = iree_linalg_ext.scatter dimension_map = [0] unique_indices(true) "
        f"ins(%b, %two : tensor<2x8xf32>, tensor<2xi32>) outs(%a : tensor<4x8xf32>) {KEEP} -> tensor<4x8xf32>",
        ("[0]", "[1]", "type/rank"),
        ("dimension_map = [0]", "", "type/missing-attribute"),
        ("%two : tensor<2x8xf32>, tensor<2xi32>", "%four : tensor<2x8xf32>, tensor<4xi32>", "type/shape"),
        (", %two : tensor<2x8xf32>, tensor<2xi32>", " : tensor<2x8xf32>", "type/operand"),
        ("%q: f32", "%q: f16", "type/operand"),
        ("yield %p : f32", "yield %k : i32", "type/yield"),
    ),
    *slips(
        "%0 = iree_linalg_ext.gather dimension_map = [0] ins(%a, %two : tensor<4x8xf32>, tensor<2xi32>) "
        "outs(%b : tensor<2x8xf32>) -> tensor<2x8xf32>",
        ("[0]", "[0, 1]", "type/shape"),
    ),
    *slips(
        f"%0 = iree_linalg_ext.sort dimension(0) ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) {GREATER} -> tensor<4xf32>",
        ("dimension(0)", "dimension(1)", "type/rank"),
        ("yield %c : i1", "yield %p : f32", "type/yield"),
    ),
    *slips(
        "%0:2 = iree_linalg_ext.scan dimension(1) inclusive(true) ins(%a : tensor<4x8xf32>) "
        f"outs(%a, %t : tensor<4x8xf32>, tensor<4xf32>) {KEEP} -> tensor<4x8xf32>, tensor<4xf32>",
        ("dimension(1)", "dimension(0)", "type/shape"),
    ),
    *slips(
        "%0:2 = iree_linalg_ext.arg_compare dimension(1) ins(%a : tensor<4x8xf32>) "
        f"outs(%t, %four : tensor<4xf32>, tensor<4xi32>) {GREATER} -> tensor<4xf32>, tensor<4xi32>",
        ("dimension(1)", "dimension(0)", "type/shape"),
        (", %q: f32)", ", %q: f32, %z: f32)", "type/operand"),
    ),
    *slips(
        f"%0 = iree_linalg_ext.topk_v2 dimension(0) ins(%a : tensor<4x8xf32>) outs(%b : tensor<2x8xf32>) {GREATER} -> tensor<2x8xf32>",
        ("dimension(0)", "dimension(1)", "type/shape"),
    ),
    *slips(
        "%0 = iree_linalg_ext.map_store %t into %a { ^bb0(%p: index): %yes = arith.constant true "
        "iree_linalg_ext.yield %p, %p, %yes : index, index, i1 } : tensor<4xf32> into tensor<4x8xf32> -> tensor<4x8xf32>",
        ("%p, %p, %yes : index,", "%p, %yes :", "type/yield"),
        ("(%p: index)", "(%p: index, %q: index)", "type/operand"),
    ),
    *slips(
        f"%0 = iree_linalg_ext.attention <{maps('(m, k, l, n)', 'm, k', 'l, k', 'l, n', '', 'm, n')}> "
        "ins(%a, %b, %b, %x : tensor<4x8xf32>, tensor<2x8xf32>, tensor<2x8xf32>, f32) outs(%a : tensor<4x8xf32>) "
        "{ ^bb0(%p: f32): iree_linalg_ext.yield %p : f32 } -> tensor<4x8xf32>",
        ("(l, n)", "(n, l)", "type/shape"),
        ("(l, n)", "(l)", "type/indexing-map"),
    ),
    *slips(
        f"{empty('e', '1x64x36xf32')} %0 = iree_linalg_ext.im2col strides = [1, 1] dilations = [1, 1] kernel_size = [3, 3] "
        "offsets = [0, 0, 0] output_sizes = [[1], [8, 8], [3, 3, 4]] batch_pos = [0] m_pos = [1, 2] k_pos = [3] "
        "input_k_perm = [0, 1, 2] output_perm = [0, 1, 2] ins(%image : tensor<1x10x10x4xf32>) "
        "outs(%e : tensor<1x64x36xf32>) -> tensor<1x64x36xf32>",
        ("[0, 0, 0]", "[0, 0]", "type/rank"),
        ("[3, 3, 4]", "[3, 3]", "type/rank"),
        ("output_perm = [0, 1, 2]", "output_perm = [0, 1, 1]", "type/rank"),
    ),
    *slips(
        f"{empty('e', '8x8x1x2x2x4xf32')} %0 = iree_linalg_ext.winograd.input_transform output_tile_size(6) kernel_size(3) "
        "image_dimensions([1, 2]) ins(%image : tensor<1x10x10x4xf32>) outs(%e : tensor<8x8x1x2x2x4xf32>) -> tensor<8x8x1x2x2x4xf32>",
        ("[1, 2]", "[1]", "type/rank"),
        ("x2x2x", "x2x3x", "type/shape"),
    ),
    ("%0 = iree_linalg_ext.index 0 : index", "type/parent"),
    *slips(
        f"%0 = iree_codegen.inner_tiled ins(%h, %h) outs(%v) <{maps('()', '', '', '')}, iterator_types = [], "
        "kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, semantics = #iree_gpu.mma_semantics<distributed = true, opaque = false>> "
        ": vector<4xf16>, vector<4xf16> into vector<4xf32>",
        (", affine_map<() -> ()>]", "]", "type/indexing-map"),
    ),
    *slips(
        f"%0 = iree_vector_ext.transfer_gather %t[%i] [%w : vector<4xindex>], %x <{maps('(n)[s]', 's', 'n')}> : tensor<4xf32>, vector<4xf32>",
        ("(n)[s] -> (n)", "(n) -> (n)", "type/indexing-map"),
    ),
    *slips(
        f"%0 = iree_vector_ext.to_layout %v to layout(#iree_vector_ext.nested_layout<{TILES}, subgroup_strides = [0], "
        "thread_strides = [1]>) : vector<4xf32>",
        ("batch_tile = [2]", "batch_tile = [4]", "type/shape"),
        ("thread_strides = [1]", "thread_strides = [1, 1]", "syntax/attribute"),
    ),
    *slips(
        "%0:2 = iree_gpu.subgroup_scan inclusive(%x) cluster(size = 4) { ^bb0(%p: f32, %q: f32): iree_gpu.yield %p : f32 } : f32",
        ("size = 4", "size = 3", "type/shape"),
        (" inclusive", "", "type/operand"),
    ),
    *slips(
        "iree_gpu.async_dma %m[%i] to %lds[%i], vector<4xf32> in_bounds [true] : memref<8xf32>, !shared",
        ("[true]", "[true, true]", "type/rank"),
        ("vector<4xf32>", "vector<4xf16>", "type/element"),
    ),
    *slips(
        "amdgpu.gather_to_lds %m[%i], %lds[%i] : vector<4xf32>, memref<8xf32>, !shared",
        ("vector<4xf32>", "vector<2xf32>", "type/shape"),
    ),
    *slips(
        f"%0 = iree_encoding.set_encoding %t encoding_dims{{%i}} : tensor<4xf32> -> tensor<4xf32, {ENCODING}>",
        ("{%i}", "{%i, %i}", "type/dynamic-dims"),
    ),
    *slips(
        "%0 = iree_tensor_ext.compute_barrier.start %d : tensor<?xf32>{%i} -> tensor<?xf32>",
        ("{%i}", "", "type/dynamic-dims"),
        ("-> tensor<?xf32>", "-> tensor<4xf32>", "type/operand"),
    ),
    *slips(
        "%0:2 = stream.async.execute with(%r as %in: !any{%i}) -> !any{%i} { "
        "%1 = stream.async.clone %in : !any{%i} -> !any{%i} stream.yield %1 : !any{%i} } => !stream.timepoint",
        ("clone %in", "clone %r", "type/stream-region"),
        ("yield %1 : !any{%i}", "yield %1 : !any{%j}", "type/stream-region"),
        ("yield %1 : !any{%i}", "yield", "type/yield"),
    ),
    *slips(
        "%0 = stream.cmd.execute with(%r as %in: !any{%i}) { stream.cmd.fill %k, %in[%i for %i] : i32 -> !any{%i} } => !stream.timepoint",
        ("{ stream", "{ %sum = arith.addi %i, %i : index stream", "type/stream-region"),
        ("%k, %in[%i for %i] : i32", "%l, %in[%i for %i] : i64", "type/operand"),
    ),
    *slips(
        "%0 = stream.tensor.load %s[%i] : tensor<4xf32> in !staging{%i} -> f32",
        ("%s[%i] : tensor<4xf32> in !staging", "%r[%i] : tensor<4xf32> in !any", "type/operand"),
        ("[%i]", "[%i, %i]", "type/rank"),
    ),
    ("%0 = stream.async.clone %s : !staging{%i} -> !staging{%i}", "type/operand"),
    ("%0 = stream.async.splat %x : f32 -> !any{%i}", "type/operand"),
    *slips(
        'hal.device.queue.barrier<%device : !hal.device> affinity(%l) wait(%fence) signal(%done) flags("None")',
        ("%done", "%fence", "dispatch/same-fence"),
    ),
    *slips(
        "%0 = hal.tensor.import %buffer : !hal.buffer -> tensor<4xf32>",
        ("%buffer : !hal.buffer", "%fence : !hal.fence", "type/operand"),
    ),
    *slips(
        "%0 = flow.call @outside(%t) : (tensor<4xf32>) -> tensor<4xf32>",
        ("-> tensor<4xf32>", "-> tensor<5xf32>", "abi/call-signature"),
        ("@outside", "@outsde", "ssa/undefined-symbol"),
    ),
    *slips(
        "util.global.store %t, @state : tensor<4xf32>",
        ("%t, @state : tensor<4xf32>", "%four, @state : tensor<4xi32>", "type/global"),
    ),
    *slips(
        "%p = util.global.address @state : !util.ptr<tensor<4xf32>> "
        "%0 = util.global.load.indirect %p : !util.ptr<tensor<4xf32>> -> tensor<4xf32>",
        ("-> tensor<4xf32>", "-> tensor<5xf32>", "type/global"),
        ("%p : !util.ptr<tensor<4xf32>>", "%p : !util.ptr<tensor<4xf16>>", "ssa/type-mismatch"),
    ),
    *slips(
        "%0 = util.list.construct [%k : i32] : !util.list<i32>",
        ("%k : i32", "%l : i64", "type/element"),
        ("list<i32>", "list<?>", None),
    ),
    *slips('%0 = util.string.format "{{{}}}"(%i) : (index) -> !util.buffer', ('}}}"', '}}} {}"', "type/operand")),
    *slips(
        "%0:2 = util.assume.int %i[<umin = 1>, <umin = 2>], %j[<umin = 1>, <umin = 2>] : index, index",
        ("%j[", "%j[<umin = 0>, ", "type/rank"),
    ),
    *slips("%0 = util.unfoldable_constant dense<1.0> : tensor<4xf32>", ("dense", "dnse", "syntax/invalid")),
    *slips(
        "%0 = stablehlo.concatenate %t, %t, dim = 0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32> "
        "%1 = arith.negf %0 : tensor<8xf32>",
        ("%t, %t", "%t, %d", "ssa/type-mismatch"),
        ("%0 : tensor<8xf32>", "%0 : tensor<9xf32>", "ssa/type-mismatch"),
        (") ->", ")", "syntax/invalid"),
        (" : (", " (", "syntax/invalid"),
    ),
    *slips(
        "%0 = memref.load %lds[%i] : memref<8xf32, #gpu.address_space<workgroup>>",
        ("#gpu.address_space<workgroup>", "#gpu.address_space<private>", "ssa/type-mismatch"),
        ("#gpu.address_space<workgroup>", "3", "ssa/type-mismatch"),
    ),
    *slips("scf.forall (%p, %q) in (4, 4) { }", ("(4, 4)", "(4, 4, 4)", "syntax/invalid")),
    *slips(
        "%0 = tensor.extract_slice %t[1] [2] [1] : tensor<4xf32> to tensor<2xf32>", ("%t[1]", "%t[-1]", "type/shape")
    ),
    *slips("%0 = affine.max affine_map<(n) -> (n, 0)>(%i)", ("affine_map", "affie_map", "type/rank")),
    ("flow.dispatch.workgroups[%i]() : () -> () = () { }", None),
    *slips("%0 = arith.addi %k, %k overflow<nsw, nuw> : i32", ("nuw", "nw", "syntax/unknown-word")),
]

VARIANT = 'hal.executable @e {{ hal.executable.variant @v target(<"llvm-cpu", "embedded-elf-x86_64">) {{ {} }} }}'
YES = "{ %yes = arith.constant true hal.return %yes : i1 }"
CONDITION = f"hal.executable.condition(%device: !hal.device) -> i1 {YES}"
CODE = "builtin.module { func.func @fast() { return } func.func @slow() { return } }"
IN_A_MODULE = [
    *slips(
        VARIANT.format(CONDITION),
        (f"i1 {YES}", "i32 { %one = arith.constant 1 : i32 hal.return %one : i32 }", "dispatch/condition"),
        ("%device: !hal.device", "", "dispatch/condition"),
        (CONDITION, CONDITION * 2, "dispatch/condition"),
    ),
    *slips(
        VARIANT.format(
            f"hal.executable.export @fast layout(#one) condition(%device: !hal.device) -> i1 {YES} fallback(@slow) "
            f"hal.executable.export @slow layout(#one) {CODE}"
        ),
        ("fallback(@slow)", "", "dispatch/condition"),
        ("fallback(@slow)", "fallback(@slo)", "ssa/undefined-symbol"),
        ("@slow layout(#one)", "@slow layout(#none)", "dispatch/condition"),
        ("%device: !hal.device", "%device: !hal.device, %n: i32", "type/operand"),
    ),
    *slips(
        VARIANT.format(
            'hal.executable.constant.block() -> i32 as "n" { %n = arith.constant 1 : i32 hal.return %n : i32 }'
        ),
        ('"n"', '("n", "m")', "dispatch/constant-keys"),
        ("block()", "block(%i: index)", "dispatch/constant-keys"),
    ),
    ('hal.executable.variant @v target(<"llvm-cpu", "embedded-elf-x86_64">) { }', "type/parent"),
    *slips(
        "util.global private @g : tensor<4xf32> = dense<1.0> : tensor<4xf32>",
        (": tensor<4xf32> =", ": f32 =", "type/global"),
    ),
    *slips(
        "iree_codegen.dispatch_config @f workgroup_size = [64] { %one = arith.constant 1 : index "
        "iree_codegen.yield %one, %one, %one : index, index, index }",
        ("[64]", "[1, 1, 1, 1]", "type/rank"),
        (", %one : index,", " :", "type/yield"),
    ),
    *slips(
        f"#encoding = {ENCODING}",
        ("operand_index = 0", "operand_index = 1", "type/rank"),
        ("[4, ?]", "[?]", "type/rank"),
    ),
    *slips(
        '#int = #llvm.di_basic_type<tag = DW_TAG_base_type, name = "int", sizeInBits = 32, encoding = DW_ATE_signed>',
        ("basic_type", "basic_typ", "syntax/unknown-attribute"),
    ),
]


@pytest.mark.parametrize(("body", "code"), IN_A_FUNCTION)
def test_rule_in_a_function(body, code):
    assert codes(FUNCTION.replace("BODY", body)) == ([code] if code else [])


@pytest.mark.parametrize(("body", "code"), IN_A_MODULE)
def test_rule_in_a_module(body, code):
    assert codes(MODULE.replace("BODY", body)) == ([code] if code else [])


@pytest.mark.iree
def test_iree_refuses_exactly_the_bodies_that_we_report():
    assert judged_otherwise_by_iree(FUNCTION, IN_A_FUNCTION) + judged_otherwise_by_iree(MODULE, IN_A_MODULE) == []
