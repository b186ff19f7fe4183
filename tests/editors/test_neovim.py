"""Real Neovim, set up with the lines that docs/editors.md gives."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.lsp_sample import KERNEL_C, SAMPLE, WIDE_OP

pytestmark = pytest.mark.editor

ROOT = Path(__file__).parents[2]
NEOVIM = ROOT / ".tools" / "editors" / "bin" / "nvim"
RUN_COMMENT = "// RUN: iree-run-module --function=scale --input=1xf32=4 --input=16xf32=16\n"
# The sample, mended, with only such non-ASCII text as can run.
TEXT = RUN_COMMENT + SAMPLE.replace("%a, :", "%a, %a :").replace(WIDE_OP, "").replace(
    "%alpha_bits =", '%wide = arith.constant {note = "é😀"} 0 : i32 %alpha_bits ='
)


def test_diagnose_hover_run_and_write_a_stub(tmp_path):
    (setup,) = re.findall(r"```lua\n(.*?)```", (ROOT / "docs" / "editors.md").read_text(), re.DOTALL)
    (tmp_path / "init.lua").write_text(setup)
    (tmp_path / "kernel.c").write_text(KERNEL_C)
    (tmp_path / "a sample.mlir").write_text(TEXT)
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "XDG_STATE_HOME": str(tmp_path / "state"),
    }
    script = Path(__file__).with_name("neovim.lua")
    command = [NEOVIM, "--clean", "--headless", "-n", "-l", script, "init.lua", "a sample.mlir"]
    finished = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr

    seen = json.loads(finished.stdout)
    assert seen["slot"] == "constant 0:"
    assert (seen["code"].partition("/")[0], seen["underlined"]) == ("ordinal", "7")
    assert re.search(r"binding.0 +\| storage_buffer, ReadOnly +\| `%in: memref<\?xf32>`", seen["hover"])
    assert "17 17 17" in seen["result"]
    assert seen["source"].startswith(KERNEL_C)
    assert "void drop_tile(" in seen["source"]
