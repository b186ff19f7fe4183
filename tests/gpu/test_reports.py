"""What the virtual GPU finds, and what it lets pass."""

import re
from pathlib import Path

import numpy as np
import pytest

from support.gpu import kernel, line_at, output, run_kernel
from support.running import printed, run, run_export

X = np.arange(10, 18, dtype="i4")
REVERSE = """
%s = memref.alloc() : !shared
memref.store %v, %s[%t] : !shared
gpu.barrier
%w = memref.load %s[%mirror] : !shared
memref.store %w, %out[%t] : !all"""
IF_FIRST = "%is_first = arith.cmpi eq, %t, %c0 : index\nscf.if %is_first {{\n{}\n}}\n"
IF_LAST = "%is_last = arith.cmpi eq, %t, %last : index\nscf.if %is_last {{\n{}\n}}\n"
GENERATED = "attributes {gpu.known_block_size = array<i32: 8, 1, 1>}"


def report_of(body, x=X, **options):
    """Its code and message, and the lines of it and of its first note."""
    text = kernel(body, **options)
    (report,) = (each for each in run_kernel(text, x).reports if each.code != "run/note")
    return report.code, report.message, [line_at(text, each.location) for each in (report, *report.related[:1])]


def test_a_barrier_orders_workgroup_memory():
    assert output(kernel(REVERSE), X).tolist() == X[::-1].tolist()


def test_a_race_names_both_lines_both_threads_and_the_element():
    assert report_of(REVERSE.replace("gpu.barrier", "")) == (
        "run/race",
        "thread (4, 0, 0) writes element 4 of %s, and thread (3, 0, 0) reads it, with no barrier between them, "
        "in workgroup (0, 0, 0) of @kernel",
        ["memref.store %v, %s[%t] : !shared", "%w = memref.load %s[%mirror] : !shared"],
    )


@pytest.mark.parametrize(("writer", "reader"), [(IF_FIRST, IF_LAST), (IF_LAST, IF_FIRST)])
def test_a_race_is_found_whichever_thread_runs_first(writer, reader):
    body = writer.format("memref.store %v, %out[%c0] : !all") + reader.format("memref.load %out[%c0] : !all")
    assert report_of(body)[0] == "run/race"


def test_a_write_races_with_any_of_many_readers():
    body = "memref.load %out[%c0] : !all\n" + IF_LAST.format("memref.store %v, %out[%c0] : !all")
    assert "thread (7, 0, 0) writes element 0 of binding 1, and thread (0, 0, 0) reads it" in report_of(body)[1]


def test_the_second_barrier_of_a_loop_is_needed_even_if_the_values_do_not_change():
    loop = "scf.for %i = %c0 to %c2 step %c1 {{" + REVERSE + "\n{}\n}}"
    assert output(kernel(loop.format("gpu.barrier")), X).tolist() == X[::-1].tolist()
    assert report_of(loop.format(""))[0] == "run/race"


def test_only_different_values_race():
    assert "writes another value to it" in report_of("memref.store %v, %out[%c0] : !all")[1]
    body = """
    %s = memref.alloc() : !shared
    %same = memref.load %x[%c2] : !all
    memref.store %same, %s[%c0] : !shared
    %sum = gpu.subgroup_reduce add %v : (i32) -> i32
    %w = memref.load %s[%c0] : !shared
    memref.store %w, %out[%t] : !all"""
    assert output(kernel(body), X).tolist() == [12] * 8


def test_neighbouring_bytes_do_not_race():
    assert output(kernel(REVERSE, element="i8"), X.astype("i1")).tolist() == X[::-1].tolist()


def test_a_vector_races_in_its_active_lanes_only():
    body = """
    %pair = vector.broadcast %v : i32 to vector<2xi32>
    %mask = vector.create_mask {} : vector<2xi1>
    vector.maskedstore %out[%t], %mask, %pair : !all, vector<2xi1>, vector<2xi32>"""
    assert output(kernel(body.format("%c1")), X).tolist() == X.tolist()
    assert "element 1 of binding 1" in report_of(body.format("%c2"))[1]


def test_no_barrier_orders_two_workgroups():
    body = """
    %group = hal.interface.workgroup.id[0] : index
    %other = arith.subi %c1, %group : index
    gpu.barrier
    """ + IF_FIRST.format("memref.load %out[%other] : !all\nmemref.store %v, %out[%group] : !all")
    assert report_of(body, workgroups=2)[1] == (
        "thread (0, 0, 0) of workgroup (1, 0, 0) of @kernel reads element 0 of binding 1, "
        "and thread (0, 0, 0) of workgroup (0, 0, 0) writes it"
    )


def test_the_turns_of_a_loop_over_workgroups_are_workgroups():
    body = "scf.forall (%i, %j) in (2, 3) {{\n{}\n}} {{mapping = [{}<y>, {}<x>]}}"
    store = IF_FIRST.format("%n = arith.index_cast %i : index to i32\nmemref.store %n, %out[%j] : !all")
    message = report_of(body.format(store, *["#iree_codegen.workgroup_mapping"] * 2))[1]
    assert "of workgroup (0, 1, 0) of @kernel writes element 0" in message


def test_atomics_race_only_with_plain_accesses():
    add = "memref.atomic_rmw addi %v, %out[%c0] : (i32, !all) -> i32\n"
    assert output(kernel(add, workgroups=3), X)[0] == 3 * X.sum() - 1
    assert report_of(add + IF_FIRST.format("memref.load %out[%c0] : !all"))[0] == "run/race"


ADD = "memref.atomic_rmw addi %v, %out[%c0] : (i32, !all) -> i32\n"
LOAD = "memref.load %out[%c0] : !all\n"
STORE_OWN = "memref.store %v, %out[%c0] : !all\n"
STORE_SAME = "%same = memref.load %x[%c2] : !all\nmemref.store %same, %out[%c0] : !all\n"


@pytest.mark.parametrize("one", [IF_FIRST, IF_LAST], ids=["first", "last"])
@pytest.mark.parametrize(
    ("before", "by_one", "after"),
    [
        (ADD, LOAD, ""),
        (ADD, STORE_OWN, ""),
        ("", STORE_OWN, ADD),
        ("", LOAD, ADD),
        ("", STORE_OWN, STORE_SAME),
        (STORE_SAME, STORE_OWN, ""),
        (STORE_SAME, ADD, ""),
        ("", LOAD, STORE_SAME + LOAD),
        (LOAD + "gpu.subgroup_reduce add %v : (i32) -> i32\n", ADD, ""),
    ],
)
def test_what_all_may_do_races_with_what_one_does_besides(before, by_one, after, one):
    assert report_of(before + one.format(by_one) + after, lanes=8)[0] == "run/race"
    output(kernel(f"{before}gpu.barrier\n{one.format(by_one)}gpu.barrier\n{after}", lanes=8), X)


def test_only_those_who_store_the_same_value_may_read_it():
    some = f"%is_early = arith.cmpi ult, %t, %c2 : index\nscf.if %is_early {{\n{STORE_SAME}}}\n"
    assert report_of(some + LOAD, lanes=8)[0] == "run/race"
    assert output(kernel(STORE_SAME + LOAD + "gpu.barrier\n" + LOAD, workgroups=3), X)[0] == 12


def in_workgroup(number, body):
    return f"""
    %group = hal.interface.workgroup.id[0] : index
    %is_chosen = arith.cmpi eq, %group, %c{number} : index
    scf.if %is_chosen {{\n{IF_FIRST.format(body)}}}\n"""


@pytest.mark.parametrize("number", [0, 1])
def test_a_barrier_does_not_wait_for_the_atomics_of_another_workgroup(number):
    for body in (
        in_workgroup(number, STORE_OWN) + "gpu.barrier\n" + ADD,
        ADD + "gpu.barrier" + in_workgroup(number, LOAD),
    ):
        assert "of workgroup (0, 0, 0)" in report_of(body, workgroups=2)[1]


def test_whoever_draws_the_last_ticket_may_read_what_the_others_wrote():
    body = """
    %group = hal.interface.workgroup.id[0] : index
    %slot = arith.addi %group, %c1 : index
    memref.store %v, %out[%slot] : !all
    %one = arith.constant 1 : i32
    %ticket = memref.atomic_rmw addi %one, %out[%c0] : (i32, !all) -> i32
    %zero = arith.constant 0 : i32
    %is_last = arith.cmpi eq, %ticket, %zero : i32
    scf.if %is_last {
      %theirs = memref.load %out[%c1] : !all
      memref.store %theirs, %out[%last] : !all
    }"""
    assert output(kernel(IF_FIRST.format(body), workgroups=2), X)[-1] == 10
    assert report_of(IF_FIRST.format(body), workgroups=2)[0] == "run/unguarded"


@pytest.mark.parametrize(("space", "other"), [("workgroup", "global"), ("global", "workgroup")])
def test_a_barrier_orders_only_the_memory_that_it_fences(space, other):
    in_global = "memref.store %v, %out[%t] : !all\ngpu.barrier\nmemref.load %out[%mirror] : !all"
    body = (REVERSE if space == "workgroup" else in_global).replace(
        "barrier", "barrier memfence [#gpu.address_space<S>]"
    )
    output(kernel(body.replace("<S>", f"<{space}>")), X)
    report = run_kernel(kernel(body.replace("<S>", f"<{other}>")), X).reports[-1]
    assert report.code == "run/race"
    assert report.help.endswith(f"counts only if it fences {space} memory")


def test_a_global_in_workgroup_memory_is_watched_like_an_allocation():
    text = kernel(REVERSE.replace("memref.alloc()", "memref.get_global @tile"))
    text = text.replace("func.func", 'memref.global "private" @tile : !shared\nfunc.func')
    assert output(text, X).tolist() == X[::-1].tolist()
    assert "writes element 4 of @tile" in run_kernel(text.replace("gpu.barrier", ""), X).reports[-1].message


def test_a_loop_over_threads_races_though_no_size_is_stated():
    body = """
    scf.forall (%i) in (8) {
      %v = memref.load %x[%i] : !all
      memref.store %v, %out[%i] : !all
    } {mapping = [#gpu.thread<x>]}"""
    text = re.sub("<workgroup_size.*", "", kernel(body, per_thread=False))
    assert output(text, X).tolist() == X.tolist()
    assert run_kernel(text.replace("%out[%i]", "%out[%c0]"), X).reports[-1].code == "run/race"


def test_threads_race_on_a_tensor_where_their_slices_overlap():
    body = """
    %given = iree_codegen.load_from_buffer %out : !all -> tensor<8xi32>
    %all = scf.forall (%i) in (4) shared_outs(%to = %given) -> tensor<8xi32> {{
      %v = memref.load %x[{}] : !all
      %pair = tensor.splat %v : tensor<2xi32>
      scf.forall.in_parallel {{
        tensor.parallel_insert_slice %pair into %to[%i] [2] [1] : tensor<2xi32> into tensor<8xi32>
      }}
    }} {{mapping = [#gpu.thread<linear_dim_0>]}}
    iree_codegen.store_to_buffer %all, %out : tensor<8xi32> into !all"""
    assert output(kernel(body.format("%c0"), per_thread=False), X).tolist() == [10] * 5 + [-1] * 3
    code, message, _ = report_of(body.format("%i"), per_thread=False)
    assert code == "run/race"
    assert message.startswith("the thread of turn (1) writes element [1] of %to, and that of turn (0) writes another")


def test_junk_that_threads_store_and_overwrite_is_no_fault():
    body = """
    %own = memref.alloca() : !all
    %junk = memref.load %own[%t] : !all
    memref.store %junk, %out[%c0] : !all
    gpu.barrier
    memref.store %v, %out[%t] : !all"""
    assert output(kernel(body), X).tolist() == X.tolist()


def test_a_subgroup_barrier_orders_only_its_own_lanes():
    body = REVERSE.replace("gpu.barrier", "gpu.barrier scope <subgroup>")
    assert output(kernel(body, lanes=8), X).tolist() == X[::-1].tolist()
    assert report_of(body, lanes=4)[0] == "run/race"


def test_lanes_keep_step_in_global_memory_only_in_generated_code():
    body = IF_FIRST.format("memref.store %v, %out[%c0] : !all") + "memref.load %out[%c0] : !all"
    assert output(kernel(body, lanes=8, attributes=GENERATED), X)[0] == 10
    assert report_of(body, lanes=4, attributes=GENERATED)[0] == "run/race"
    assert report_of(body, lanes=8)[0] == "run/race"


def test_every_thread_runs_a_kernel_that_never_asks_which_it_is():
    body = (
        "%old = memref.load %out[%c0] : !all\n%new = arith.muli %old, %old : i32\nmemref.store %new, %out[%c0] : !all"
    )
    assert report_of(body, per_thread=False)[0] == "run/race"
    assert report_of(body, per_thread=False, attributes=GENERATED)[0] == "run/race"
    assert output(kernel(body, per_thread=False, lanes=8, attributes=GENERATED), X)[0] == 1  # the lanes keep step


def test_workgroup_memory_starts_undefined_in_each_workgroup():
    body = REVERSE.replace(
        "memref.store %v, %s[%t] : !shared",
        "%group = hal.interface.workgroup.id[0] : index\n%is_first = arith.cmpi eq, %group, %c0 : index\n"
        "scf.if %is_first { memref.store %v, %s[%t] : !shared }",
    )
    assert report_of(body, workgroups=2) == (
        "run/uninitialized",
        "thread (0, 0, 0) reads element 7 of %s, which no thread has written, in workgroup (1, 0, 0) of @kernel",
        ["%w = memref.load %s[%mirror] : !shared"],
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            IF_FIRST.format("gpu.barrier"),
            "thread (0, 0, 0) waits at this `gpu.barrier` for thread (1, 0, 0), which ends",
        ),
        (
            IF_LAST.format("gpu.barrier"),
            "thread (7, 0, 0) waits at this `gpu.barrier` for thread (0, 0, 0), which ends",
        ),
        (IF_LAST.format("gpu.barrier") + "gpu.barrier", "for thread (7, 0, 0), which waits at another op"),
        ("scf.for %i = %c0 to %t step %c1 { gpu.barrier }", "for thread (0, 0, 0), which ends"),
        (
            IF_LAST.format("gpu.subgroup_reduce add %v : (i32) -> i32") + "gpu.barrier",
            "thread (7, 0, 0) waits at this `gpu.subgroup_reduce` for thread (4, 0, 0), which waits at another op",
        ),
        (
            "scf.forall (%g) in (2) {\n"
            + IF_LAST.format("gpu.barrier")
            + "} {mapping = [#iree_codegen.workgroup_mapping<x>]}",
            "thread (7, 0, 0) waits at this `gpu.barrier` for thread (0, 0, 0), which ends",
        ),
    ],
)
def test_threads_that_part_ways(body, message):
    code, said, _ = report_of(body)
    assert code == "run/divergence"
    assert message in said


def test_an_access_out_of_bounds_names_its_thread():
    code, message, _ = report_of(
        REVERSE.replace("%s[%mirror]", "%s[%far]").replace("%w =", "%far = arith.addi %t, %c2 : index\n%w =")
    )
    assert code == "run/out-of-bounds"
    assert message.endswith("has 8 elements, in thread (6, 0, 0) of workgroup (0, 0, 0) of @kernel")


@pytest.mark.parametrize(("options", "words"), [({"threads": 2048}, "1 to 1024"), ({"lanes": 24}, "powers of two")])
def test_sizes_that_no_gpu_has_are_refused(options, words):
    outcome = run_kernel(kernel("", **options, size=8), X)
    assert outcome.status == "refused"
    assert words in outcome.message


def test_the_example_races_until_it_gets_its_barrier():
    text = (Path(__file__).parents[2] / "examples/reduction/sum.mlir").read_text()
    numbers = "8xf32=1 2 3 4 5 6 7 8"
    assert "run/race" in [report.code for report in run(text, "sum", numbers).reports]
    assert printed(text.replace("// gpu.barrier", "gpu.barrier"), "sum", numbers) == ["1xf32=36"]


def test_memory_whose_size_only_the_export_knows_is_refused_without_it():
    text = """
    llvm.mlir.global external @dynamic() {addr_space = 3 : i32} : !llvm.array<0 x i8>
    llvm.func @kernel() attributes {nvvm.kernel, nvvm.maxntid = array<i32: 2, 1, 1>} {
      %group = hal.interface.workgroup.id[0] : index
      %t = nvvm.read.ptx.sreg.tid.x : i32
      %at = llvm.mlir.addressof @dynamic : !llvm.ptr<3>
      llvm.store %t, %at : i32, !llvm.ptr<3>
      llvm.return
    }"""
    outcome = run_export(text, "kernel", workgroup_count=(1, 1, 1))
    assert outcome.reports[-1].code == "run/unsupported"
    assert "workgroup_local_memory" in outcome.reports[-1].message
