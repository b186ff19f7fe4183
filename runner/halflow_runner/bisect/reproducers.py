"""The files to attach to a bug report."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from halflow_runner.bisect.inputs import Inputs
from halflow_runner.bisect.judging import Baseline
from halflow_runner.bisect.rounding import Reference
from halflow_runner.bisect.stages import Stage
from halflow_runner.protocol.outcomes import Outcome
from halflow_runner.protocol.requests import KernelCall
from halflow_runner.values import arrays
from halflow_runner.values.arrays import Array


def reproduce_pass(
    before: str, after: str, guilty: Stage, baseline: Baseline, conclusions: Sequence[str]
) -> dict[str, bytes]:
    files = _call_files(guilty.call_name, baseline.inputs, baseline.outcome, baseline.reference)
    commands = [
        "halflow run before.mlir --flagfile=run.flags  # passes",
        "halflow run after.mlir --flagfile=run.flags  # shows the fault",
    ]
    if guilty.dump.pass_argument and not guilty.dump.is_before:
        pipeline = "(".join([*guilty.nesting, guilty.dump.pass_argument]) + ")" * len(guilty.nesting)
        commands.append(f"iree-opt before.mlir {shlex.quote(f'--pass-pipeline={pipeline}')}  # runs the pass")
    return {"before.mlir": before.encode(), "after.mlir": after.encode(), **files, **_script(conclusions, commands)}


def reproduce_dispatch(
    executable: str, name: str, inputs: Inputs, outcome: Outcome, reference: Reference, conclusions: Sequence[str]
) -> dict[str, bytes]:
    command = "halflow run dispatch.mlir --flagfile=run.flags --compare-iree  # add --device=DEVICE -- COMPILER_FLAGS"
    files = _call_files(name, inputs, outcome, reference)
    return {"dispatch.mlir": executable.encode(), **files, **_script(conclusions, [command])}


def _script(conclusions: Sequence[str], commands: list[str]) -> dict[str, bytes]:
    comments = [f"# {line}" for conclusion in conclusions for line in conclusion.splitlines()]
    return {"commands.sh": "".join(f"{line}\n" for line in (*comments, *commands)).encode()}


def _call_files(name: str, inputs: Inputs, outcome: Outcome, reference: Reference) -> dict[str, bytes]:
    files: dict[str, bytes] = {}

    def flags_for(flag: str, stem: str, values: Sequence[Array]) -> Iterator[str]:
        for number, value in enumerate(values):
            is_native = arrays.element_of_dtype(value.data.dtype) == value.element and value.data.dtype.kind != "V"
            file = f"{stem}{number}.{'npy' if is_native else 'bin'}"
            files[file] = arrays.npy_bytes(value) if is_native else arrays.raw_bytes(value).tobytes()
            yield f"--{flag}=@{file}" if is_native else f"--{flag}={value.type}=@{file}"

    if isinstance(call := inputs.call, KernelCall):
        flags = [f"--export={name}", *(f"--constant={each}" for each in call.constants)]
        flags += [f"--workload={each}" for each in call.workload]
        flags += [f"--workgroup_count={','.join(map(str, call.workgroup_count))}"] if call.workgroup_count else []
        flags += flags_for("binding", "binding", inputs.bindings())
    else:
        flags = [f"--function={name}", *flags_for("input", "input", inputs.values)]
    results = [arrays.from_tensor(shown.tensor) for shown in outcome.results if shown.tensor]
    flags += flags_for("expected_output", "expected", results)
    tolerances = {str(each.element): reference.tolerance(each) for each in results if each.is_float}
    flags += [
        f"--expected_{element}_threshold={np.max(tolerance.absolute):.3g}"
        for element, tolerance in tolerances.items()
        if element in ("f16", "bf16", "f32", "f64")
    ]
    flags += [f"--expected_rtol={tolerance.relative:.3g}" for tolerance in list(tolerances.values())[:1]]
    return {**files, "run.flags": "".join(f"{flag}\n" for flag in flags).encode()}
