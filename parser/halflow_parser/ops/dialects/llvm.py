"""llvm: its instructions, functions and globals. The intrinsics are in `llvm_intrinsics`."""

from msgspec.structs import replace

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

FAST_MATH = "fastmathFlags=fastmath"
_OVERFLOW = "overflowFlags=overflow"
_ORDERINGS = "not_atomic unordered monotonic consume acquire release acq_rel seq_cst"
_SCOPE = "(`syncscope` `(` $syncscope `)`)?"
_ATOMIC = f"(`atomic` {_SCOPE} $ordering)?"
_CONVENTIONS = "(`ccc` | `fastcc` | `coldcc` | `tailcc` | `amdgpu_kernelcc` | `ptx_kernelcc` | `ptx_devicecc`)?"
_SYMBOL_WORDS = {
    "linkage": "external available_externally linkonce linkonce_odr weak weak_odr appending internal private "
    "extern_weak common",
    "visibility_": "default hidden protected",
    "unnamed_addr": "none local_unnamed_addr unnamed_addr",
}

_BINARY = template(
    "lhs: same(res), rhs: same(res) -> res: fixed-int-like",
    "$lhs `,` $rhs attr-dict `:` type($res)",
)
_CAST = template("arg -> res", "$arg attr-dict `:` type($arg) `to` type($res)")

declare_alike(
    "llvm",
    replace(_BINARY, attributes=_OVERFLOW),
    add="The sum of two integers.",
    sub="The difference of two integers.",
    mul="The product of two integers.",
    shl="Shifts the bits left.",
)
declare_alike(
    "llvm",
    replace(_BINARY, format=f"(flag($isExact, exact))? {_BINARY.format}"),
    sdiv="The quotient of signed integers, rounded towards zero.",
    udiv="The quotient of unsigned integers.",
    ashr="Shifts the bits right, keeping the sign.",
    lshr="Shifts the bits right, filling with zeros.",
)
declare_alike(
    "llvm",
    _BINARY,
    srem="The remainder of signed integers.",
    urem="The remainder of unsigned integers.",
    xor="The bits that differ.",
    **{"and": "The bits set in both."},
)
declare_alike(
    "llvm",
    replace(_BINARY, format=f"(flag($isDisjoint, disjoint))? {_BINARY.format}"),
    **{"or": "The bits set in either."},
)
declare_alike(
    "llvm",
    replace(_BINARY, types="lhs: same(res), rhs: same(res) -> res: float-like", attributes=FAST_MATH),
    fadd="The sum of two floats.",
    fsub="The difference of two floats.",
    fmul="The product of two floats.",
    fdiv="The quotient of two floats.",
    frem="The remainder of two floats.",
)
declare_alike(
    "llvm",
    replace(_CAST, format=f"(flag($nonNeg, nneg))? {_CAST.format}", attributes=f"{_OVERFLOW} {FAST_MATH}"),
    trunc="The low bits of an integer.",
    zext="An integer widened with zeros.",
    sext="An integer widened with its sign.",
    fptrunc="A float rounded to a narrower type.",
    fpext="A float in a wider type.",
    fptosi="A float as a signed integer, rounded towards zero.",
    fptoui="A float as an unsigned integer, rounded towards zero.",
    sitofp="A signed integer as a float.",
    uitofp="An unsigned integer as a float.",
)
declare_alike(
    "llvm",
    replace(_CAST, attributes="dereferenceable", passes_address=True),
    inttoptr="An integer as a pointer.",
    ptrtoint="A pointer as an integer.",
    ptrtoaddr="The address that a pointer holds.",
    bitcast="The same bits in another type.",
    addrspacecast="The same pointer in another address space.",
)
declare_alike(
    "llvm.mlir",
    template("-> res", "attr-dict `:` type($res)"),
    zero="A null pointer or a zero.",
    poison="A value that must not be relied on.",
    undef="A value whose bits are not defined.",
)
declare(
    Op(
        "llvm.mlir.constant",
        "A constant.",
        "-> res",
        "`(` $value `)` attr-dict `:` type($res)",
        is_constant=True,
    ),
    Op(
        "llvm.fneg",
        "A float with the other sign.",
        "operand: same(res) -> res: float-like",
        "$operand attr-dict `:` type($res)",
        attributes=FAST_MATH,
    ),
    Op("llvm.freeze", "A value that is no longer poison.", "val -> res: same(val)", "$val attr-dict `:` type($val)"),
    Op(
        "llvm.icmp",
        "Compares two integers or pointers.",
        "lhs, rhs: same(lhs) -> res: bool(lhs)",
        "(flag($samesign))? $predicate $lhs `,` $rhs attr-dict `:` type($lhs)",
        enums={"predicate": "eq ne slt sle sgt sge ult ule ugt uge"},
    ),
    Op(
        "llvm.fcmp",
        "Compares two floats.",
        "lhs: float-like, rhs: same(lhs) -> res: bool(lhs)",
        "$predicate $lhs `,` $rhs attr-dict `:` type($lhs)",
        attributes=FAST_MATH,
        enums={"predicate": "_false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno _true"},
    ),
    Op(
        "llvm.select",
        "One of two values, by a condition.",
        "condition: bool-like, trueValue: same(res), falseValue: same(res) -> res",
        "$condition `,` $trueValue `,` $falseValue attr-dict `:` type($condition) `,` type($res)",
        attributes=FAST_MATH,
        views="trueValue falseValue",
    ),
    Op(
        "llvm.extractelement",
        "One lane of a vector.",
        "vector: vector, position: fixed-int-like -> res: element(vector)",
        "$vector `[` $position `:` type($position) `]` attr-dict `:` type($vector)",
    ),
    Op(
        "llvm.insertelement",
        "A vector with one lane replaced.",
        "vector: vector, value: element(vector), position: fixed-int-like -> res: same(vector)",
        "$value `,` $vector `[` $position `:` type($position) `]` attr-dict `:` type($vector)",
    ),
    Op(
        "llvm.shufflevector",
        "Picks lanes from two vectors.",
        "v1: vector, v2: same(v1) -> res: shuffled(v1)",
        "$v1 `,` $v2 bare($mask) attr-dict `:` type($v1)",
    ),
    Op(
        "llvm.extractvalue",
        "A member of an array or a struct.",
        "container -> res",
        "$container bare($position) attr-dict `:` member-of($res)",
    ),
    Op(
        "llvm.insertvalue",
        "An array or a struct with one member replaced.",
        "container, value -> res: same(container)",
        "$value `,` $container bare($position) attr-dict `:` member-of($value)",
    ),
    Op(
        "llvm.alloca",
        "A pointer to new elements on the stack.",
        "arraySize: fixed-int-like -> res",
        "(flag($inalloca))? $arraySize `x` type-attribute($elem_type) attr-dict `:` call-type",
    ),
    Op(
        "llvm.getelementptr",
        "A pointer moved by a number of elements, and on to a member of one.",
        "base, dynamicIndices*: fixed-int-like -> res",
        "(`inbounds` | `nuw` | `nusw` | `|`)* $base mixed($dynamicIndices, static_dynamicIndices) attr-dict "
        "`:` call-type `,` type-attribute($elem_type)",
        views="base",
    ),
    Op(
        "llvm.load",
        "Reads through a pointer.",
        "addr -> res",
        f"(flag($volatile_, volatile))? $addr {_ATOMIC} attr-dict `:` type($addr) `->` type($res)",
        attributes="invariant invariantGroup=invariant_group dereferenceable",
        enums={"ordering": _ORDERINGS},
        reads="addr",
    ),
    Op(
        "llvm.store",
        "Writes through a pointer.",
        "value, addr",
        f"(flag($volatile_, volatile))? $value `,` $addr {_ATOMIC} attr-dict `:` type($value) `,` type($addr)",
        attributes="invariantGroup=invariant_group",
        enums={"ordering": _ORDERINGS},
        writes="addr",
    ),
    Op(
        "llvm.atomicrmw",
        "Updates a value atomically, and gives the old one.",
        "ptr, val -> res: same(val)",
        f"(flag($volatile_, volatile))? $bin_op $ptr `,` $val {_SCOPE} $ordering attr-dict "
        "`:` type($ptr) `,` type($val)",
        enums={
            "bin_op": "xchg add sub _and nand _or _xor max min umax umin fadd fsub fmax fmin uinc_wrap udec_wrap "
            "usub_cond usub_sat fmaximum fminimum fmaximumnum fminimumnum",
            "ordering": _ORDERINGS,
        },
        writes="ptr",
    ),
    Op(
        "llvm.cmpxchg",
        "Replaces a value atomically if it is the expected one. Gives the old value, and whether it was.",
        "ptr, cmp: same(val), val -> res",
        f"(flag($weak))? (flag($volatile_, volatile))? $ptr `,` $cmp `,` $val {_SCOPE} "
        "$success_ordering $failure_ordering attr-dict `:` type($ptr) `,` exchanged-type",
        enums={"success_ordering": _ORDERINGS, "failure_ordering": _ORDERINGS},
        writes="ptr",
    ),
    Op(
        "llvm.fence",
        "Orders the accesses to memory before and after it.",
        "",
        f"{_SCOPE} $ordering attr-dict",
        enums={"ordering": _ORDERINGS},
    ),
    Op(
        "llvm.br",
        "Jumps to a block.",
        "destOperands*",
        "successor($destOperands) attr-dict",
        attributes="loop_annotation",
        is_terminator=True,
    ),
    Op(
        "llvm.cond_br",
        "Jumps to one of two blocks.",
        "condition: i1, trueDestOperands*, falseDestOperands*",
        "$condition (`weights` `(` bare($branch_weights) `)`)? `,` successor($trueDestOperands) `,` "
        "successor($falseDestOperands) attr-dict",
        attributes="loop_annotation",
        is_terminator=True,
    ),
    Op(
        "llvm.switch",
        "Jumps to the block of the matching case. The first successor is the default.",
        "flag: fixed-int-like, defaultOperands*, caseOperands*",
        "$flag `:` type($flag) `,` successor($defaultOperands) switch-cases attr-dict",
        is_terminator=True,
    ),
    Op("llvm.unreachable", "Marks a place that no run gets to.", "", "attr-dict", is_terminator=True),
    Op("llvm.return", "Returns from a function.", "arg?", "attr-dict ($arg `:` type($arg))?", is_terminator=True),
    Op(
        "llvm.func",
        "A function. Without a body it declares one that is defined elsewhere.",
        "",
        f"($linkage)? ($visibility_)? ($unnamed_addr)? {_CONVENTIONS} symbol-name function-signature "
        "attr-dict-with-keyword ($body)?",
        regions="body",
        enums=_SYMBOL_WORDS,
        is_isolated=True,
        is_drifting=True,
        ends_with="llvm.return",
        yields="returns",
    ),
    Op(
        "llvm.call",
        "Calls a function, by name or through a pointer.",
        "callee_operands*, op_bundle_operands* -> result?",
        f"{_CONVENTIONS} (`tail` | `musttail` | `notail`)? ($callee_operands | callee) `(` $callee_operands `)` "
        "(`vararg` `(` type-attribute($var_callee_type) `)`)? attr-dict `:` call-type",
        attributes=FAST_MATH,
        is_drifting=True,
        refers_to="callee=llvm.func",
    ),
    Op(
        "llvm.call_intrinsic",
        "Calls an intrinsic of LLVM that has no op of its own.",
        "args*, op_bundle_operands* -> results?",
        "string($intrin) `(` $args `)` attr-dict `:` call-type",
        attributes=FAST_MATH,
        is_drifting=True,
    ),
    Op(
        "llvm.inline_asm",
        "Machine instructions, written as text.",
        "operands* -> res?",
        "attr-dict string($asm_string) `,` string($constraints) $operands `:` call-type",
        attributes="has_side_effects is_align_stack convergent tail_call_kind asm_dialect operand_attrs",
        is_drifting=True,
    ),
    Op(
        "llvm.mlir.global",
        "A variable or a constant that lasts as long as the program.",
        "",
        "($linkage)? ($visibility_)? (flag($thread_local))? ($unnamed_addr)? (flag($constant))? symbol-name "
        "initial-value attr-dict (`:` type-attribute($global_type))? ($initializer)?",
        regions="initializer",
        enums=_SYMBOL_WORDS,
        is_isolated=True,
        is_drifting=True,
    ),
    Op(
        "llvm.mlir.addressof",
        "A pointer to a global or a function.",
        "-> res",
        "symbol($global_name) attr-dict `:` type($res)",
    ),
)
