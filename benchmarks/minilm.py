"""The whole MiniLM model as a 180 MB flow file, prepared once and kept outside the repository."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import rival
from benchmarks.kernels import THREADS, Race, assert_close, builds_of
from benchmarks.processes import run_tool
from benchmarks.report import Row
from halflow_parser.files import cache_folder
from halflow_runner.process.client import Runner

FUNCTION = "torch_jit"
TOKENS = 128
_ROUNDS = 5
_VOCABULARY = 30522
_FLOW_FILE = cache_folder("benchmarks") / "minilm.mlir"  # the user's cache, before a run moves to an empty one


def flow_file() -> Path:
    """Needs `huggingface_hub` and `onnx` the first time."""
    path = _FLOW_FILE
    if not path.exists():
        from huggingface_hub import hf_hub_download  # type: ignore[import-not-found, unused-ignore]

        model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            imported, flow = Path(scratch, "imported.mlir"), Path(scratch, "flow.mlir")
            run_tool("iree-import-onnx", model, "--opset-version=17", "-o", imported)
            run_tool("iree-compile", imported, "--compile-to=flow", *rival.HOST_FLAGS, "-o", flow)
            flow.replace(path)
    return path


def _inputs() -> list[np.ndarray]:
    """Token ids, an attention mask with some padding, and token types."""
    ids = np.random.default_rng(0).integers(0, _VOCABULARY, (1, TOKENS), dtype=np.int64)
    mask = (np.arange(TOKENS) < TOKENS - 9).astype(np.int64)[None]
    return [ids, mask, (np.arange(TOKENS) >= TOKENS // 2).astype(np.int64)[None]]


def first_result(scratch: Path) -> Iterator[Row]:
    """From the text to the output file, with each tool's default flags and no cached code."""
    flow, module, ours, theirs = flow_file(), scratch / "minilm.vmfb", scratch / "ours.npy", scratch / "theirs.npy"
    call = [f"--function={FUNCTION}"]
    for position, array in enumerate(_inputs()):
        np.save(scratch / f"input{position}.npy", array)
        call.append(f"--input=@{scratch}/input{position}.npy")
    rounds = []
    for _ in range(_ROUNDS):
        iree_seconds = run_tool("iree-compile", flow, *rival.HOST_FLAGS, "-o", module).seconds
        iree_seconds += run_tool("iree-run-module", f"--module={module}", *call, f"--output=@{theirs}").seconds
        shutil.rmtree(cache_folder("code"), ignore_errors=True)
        seconds = run_tool("halflow", "run", flow, *call, f"--output=@{ours}", "--timeout=60").seconds
        assert_close("halflow", np.load(ours), np.load(theirs), tolerance=1e-4)
        ours.unlink()
        rounds.append((seconds, iree_seconds))
    title, medians = "MiniLM (180 MB), from text to first result", map(median, zip(*rounds, strict=True))
    yield Row(title, next(medians), next(medians), "s", least_ratio=2)
    yield Row(f"The worst of these {_ROUNDS} rounds", *max(rounds, key=lambda pair: pair[0] / pair[1]), "s")


def warm_inference(scratch: Path) -> Iterator[Row]:
    flow, inputs = flow_file(), _inputs()
    modules = builds_of(flow, scratch)
    race = Race(flow.read_text(), FUNCTION, inputs, modules, rival.Loaded(modules[0], FUNCTION, inputs).result())
    with Runner() as runner:
        for threads, words in THREADS.items():
            yield Row(f"MiniLM inference, {TOKENS} tokens, {words}", *race.run(runner, threads), least_ratio=0.7)
