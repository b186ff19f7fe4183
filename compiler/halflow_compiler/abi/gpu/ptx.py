"""Reads the entry points of PTX text."""

from __future__ import annotations

import math
import re

from halflow_compiler.abi.binary import DamagedObjectError
from halflow_compiler.abi.gpu.kernels import Format, GpuObject, Holds, Kernel, KernelParameter

_MOST_THREADS = 1024  # on every CUDA device
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.DOTALL)
_ENTRY = re.compile(r"\.entry\s+([\w$%]+)\s*(?:\(([^()]*)\))?([^{;()]*)\{")
_FUNCTION = re.compile(r"\.func\s+(?:\([^()]*\)\s*)?([\w$%]+)")
_PARAMETER = re.compile(r"\.param\b.*?\.([bsuf])(8|16|32|64|128)\b.*?([\w$%]+)\s*(?:\[(\d{1,9})\])?", re.DOTALL)
_LOAD = re.compile(r"\bld\.param\.\w+\s+(%?\w+)\s*,\s*\[\s*([\w$%]+)\s*\]")
_ADDRESS = re.compile(r"\bcvta\.to\.global\.\w+\s+%?\w+\s*,\s*(%?\w+)|\b(?:ld|st)\.global\b[^;\[]*\[\s*(%?\w+)")


def read_ptx(content: bytes) -> GpuObject:
    text = _COMMENT_OR_STRING.sub(lambda match: "\n" * match[0].count("\n"), content.decode(errors="replace"))
    if not re.match(r"\s*\.version\s", text):
        raise DamagedObjectError("is not PTX, which starts with `.version`")
    entries = list(_ENTRY.finditer(text))
    if text.count("{") != text.count("}") or re.search(r"\.entry\b[^{;]*\Z", text):
        raise DamagedObjectError("is truncated PTX")
    kernels, line, previous = {}, 1, 0
    for entry, end in zip(entries, [*(entry.start() for entry in entries[1:]), len(text)], strict=False):
        line, previous = line + text.count("\n", previous, entry.start()), entry.start()
        kernels[entry[1]] = _kernel(entry, text[entry.end() : end], line)
    processors = tuple(re.findall(r"\.target\s+(sm_\w+)", text)[:1])
    return GpuObject(Format.PTX, kernels, processors, tuple(_FUNCTION.findall(text)))


def _kernel(entry: re.Match[str], body: str, line: int) -> Kernel:
    # A pointer is declared like any 64-bit integer, so only its use shows what it is.
    addresses = {register for pair in _ADDRESS.findall(body) for register in pair}
    pointers = {name for register, name in _LOAD.findall(body) if register in addresses}
    declared = filter(None, map(str.strip, (entry[2] or "").split(",")))
    most = _sizes("maxntid", entry[3])
    return Kernel(
        entry[1],
        tuple(_parameter(entry[1], text, pointers) for text in declared),
        workgroup_size=_sizes("reqntid", entry[3]),
        most_threads=math.prod(most) if most else _MOST_THREADS,
        line=line,
    )


def _parameter(kernel: str, text: str, pointers: set[str]) -> KernelParameter:
    match = _PARAMETER.fullmatch(text)
    if match is None:
        if re.search(r"\.(texref|samplerref|surfref)\b", text):
            return KernelParameter(text.split()[-1], text.split()[-2], Holds.AGGREGATE, 8)
        raise DamagedObjectError(f"is malformed PTX: a parameter of `{kernel}` has no type")
    kind, bits, name, count = match.groups()
    if count:
        return KernelParameter(f"{name}[{count}]", f".{kind}{bits}", Holds.AGGREGATE, int(bits) // 8 * int(count))
    holds = Holds.POINTER if ".ptr" in text or name in pointers else Holds.FLOAT if kind == "f" else Holds.BITS
    return KernelParameter(name, f".{kind}{bits}", holds, int(bits) // 8)


def _sizes(directive: str, text: str) -> tuple[int, ...] | None:
    match = re.search(rf"\.{directive}\s+(\d{{1,9}}(?:\s*,\s*\d{{1,9}})*)", text)
    return (*map(int, match[1].split(",")), 1, 1)[:3] if match else None
