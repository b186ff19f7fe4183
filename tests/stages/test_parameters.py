import json
import struct
import subprocess

import pytest

from halflow_compiler.iree_tools import iree_tool
from support.running import only_report, printed, run

MODEL = """
util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<4xf32>
func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> {
  %w = util.global.load @w : tensor<4xf32>
  %b = flow.tensor.constant #flow.parameter.named<"model"::"b"> : tensor<4xf32>
  %product = arith.mulf %a, %w : tensor<4xf32>
  %sum = arith.addf %product, %b : tensor<4xf32>
  return %sum : tensor<4xf32>
}"""


def safetensors(path, **weights):
    index, data = {"__metadata__": {"format": "pt"}}, b""
    for name, numbers in weights.items():
        end = len(data) + 4 * len(numbers)
        index[name] = {"dtype": "F32", "shape": [len(numbers)], "data_offsets": [len(data), end]}
        data += struct.pack(f"<{len(numbers)}f", *numbers)
    header = json.dumps(index).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + data)
    return f"model={path}"


def test_a_part_of_a_parameter_is_loaded_as_a_tensor(tmp_path):
    text = """util.func public @main(%offset: i64) -> tensor<2xf32> {
      %key = util.buffer.constant : !util.buffer = "w"
      %scope = util.buffer.constant : !util.buffer = "model"
      %part = flow.parameter.load %scope::%key[%offset] : tensor<2xf32>
      util.return %part : tensor<2xf32>
    }"""
    flags = (safetensors(tmp_path / "w.safetensors", w=[1, 2, 3, 4]),)
    assert printed(text, "main", "8", parameters=flags) == ["2xf32=3 4"]
    assert only_report(run(text, "main", "12", parameters=flags), text)[0].code == "run/out-of-bounds"


def test_parameters_come_from_several_archives_and_follow_their_files(tmp_path):
    flags = safetensors(tmp_path / "w.safetensors", w=[1, 2, 3, 4]), safetensors(tmp_path / "b.safetensors", b=[1] * 4)
    assert printed(MODEL, "main", "4xf32=2", parameters=flags) == ["4xf32=3 5 7 9"]
    safetensors(tmp_path / "b.safetensors", other=[0], b=[10] * 4)
    assert printed(MODEL, "main", "4xf32=2", parameters=flags) == ["4xf32=12 14 16 18"]


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        (None, 'the parameter "model"::"w" is not given'),
        ({"b": [1] * 4}, "is in no archive that was given"),
        ({"w": [1] * 3, "b": [1] * 4}, "has 12 bytes, but tensor<4xf32> takes 16"),
    ],
)
def test_a_parameter_that_is_missing_or_short(tmp_path, weights, words):
    flags = (safetensors(tmp_path / "w.safetensors", **weights),) if weights else ()
    report, line = only_report(run(MODEL, "main", "4xf32=2", parameters=flags), MODEL)
    assert words in report.message and line.startswith("util.global private @w")


@pytest.mark.parametrize("suffix", [".safetensors", ".irpa", ".gguf"])
@pytest.mark.parametrize("contents", [b"", b"IRPA" + bytes(4) + b"\xff" * 99, struct.pack("<Q", 2) + b"[]", None])
def test_a_damaged_archive_is_refused_by_name(tmp_path, suffix, contents):
    path = tmp_path / f"w{suffix}"
    if contents is not None:
        path.write_bytes(contents)
    outcome = run(MODEL, "main", "4xf32=2", parameters=(f"model={path}",))
    assert outcome.status == "refused" and path.name in outcome.message


@pytest.mark.iree
def test_the_archives_that_iree_writes(tmp_path):
    safetensors(tmp_path / "w.safetensors", other=[0] * 3, w=[1, 2, 3, 4])
    commands = {"convert": "--parameters=w.safetensors", "create": "--splat=b=4xf32=0.5"}
    for verb, flag in commands.items():
        command = [iree_tool(f"iree-{verb}-parameters"), flag, f"--output={verb}.irpa"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    flags = tuple(f"model={tmp_path}/{verb}.irpa" for verb in commands)
    assert printed(MODEL, "main", "4xf32=2", parameters=flags) == ["4xf32=2.5 4.5 6.5 8.5"]
