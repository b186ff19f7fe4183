"""Properties of the checks that read the model, over random slips in correct programs."""

import functools
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halflow_compiler.analysis.fixes import apply_fixes
from support.model_programs import LAYOUT, PROGRAMS, WRITABLE, changed, problems

FAMILIES = ("ordinal/", "layout/", "dispatch/", "target/", "abi/")
SLIPS = [
    (r"(?<=ordinal\()\d|(?<=binding\()\d|(?<=constants = )\d|(?<=load\[)\d", ["0", "1", "2", "3", "9"]),
    (r"@(?:kernels|x86|blend)\b", ["@kernel", "@x86_64", "@blend2", "@main"]),
    (r"::@x86", [""]),
    (r"(?<=layout\()#layout", [changed(LAYOUT, "= 2", "= 3"), changed(LAYOUT, "]>", f", {WRITABLE}]>")]),
    (r"%out(?=\[)", ["%in"]),
    (r"storage_buffer(?=>)", ["storage_buffer, ReadOnly"]),
    (r"binding\(2\)(?= :)", ["binding(2) flags(ReadOnly)"]),
    (r"public|(?<=func\.func )(?=@blend)", ["private "]),
    (
        r"%size, %bits, %x, %y\) : \(i32, i32",
        [
            "%d, %bits, %x, %y) : (index, i32",
            "%size, %gain, %x, %y) : (i32, f32",
            "%bits, %size, %x, %y) : (i32, i32",
            "%size, %x, %y) : (i32",
            "%size, %bits, %bits, %x, %y) : (i32, i32, i32",
        ],
    ),
    (r"spirv:v1.3|cap:Shader", ["", "cap:Kernel", "spirv:v1.1"]),
    (r"(?:hal.interface|stream.dispatch)(?=.workgroup)", ["flow.dispatch", "stream.dispatch"]),
]
MUTANTS = [
    program[: match.start()] + replacement + program[match.end() :]
    for program in PROGRAMS.values()
    for pattern, replacements in SLIPS
    for match in re.finditer(pattern, program)
    for replacement in replacements
]


@functools.cache
def tally(text):
    return Counter(report.code for report in problems(text))


@settings(max_examples=100)
@given(st.sampled_from(MUTANTS), st.sampled_from(["\n", "\r\n", " "]))
def test_a_fix_removes_its_diagnostic_and_adds_none(mutant, line_break):
    text = mutant.replace("\n", line_break)
    before = tally(text)
    assert "internal/check-failed" not in before
    for report in problems(text):
        for fix in report.fixes if report.code.startswith(FAMILIES) else ():
            after = tally(apply_fixes(text, [fix])[0])
            assert after[report.code] < before[report.code], fix.title
            assert not after - before, fix.title


@pytest.mark.iree
def test_the_generic_form_gets_the_same_reports_and_fixes():
    mutants = [text for text in MUTANTS[::9] if "push_constants" not in text and "#gpu" not in text]
    printed = subprocess.run(
        [Path(sys.executable).with_name("iree-opt"), "--split-input-file", "--mlir-print-op-generic"],
        input="\n// -----\n".join(mutants),
        capture_output=True,
        text=True,
        check=False,
    ).stdout.split("// -----")
    pairs = [(custom, generic) for custom, generic in zip(mutants, printed, strict=True) if generic.strip()]
    assert sum(bool(tally(custom)) for custom, _ in pairs) > 10
    for custom, generic in pairs:
        assert tally(generic) == tally(custom), generic
        for report in problems(generic):
            for fix in report.fixes:
                assert tally(apply_fixes(generic, [fix])[0]) < tally(generic), fix.title


@pytest.mark.iree
@pytest.mark.parametrize("name", [name for name in PROGRAMS if name not in ("bare", "old")])
def test_iree_compiles_the_programs_that_we_call_correct(name):
    command = [Path(sys.executable).with_name("iree-compile"), "-"]
    compiled = subprocess.run(command, input=PROGRAMS[name].encode(), capture_output=True, check=False)
    assert compiled.returncode == 0, compiled.stderr.decode()
