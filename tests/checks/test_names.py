from halflow_compiler.analysis.fixes import apply_fixes
from support.marks import assert_reports, codes


def test_undefined_values():
    typo, ended, member = assert_reports("""
        func.func @f(%length: index, %c: i1) {
          %a = arith.addi %lenght, %length : index
        //                ^^^^^^^ ssa/undefined-value
          scf.if %c {
            %inner = arith.constant 1 : index
          }
          %pair:2 = arith.mului_extended %inner, %a : index
        //                               ^^^^^^ ssa/undefined-value
          %b = arith.addi %pair#2, %pair : index
        //                ^^^^^^^ ssa/undefined-value
          return
        }
    """)
    assert (typo.help, ended.help) == ("did you mean %length?", None)
    assert "%lenght" not in apply_fixes(typo.location.op.document.text, typo.fixes)[0]
    assert member.message == "%pair has no result 2; its last is %pair#1"


def test_an_isolated_region_says_why_it_sees_nothing():
    (report,) = assert_reports("""
        func.func @f(%n: index) {
          flow.dispatch.workgroups() : () -> () = () {
            %size = math.absi %n : index
        //                    ^^ ssa/undefined-value
            flow.return
          }
          return
        }
    """)
    assert "defined outside this flow.dispatch.workgroups" in report.message


def test_redefinitions():
    assert_reports("""
        #a = 1
          #a = 2
        //^^ ssa/redefined-alias
        func.func private @f()
        func.func @f(%x: index) {
        //        ^^ ssa/redefined-symbol
          scf.for %x = %x to %x step %x {
        //        ^^ ssa/redefined-value
            %later = arith.constant 1 : index
          }
          %later = arith.constant 2 : index
          cf.br ^next
          ^next:
          cf.br ^next
          ^next:
        //^^^^^ ssa/redefined-block
          return
        }
    """)


def test_uses_that_their_definition_may_not_reach():
    assert_reports("""
        func.func @f(%c: i1) -> i32 {
          %early = arith.addi %one, %two : i32
        //                    ^^^^ ssa/use-before-definition
        //                          ^^^^ ssa/use-before-definition
          %one = arith.constant 1 : i32
          %two = arith.constant 2 : i32
          cf.cond_br %c, ^then, ^join
        ^then:
          %maybe = arith.constant 3 : i32
          cf.br ^joim
        //      ^^^^^ ssa/undefined-block
        ^join:
          return %maybe : i32
        //       ^^^^^^ ssa/use-before-definition
        }
    """)


def test_a_block_may_be_written_before_the_one_that_dominates_it():
    assert (
        codes(
            "func.func @f() -> i32 {\n cf.br ^a\n^b:\n return %v : i32\n^a:\n %v = arith.constant 1 : i32\n cf.br ^b\n}"
        )
        == []
    )


def test_a_type_mismatch_names_both_types_and_the_cast():
    (report,) = assert_reports("""
        func.func @f(%m: memref<4xf32>, %i: i32) {
          %v = memref.load %m[%i] : memref<4xf32>
        //                    ^^ ssa/type-mismatch
          return
        }
    """)
    assert report.message == "%i is i32, but memref.load uses it as index"
    assert "arith.index_cast" in report.help


def test_aliases_and_symbols():
    found = assert_reports("""
        !early = memref<4x!element>
        //                ^^^^^^^^ ssa/undefined-alias
        !element = f32
        util.global private @count : i32
        func.func @helper()
        //        ^^^^^^^ ssa/public-declaration
        func.func @f(%x: !elemnet) {
        //               ^^^^^^^^ ssa/undefined-alias
          func.call @helpr() : () -> ()
        //          ^^^^^^ ssa/undefined-symbol
          func.call @count() : () -> ()
        //          ^^^^^^ ssa/undefined-symbol
          return
        }
    """)
    assert [report.help for report in found] == [
        "move its definition up",
        None,
        "did you mean !element?",
        "did you mean @helper?",
        None,
    ]


def test_a_dumped_function_may_name_what_its_module_had():
    assert (
        codes("// -----// IR Dump After CSE (cse) //----- //\nfunc.func @f() {\n call @g() : () -> ()\n return\n}")
        == []
    )


def test_a_log_may_hold_the_compilers_messages_between_its_dumps():
    dump = "// -----// IR Dump After CSE (cse) //----- //\nmodule {\n}\n"
    message = "/my files/a.mlir:15:5: warning: odd\n    %0 = my.op layout(#layout) {\n    ^\n"
    assert codes(dump + message + dump.replace("}", "my.op %gone }")) == ["ssa/undefined-value"]


def test_result_names_and_ties():
    assert_reports("""
        util.func private @g(%t: tensor<4xf32>) -> %t
        util.func @f(%x: i32, %t: tensor<4xf32>, %u: tensor<4xf32>) {
          %a, %b = arith.addi %x, %x : i32
        //^^^^^^ ssa/result-count
          %c = util.call @g(%t) : (tensor<4xf32>) -> %u
        //                                           ^^ ssa/tied-operand
          util.return
        }
    """)


def test_slips_in_a_layout():
    key, flag = assert_reports("""
        #a = #hal.pipeline.layout<constant = 1, bindings = []>
        //                        ^^^^^^^^ syntax/layout
        #b = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer, readonly>]>
        //                                                                          ^^^^^^^^ syntax/layout
    """)
    assert (key.help, flag.help) == ("did you mean `constants`?", "did you mean `ReadOnly`?")
