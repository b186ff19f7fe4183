"""A value is computed once, and reused only where it is sure to have been computed."""

from llvmlite import binding, ir

from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import POINTER, VOID, WORD


def start():
    function = ir.Function(ir.Module(), ir.FunctionType(VOID, [WORD, POINTER]), "f")
    return Builder(function), *function.args


def finish(b):
    b.ret_void()
    binding.parse_assembly(str(b.module)).verify()


def test_a_value_from_before_a_loop_is_reused_inside_it_and_after_it():
    b, n, _ = start()
    before = b.times(n, 3)
    with b.loop(0, n):
        assert b.times(n, 3) is before
    assert b.times(n, 3) is before
    finish(b)


def test_a_value_from_a_loop_or_an_arm_is_not_reused_outside():
    b, n, pointer = start()
    with b.loop(0, n):
        in_loop = b.times(n, 3)
    (in_arms,) = b.choose(b.compare("<", n, 5), lambda: [b.times(n, 3)], lambda: [b.times(n, 3)])
    with b.if_then(b.compare("<", n, 7)):
        in_if = b.times(n, 3)
    after = b.times(n, 3)
    assert len({id(value) for value in (in_loop, *(value for value, _ in in_arms.incomings), in_if, after)}) == 5
    b.store(after, pointer)
    finish(b)


def test_a_condition_is_ruled_out_only_behind_the_place_that_did_so():
    b, n, _ = start()
    condition = b.compare("<", n, 0)
    with b.loop(0, n):
        b.rule_out(condition)
        assert b.is_ruled_out(condition)
    assert not b.is_ruled_out(condition)


def test_memory_is_read_again():
    b, _, pointer = start()
    assert b.load(pointer, typ=WORD) is not b.load(pointer, typ=WORD)
