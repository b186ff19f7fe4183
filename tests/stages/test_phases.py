"""What iree-compile makes of one program at each phase gives the program's own results."""

import subprocess

import pytest

from halflow_compiler.iree_tools import iree_tool
from halflow_parser.incremental.source import parse
from support.running import only_report, printed, run

pytestmark = pytest.mark.iree

CPU = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
PROGRAM = """
util.global private mutable @state = dense<[1.0, 2.0, 3.0, 5.0]> : tensor<4xf32>
func.func @main(%x: tensor<4xf32>, %count: tensor<i32>, %d: tensor<?xi8> {iree.abi.encoding = tensor<?xui8>})
    -> (tensor<8xf32>, tensor<?xi8> {iree.abi.encoding = tensor<?xui8>}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %word = tensor.extract %count[] : tensor<i32>
  %n = arith.index_cast %word : i32 to index
  %old = util.global.load @state : tensor<4xf32>
  %new = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %old) -> tensor<4xf32> {
    %next = arith.addf %sum, %x : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  util.global.store %new, @state : tensor<4xf32>
  %nine = arith.constant 9.0 : f32
  %patched = flow.tensor.store %nine, %x[%n] : tensor<4xf32>
  %both = tensor.concat dim(0) %new, %patched : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
  %doubled = arith.addi %d, %d : tensor<?xi8>
  return %both, %doubled : tensor<8xf32>, tensor<?xi8>
}"""
EXP = "func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> { %y = math.exp %x : tensor<4xf32> return %y : tensor<4xf32> }"
INPUTS = "4xf32=1 2 3 4", "i32=2", "3xui8=1 2 100"
RESULTS = ["8xf32=3 6 9 13 1 2 9 4", "3xui8=2 4 200"]
PHASES = ("flow", "stream", "executable-sources", "executable-targets", "hal")


def compile_(*flags, text=PROGRAM):
    command = [iree_tool("iree-compile"), "-", "--iree-llvmcpu-target-cpu=generic", *flags]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True)


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumps")
    compile_(*CPU, "--compile-to=hal", f"--dump-compilation-phases-to={folder}")
    return folder


def dump(folder, pattern):
    return min(folder.glob(pattern)).read_text()


@pytest.mark.parametrize("phase", PHASES)
def test_each_phase(dumps, phase):
    assert printed(dump(dumps, f"*.{phase}.mlir"), "main", *INPUTS) == RESULTS


@pytest.mark.parametrize("phase", ["stream", "executable-targets", "hal"])
def test_iree_goes_on_from_the_phase_when_it_is_compared(dumps, phase):
    outcome = run(dump(dumps, f"*.{phase}.mlir"), "main", *INPUTS, compare_iree=True)
    assert [each.agrees for each in outcome.comparisons] == [True, True], outcome.message


def test_each_level_of_stream():
    passes = ",".join(f"iree-stream-{name}" for name in ("conversion", "refine-usage", "schedule-allocation"))
    flags = f"--mlir-print-ir-after={passes}", "--mlir-print-ir-before=iree-stream-schedule-allocation"
    log = compile_(*CPU, "--compile-to=stream", *flags, "--mlir-disable-threading").stderr
    assert all(f"stream.{op} " in log for op in ("tensor.dispatch", "async.execute", "resource.pack"))
    for text in log.split("// -----// IR Dump")[1:]:
        assert printed(text.partition("\n")[2], "main", *INPUTS) == RESULTS


def test_the_asynchronous_abi():
    text = compile_(*CPU, "--compile-to=stream", "--iree-execution-model=async-external").stdout
    assert "!hal.fence" in text and printed(text, "main", *INPUTS) == RESULTS


def test_a_benchmark_needs_no_flags_and_shows_what_it_wrote(tmp_path):
    compile_(*CPU, "--compile-to=executable-targets", f"--iree-hal-dump-executable-benchmarks-to={tmp_path}", text=EXP)
    outcome = run(dump(tmp_path, "*_benchmark.mlir"), from_comments=True)
    assert [result.text for result in outcome.results] == ["4xf32=1 1 1 1"] and outcome.dispatches[0].count == 1


def test_a_binary_for_another_machine_is_named(dumps):
    text = dump(dumps, "*.hal.mlir").replace("embedded-elf-x86_64", "embedded-elf-arm_64")
    report, line = only_report(run(text, "main", *INPUTS), text)
    assert "it is for embedded-elf-arm_64" in report.message and line.startswith("hal.command_buffer.dispatch")


def test_a_binary_that_is_not_chosen_is_no_obstacle():
    text = compile_("--iree-hal-local-target-device-backends=vmvx", *CPU, "--compile-to=hal", text=EXP).stdout
    assert "vmvx-bytecode-fb" in text and printed(text, "f", "4xf32=0") == ["4xf32=1 1 1 1"]


def test_a_damaged_binary_is_refused(dumps):
    text = dump(dumps, "*.hal.mlir").replace('"0x7F454C46', '"0x00454C46')
    assert "it is damaged" in run(text, "main", *INPUTS).message


@pytest.mark.parametrize("phase", ["stream", "hal"])
def test_the_generic_form_gives_the_same_ops(dumps, phase):
    text = dump(dumps, f"*.{phase}.mlir")
    command = [iree_tool("iree-opt"), "--mlir-print-op-generic"]
    generic = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout

    def outline(source):
        ops = (op for op in parse(source).walk() if op.name[0] != "#" and not op.name.endswith(("end", "yield")))
        return [(op.name, op.understood, {name: len(uses) for name, uses in op.groups.items()}) for op in ops]

    assert outline(generic) == outline(text) and printed(generic, "main", *INPUTS) == RESULTS
