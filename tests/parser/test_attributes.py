import pytest

from halflow_parser.incremental.source import parse
from halflow_parser.ir import attributes as at
from halflow_parser.ir import types as ty
from halflow_parser.ir.affine import AffineMap, AffineSet, Binary, Dim, Symbol


def read(text, sigil="#", before=""):
    alias = parse(f"{before}\n{sigil}it = {text}").children[-1]
    assert alias.notes == []
    value = alias.attributes["value"]
    return value.type if sigil == "!" else value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("si8", ty.IntegerType(8, "si")),
        ("f8E4M3FN", ty.FloatType("f8E4M3FN", 8)),
        ("tensor<0x?xcomplex<f32>>", ty.TensorType((0, None), ty.ComplexType(ty.F32))),
        ("tensor<4 x 8 x index>", ty.TensorType((4, 8), ty.INDEX)),
        ("tensor<f32>", ty.TensorType((), ty.F32)),
        ("memref<*xf16>", ty.UnrankedType("memref", ty.F16)),
        ("memref<4xf32, strided<[?], offset: 3>>", ty.MemRefType((4,), ty.F32, at.StridedLayout((None,), 3))),
        ("memref<4xf32, 3>", ty.MemRefType((4,), ty.F32, None, at.IntegerAttr(3))),
        ("memref<4xf32, affine_map<(i) -> (i)>>", ty.MemRefType((4,), ty.F32)),
        ("vector<2x[4]xi1>", ty.VectorType((2, 4), ty.I1, (1,))),
        ("(i32, index) -> (f32)", ty.FunctionType((ty.I32, ty.INDEX), (ty.F32,))),
        ("!stream.resource<*>", ty.DialectType("!stream.resource", "<*>")),
        ("!iree_tensor_ext.dispatch.tensor<readonly:tensor<?xi8>>", ty.DispatchTensorType((None,), ty.I8, "readonly")),
    ],
)
def test_types(text, expected):
    assert read(text, "!") == expected
    assert read(str(expected), "!") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-7 : i8", at.IntegerAttr(-7, ty.I8)),
        ("0xFF800000 : f32", at.IntegerAttr(0xFF800000, ty.F32)),
        ("1.5e-3 : f16", at.FloatAttr(0.0015, ty.F16)),
        ("true", at.IntegerAttr(1, ty.I1)),
        (r'"a\22b\n\C3\A9"', at.StringAttr('a"b\né')),
        ('@a::@"b c"', at.SymbolRef(("a", "b c"))),
        ("array<i32: 1, 2>", at.ArrayAttr((at.IntegerAttr(1), at.IntegerAttr(2)))),
        ('{a, "b c" = 1}', at.DictAttr((("a", at.UNIT), ("b c", at.IntegerAttr(1))))),
        ("dense<[1, // one\n 2]> : tensor<2xi8>", at.DenseAttr("[1, \n 2]", ty.TensorType((2,), ty.I8))),
        ("dense_resource<blob> : tensor<2xi8>", at.ResourceAttr("blob", ty.TensorType((2,), ty.I8))),
        (
            "#x.y<a | b, k = 1 j = <c>>",
            at.DialectAttr(
                "x.y",
                (
                    (None, at.Keyword("a|b")),
                    ("k", at.IntegerAttr(1)),
                    ("j", at.DialectAttr("", ((None, at.Keyword("c")),))),
                ),
            ),
        ),
        ("#x.y<~ odd ;>", at.DialectAttr("x.y", ((None, at.OpaqueAttr("~ odd ;")),))),
        (
            "affine_map<(i)[n] -> (i - n ceildiv 4)>",
            AffineMap(1, 1, (Binary("+", Dim(0), Binary("*", Binary("ceildiv", Symbol(0), 4), -1)),)),
        ),
        ("affine_set<(i) : (i >= 0, i == 0)>", AffineSet(1, 0, ((Dim(0), ">="), (Dim(0), "==")))),
    ],
)
def test_attributes(text, expected):
    assert read(text) == expected


def test_aliases_are_replaced_inside_types_and_attributes():
    before = "!element = f16\n#space = 2\n!buffer = memref<4x!element, #space>"
    assert read("[!buffer]", before=before) == at.ArrayAttr(
        (at.TypeAttr(ty.MemRefType((4,), ty.F16, None, at.IntegerAttr(2))),)
    )


def test_one_text_with_two_meanings_of_an_alias():
    assert read("[#a]", before="#a = 1") != read("[#a]", before="#a = 2")


def test_resources_are_kept_as_text():
    document = parse('{-# dialect_resources: { builtin: { w: "0x04000000AABB", "v 2": "0x04000000" } } #-}')
    assert {name: str(blob) for name, blob in document.resources.items()} == {
        "w": "0x04000000AABB",
        "v 2": "0x04000000",
    }


def test_weights_are_not_copied():
    literal = f'"0x{"AB" * 100_000}"'
    document = parse(f"arith.constant dense<{literal}> : tensor<100000xi8>")
    weights = document.children[0].attributes["value"]
    assert weights.spelling.text is document.text
    assert weights.literal == literal


def test_types_kept_as_text_never_surely_differ():
    assert not ty.surely_differ(read("!a.b<1,2>", "!"), read("!a.b<1, 0x2>", "!"))
    assert ty.surely_differ(read("memref<4xf32>", "!"), read("memref<4xf32, strided<[2]>>", "!"))
