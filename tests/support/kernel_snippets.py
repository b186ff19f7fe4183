"""Bodies for `compiling.kernel_program`, one for each family of ops, whose results IREE decides."""

from support.compiling import layout

F, I = "memref<8x8xf32>", "memref<8x8xi32>"  # noqa: E741


def _for_each_element(body):
    """`body` makes the f32 %rf and the i32 %ri from %x, %y (f32) and %m, %n (i32)."""
    return f"""
    scf.for %r = %c0 to %c8 step %c1 {{ scf.for %c = %c0 to %c8 step %c1 {{
      %x = memref.load %f[%r, %c] : {F}
      %y = memref.load %f[%c, %r] : {F}
      %m = memref.load %i[%r, %c] : {I}
      %n = memref.load %i[%c, %r] : {I}
      {body}
      memref.store %rf, %fo[%r, %c] : {F}
      memref.store %ri, %io[%r, %c] : {I}
    }} }}"""


def _read(name, type_, at="%c0, %c0", attributes=""):
    element = type_.rpartition("x")[2]
    return f"""
    %{name}_pad = arith.constant {"-1.0" if element == "f32" else "-1"} : {element}
    %{name} = vector.transfer_read %{element[0]}[{at}], %{name}_pad {attributes} : memref<8x8x{element}>, vector<{type_}>
    """


def _write(name, type_, at="%c0, %c0", attributes=""):
    element = type_.rpartition("x")[2]
    return (
        f"\nvector.transfer_write %{name}, %{element[0]}o[{at}] {attributes} : vector<{type_}>, memref<8x8x{element}>\n"
    )


_SUBSPAN = f"hal.interface.binding.subspan layout({layout('ReadOnly', 'ReadOnly', '', '')})"
_SAME_INTEGER = "%ri = arith.addi %m, %n : i32"
_SAME_FLOAT = "%rf = arith.addf %x, %y : f32"
_SMALL = "%k = arith.constant 0.03125 : f32\n %s = arith.mulf %x, %k : f32\n %a = math.absf %x : f32\n"
_TRANSPOSED = "{permutation_map = affine_map<(d0, d1) -> (d1, d0)>}"
_MATMUL = """{indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>],
    iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>}"""

_MATH = {
    "%s": "acos asin atanh erf exp exp2 expm1 log1p sinh cosh tan tanh",
    "%x": "asinh atan cbrt ceil cos floor round roundeven sin",
    "%a": "log log2 rsqrt sqrt",
    "%x, %y": "atan2 copysign",
    "%a, %s": "powf",
    "%x, %y, %s": "fma",
}
_COMPLEX = {"%z, %w": "add sub mul div", "%z": "conj neg exp expm1 log log1p sqrt rsqrt sin cos tanh sign"}


def _one_op_a_row(dialect, table, type_):
    """Bodies that make %t by the op of row %r, eight ops to a body."""
    ops = [(name, operands) for operands, names in table.items() for name in names.split()]
    for first in range(0, len(ops), 8):
        names, cases = [name for name, _ in ops[first : first + 8]], ""
        for row, (name, operands) in enumerate(ops[first : first + 8]):
            label = f"case {row}" if row < len(names) - 1 else "default"
            cases += f"{label} {{ %v = {dialect}.{name} {operands} : {type_}\n scf.yield %v : {type_} }}\n"
        yield "_".join([dialect, *names]), f"%t = scf.index_switch %r -> {type_}\n{cases}"


_SCALAR = {
    **{
        name: f"{_SMALL} {body} %rf = arith.negf %t : f32\n {_SAME_INTEGER}"
        for name, body in _one_op_a_row("math", _MATH, "f32")
    },
    "bit_counts": f"""
        %size = math.absi %m : i32
        %leading = math.ctlz %size : i32
        %trailing = math.cttz %n : i32
        %ones = math.ctpop %m : i32
        %shifted = arith.shli %leading, %trailing : i32
        %ri = arith.subi %shifted, %ones : i32
        {_SAME_FLOAT}""",
    **{
        f"narrow_{type_}": f"""{_SMALL}
        %p = arith.truncf %x : f32 to {type_}
        %q = arith.truncf %s : f32 to {type_}
        %t = arith.mulf %p, %q : {type_}
        %code = arith.trunci %m : i32 to i{bits}
        %u = arith.bitcast %code : i{bits} to {type_}
        %rf = arith.extf %u : {type_} to f32
        %bits = arith.bitcast %t : {type_} to i{bits}
        %ri = arith.extui %bits : i{bits} to i32"""
        for type_, bits in (("f16", 16), ("f8E4M3FN", 8), ("f8E5M2", 8), ("f8E4M3FNUZ", 8))
    },
    **{
        name: f"""{_SMALL}
        %z = complex.create %s, %k : complex<f32>
        %w = complex.create %y, %s : complex<f32>
        {body}
        %re = complex.re %t : complex<f32>
        %im = complex.im %t : complex<f32>
        %twice = arith.addf %im, %im : f32
        %rf = arith.addf %re, %twice : f32
        {_SAME_INTEGER}"""
        for name, body in _one_op_a_row("complex", _COMPLEX, "complex<f32>")
    },
    "powers": f"""{_SMALL}
        %seven = arith.constant 7 : i32
        %ri = arith.remsi %n, %seven : i32
        %rf = math.fpowi %a, %ri : f32, i32""",
    "extended": f"""
        %big = arith.constant 123456789 : i32
        %low, %high = arith.mulsi_extended %m, %big : i32
        %ulow, %uhigh = arith.mului_extended %n, %big : i32
        %sum, %carry = arith.addui_extended %low, %ulow : i32, i1
        %ri = arith.select %carry, %high, %uhigh : i32
        {_SAME_FLOAT}""",
    "affine_maps": f"""
        %at = arith.index_cast %m : i32 to index
        %t = affine.apply affine_map<(d0, d1)[s0] -> (d0 floordiv 7 + d0 ceildiv 3 * 10 + d0 mod 5 - d0 floordiv 4 + d1 * s0)>(%at, %r)[%c3]
        %u = affine.max affine_map<(d0, d1) -> (d0, d1 * 20 - 90)>(%t, %c)
        %ri = arith.index_cast %u : index to i32
        {_SAME_FLOAT}""",
    "delinearize": f"""
        %at = affine.linearize_index [%r, %c] by (8, 8) : index
        %d:3 = affine.delinearize_index %at into (%c5, 3) : index, index, index
        %t = affine.linearize_index [%d#2, %d#0, %d#1] by (100, 10) : index
        %ri = arith.index_cast %t : index to i32
        {_SAME_FLOAT}""",
    "branches": f"""
        %ri = scf.execute_region -> i32 {{
          %three = arith.constant 3 : i32
          %key = arith.andi %m, %three : i32
          cf.switch %key : i32, [default: ^done(%n : i32), 1: ^done(%m : i32), 2: ^double]
        ^done(%v: i32):
          scf.yield %v : i32
        ^double:
          %t = arith.addi %m, %m : i32
          cf.br ^done(%t : i32)
        }}
        {_SAME_FLOAT}""",
}

SNIPPETS = {
    **{name: _for_each_element(body) for name, body in _SCALAR.items()},
    "transfer_past_the_end": _read("v", "3x4xf32", "%c6, %c5") + _write("v", "3x4xf32", "%c1, %c6"),
    "transfer_transposed": _read("v", "2x4xf32", "%c4, %c1", _TRANSPOSED) + _write("v", "2x4xf32"),
    "transfer_write_transposed": _read("v", "2x4xi32") + _write("v", "2x4xi32", "%c4, %c1", _TRANSPOSED),
    "transfer_repeated": _read(
        "v", "3x4xf32", "%c1, %c2", "{in_bounds = [false, true], permutation_map = affine_map<(d0, d1) -> (d0, 0)>}"
    )
    + _write("v", "3x4xf32"),
    "transfer_masked": f"""
        %mask = vector.create_mask %c2, %c3 : vector<4x4xi1>
        %pad = arith.constant 7.0 : f32
        %v = vector.transfer_read %f[%c1, %c1], %pad, %mask : {F}, vector<4x4xf32>
        vector.transfer_write %v, %fo[%c4, %c4], %mask : vector<4x4xf32>, {F}"""
    + _write("v", "4x4xf32"),
    "lane_moves": _read("v", "4x6xi32")
    + """
        %t = vector.transpose %v, [1, 0] : vector<4x6xi32> to vector<6x4xi32>
        %s = vector.extract_strided_slice %t offsets = [1, 1], sizes = [2, 3], strides = [1, 1] : vector<6x4xi32> to vector<2x3xi32>
        %u = vector.insert_strided_slice %s, %v offsets = [2, 2], strides = [1, 1] : vector<2x3xi32> into vector<4x6xi32>
        %row = vector.extract %u[3] : vector<6xi32> from vector<4x6xi32>
        %b = vector.broadcast %row : vector<6xi32> to vector<2x6xi32>
        %h = vector.shuffle %u, %b [5, 0, 2, 3] : vector<4x6xi32>, vector<2x6xi32>
        %e = vector.extract %v[1, 2] : i32 from vector<4x6xi32>
        %n = vector.insert %e, %h[0, 5] : i32 into vector<4x6xi32>
        %w = vector.shape_cast %n : vector<4x6xi32> to vector<3x8xi32>"""
    + _write("w", "3x8xi32"),
    "interleave": _read("v", "8xi32")
    + """
        %even, %odd = vector.deinterleave %v : vector<8xi32> -> vector<4xi32>
        %w = vector.interleave %odd, %even : vector<4xi32> -> vector<8xi32>
        %bytes = vector.bitcast %w : vector<8xi32> to vector<32xi8>
        %part = vector.extract_strided_slice %bytes offsets = [3], sizes = [8], strides = [1] : vector<32xi8> to vector<8xi8>
        %x = arith.extsi %part : vector<8xi8> to vector<8xi32>"""
    + _write("x", "8xi32"),
    "reductions": _read("f32", "5xf32")
    + _read("i32", "5xi32")
    + "".join(
        f"""
        %{kind} = vector.reduction <{kind}>, %{element} : vector<5x{element}> into {element}
        memref.store %{kind}, %{element[0]}o[%c7, %c{column}] : memref<8x8x{element}>"""
        for element, kinds in {"f32": "add mul maximumf minnumf", "i32": "and xor minui maxsi"}.items()
        for column, kind in enumerate(kinds.split())
    ),
    "contract": _read("a", "2x3xf32")
    + _read("b", "4x3xf32", "%c2, %c1")
    + _read("c", "2x4xf32", "%c6, %c0")
    + f"%d = vector.contract {_MATMUL} %a, %b, %c : vector<2x3xf32>, vector<4x3xf32> into vector<2x4xf32>"
    + _write("d", "2x4xf32"),
    "outerproduct": _read("a", "2xi32")
    + _read("b", "4xi32", "%c2, %c1")
    + _read("c", "2x4xi32", "%c6, %c0")
    + "%d = vector.outerproduct %a, %b, %c : vector<2xi32>, vector<4xi32>"
    + _write("d", "2x4xi32"),
    "gather": _read("other", "4xf32")
    + f"""
        %at = arith.constant dense<[5, 17, 0, 40]> : vector<4xi32>
        %mask = vector.constant_mask [3] : vector<4xi1>
        %v = vector.gather %f[%c1, %c1][%at], %mask, %other : {F}, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>"""
    + _write("v", "4xf32"),
    "compress": _read("v", "8xf32")
    + f"""
        %zero = arith.constant dense<0.0> : vector<8xf32>
        %mask = arith.cmpf ogt, %v, %zero : vector<8xf32>
        vector.compressstore %fo[%c1, %c0], %mask, %v : {F}, vector<8xi1>, vector<8xf32>
        %w = vector.expandload %f[%c2, %c0], %mask, %zero : {F}, vector<8xi1>, vector<8xf32> into vector<8xf32>"""
    + _write("w", "8xf32"),
    "views": f"""
        %flat = memref.collapse_shape %f [[0, 1]] : {F} into memref<64xf32>
        %cube = memref.expand_shape %flat [[0, 1, 2]] output_shape [4, 2, 8] : memref<64xf32> into memref<4x2x8xf32>
        %part = memref.subview %cube[1, 1, 1] [3, 1, 4] [1, 1, 2] : memref<4x2x8xf32> to memref<3x4xf32, strided<[16, 2], offset: 25>>
        scf.for %r = %c0 to %c3 step %c1 {{ scf.for %c = %c0 to %c4 step %c1 {{
          %v = memref.load %part[%r, %c] : memref<3x4xf32, strided<[16, 2], offset: 25>>
          memref.store %v, %fo[%c, %r] : {F}
        }} }}""",
    "buffer_of_vectors": f"""
        %rows = {_SUBSPAN} binding(0) : memref<16xvector<4xf32>>
        %last = arith.constant 15 : index
        %v = memref.load %rows[%last] : memref<16xvector<4xf32>>
        vector.store %v, %fo[%c1, %c2] : {F}, vector<4xf32>""",
    "packed_elements": f"""
        %nibbles = {_SUBSPAN} binding(1) : memref<64xi4>
        %nibbles_out = {_SUBSPAN} binding(3) : memref<64xi4>
        %bits_out = {_SUBSPAN} binding(3) offset(%c8) : memref<64xi1>
        scf.for %k = %c0 to %c7 step %c1 {{
          %at = arith.addi %k, %c3 : index
          %v = memref.load %nibbles[%at] : memref<64xi4>
          memref.store %v, %nibbles_out[%k] : memref<64xi4>
          %bit = arith.trunci %v : i4 to i1
          memref.store %bit, %bits_out[%at] : memref<64xi1>
        }}""",
    "offset_of_a_subspan": f"""
        %s = {_SUBSPAN} binding(1) offset(%c8) : memref<16xi32>
        %r = memref.reinterpret_cast %s to offset: [1], sizes: [4], strides: [2] : memref<16xi32> to memref<4xi32, strided<[2], offset: 1>>
        %v = memref.load %r[%c1] : memref<4xi32, strided<[2], offset: 1>>
        %plain:4 = memref.extract_strided_metadata %s : memref<16xi32> -> memref<i32>, index, index, index
        %codegen:4 = iree_codegen.extract_strided_metadata %s : memref<16xi32> -> memref<i32>, index, index, index
        memref.store %v, %io[%plain#1, %codegen#1] : {I}""",
    "scratch": f"""
        %scratch = memref.alloca() : memref<8xi32>
        affine.for %k = 0 to 8 {{
          %v = affine.load %i[%k, 7 - %k] : {I}
          affine.store %v, %scratch[%k] : memref<8xi32>
        }}
        affine.for %k = 1 to 8 step 2 {{
          affine.if affine_set<(d0) : (d0 - 2 >= 0)>(%k) {{
            %v = affine.load %scratch[%k - 1] : memref<8xi32>
            %old = memref.atomic_rmw maxs %v, %io[%c0, %k] : (i32, {I}) -> i32
            affine.store %old, %io[1, %k] : {I}
          }}
        }}""",
}
