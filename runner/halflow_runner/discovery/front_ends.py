"""Has IREE do what comes before halflow's part: lowering a front end's dialect, and applying a RUN line's spec."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from halflow_compiler.analysis.conversion import ask_iree
from halflow_compiler.settings import Settings
from halflow_parser.text.reading import UnreadableError

_FRONT_ENDS = {
    **dict.fromkeys(("stablehlo", "chlo", "vhlo"), "StableHLO"),
    **dict.fromkeys(("torch", "tm_tensor"), "torch"),
    "tosa": "TOSA",
}
_FRONT_END_OP = re.compile(rf'= "?({"|".join(_FRONT_ENDS)})\.\w|!(torch)\.vtensor')
_SPEC = re.compile(
    r"(?:(?P<flag>--iree-preprocessing-(?:transform|pdl)-spec-filename)|apply-pdl-patterns\{patterns-file)"
    r"""=["']?(?P<file>[^\s"'}|\\]+)"""
)
_FUNCTION = re.compile(r"[ \t]*(?:func|util)\.func\b[^@\n]*@([\w$.-]+)")
_MARKER = "// -----"
_WINDOW, _LONGEST_MATCH = 1 << 16, 1 << 10
_COMPILE_FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
)


class Translation(Struct, frozen=True):
    text: str
    reason: str  # for the user: what IREE has done
    phase: str  # the `--compile-to` that gives the same text


def translate(path: Path, text: str, settings: Settings) -> Translation | None:
    """None if halflow runs the text as it is. Raises UnreadableError."""
    front_end = next((_FRONT_ENDS[found[1] or found[2]] for found in _front_end_ops(text)), None)
    specs = {(found["flag"], found["file"]): None for found in _search(_SPEC, text, "-") if "RUN:" in _before(found)}
    if not front_end and not specs:
        return None
    flags = ["--split-input-file"] if f"\n{_MARKER}" in text else []
    data, phase, deeds = text.encode(errors="replace"), "input", [f"lowered its {front_end}"] if front_end else []
    purpose = f"running {front_end}"
    if specs:
        (flag, written), *others = specs
        spec = _spec_file(path, written)
        purpose = f"applying the transform spec {spec.name} of its RUN line"
        deeds.append(f"applied the transform spec {spec.name}")
        deeds += [f"not {Path(other).name}, which a later RUN line names" for _, other in others]
        if flag:
            flags, phase = [*flags, f"{flag}={spec}"], "preprocessing"
        else:
            pipeline = (
                f'--pass-pipeline=builtin.module(iree-preprocessing-apply-pdl-patterns{{patterns-file="{spec}"}})'
            )
            data = ask_iree("iree-opt", [*flags, pipeline], data, path, settings, purpose)
    data = ask_iree("iree-compile", [*flags, *_COMPILE_FLAGS, f"--compile-to={phase}"], data, path, settings, purpose)
    return Translation(_with_comments(data.decode(errors="replace"), text), f"IREE has {', and '.join(deeds)}", phase)


def _front_end_ops(text: str) -> Iterator[re.Match[str]]:
    for found in _search(_FRONT_END_OP, text, "."):
        before = _before(found)
        if "//" not in before and (found[2] or re.fullmatch(r"\s*%[^=]*", before)):
            yield found


def _search(pattern: re.Pattern[str], text: str, mark: str) -> Iterator[re.Match[str]]:
    """Each match holds the mark, and may come twice. Weights hold none, and are skipped faster than a pattern can."""
    position = 0
    while (start := text.find(mark, position)) >= 0:
        position = text.rfind(mark, start, start + _WINDOW) + 1
        yield from pattern.finditer(text, max(start - _LONGEST_MATCH, 0), position + _LONGEST_MATCH)


def _before(found: re.Match[str]) -> str:
    """The start of its line."""
    return found.string[max(found.start() - _LONGEST_MATCH, 0) : found.start()].rpartition("\n")[2]


def _spec_file(path: Path, written: str) -> Path:
    folder = path.absolute().parent
    spec = folder / re.sub(r"^%[pS]/", "", written)
    if not spec.is_file():
        raise UnreadableError(f"{path}: its RUN line compiles it with the transform spec {written}, which is not there")
    return spec


def _with_comments(translated: str, original: str) -> str:
    """IREE drops comments, but they say how to run. Each goes above the function that it stood above or in.

    The specs are left out of them, or the run would warn that it is without those.
    """
    comments: dict[str | None, list[str]] = {}
    owner: str | None = None
    pending: list[str] = []
    for line in original.splitlines():
        if line.lstrip().startswith("//") or not line.strip():
            pending += (
                [] if line.startswith(_MARKER) or not (pending or line.strip()) else [_SPEC.sub("", line.strip())]
            )
            continue
        if header := _FUNCTION.match(line):
            owner = header[1]
        comments.setdefault(owner, []).extend([*pending, ""] if pending else [])
        pending = []
    last = [*pending, ""] if pending else []
    lines = comments.pop(None, [])
    for line in translated.splitlines():
        header = _FUNCTION.match(line)
        lines += [*comments.pop(header[1] if header else "", []), line]
    return "\n".join([*lines, *(line for rest in comments.values() for line in rest), *last, ""])
