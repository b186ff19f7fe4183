"""What the x86-64 code of a function, and of all that it calls, needs: processor features and stack."""

from __future__ import annotations

import bisect
import functools
import importlib.util
import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from halflow_compiler.abi.binary import ElfFile, Reference, Symbol, open_elf, references_in

# The features that a target can name. Others are in every x86-64, or do nothing where they are absent.
_OPTIONAL = re.compile(r"s?sse[34].*|avx.*|amx.*|fma4?|f16c|bmi\d|popcnt|lzcnt|movbe|v?aes|v?pclmulqdq|sha|gfni|xop")
_LLVM_NAMES = {"sse4_1": "sse4.1", "sse4_2": "sse4.2", "bmi1": "bmi", "pclmulqdq": "pclmul"}
_WORD = 8
_DISPLACEMENT = 4  # a relocation in a jump counts from its end


class Needs(Struct, frozen=True):
    features: dict[str, tuple[str, str]]  # as LLVM names them, each with a function and its instruction
    stack_bytes: int  # along the deepest chain of calls, without arrays of variable length and recursion
    deepest: str  # the function with the largest frame on that chain
    asks_the_processor: bool  # so that it may well avoid what that lacks
    has_legacy_sse: bool  # which a compiler does not write when it may use AVX


class _Function(Struct, frozen=True):
    features: dict[str, str]
    frame: int
    exits: list[tuple[Reference, bool]]  # where it calls (true) or jumps
    asks_the_processor: bool
    has_legacy_sse: bool


def needs_of(name: str, files: Sequence[ElfFile]) -> Needs | None:
    """None if no x86-64 file defines the function, or on a machine for which the decoder is not installed."""
    start = _exported(name, files)
    if start is None or start[0].architecture != "x86_64" or importlib.util.find_spec("iced_x86") is None:
        return None
    features: dict[str, tuple[str, str]] = {}
    depths: dict[tuple[ElfFile, Symbol], tuple[int, int, str]] = {}

    def visit(file: ElfFile, symbol: Symbol) -> tuple[int, int, str]:
        """The stack below the function, the largest frame in that, and whose it is."""
        if (file, symbol) not in depths:
            depths[file, symbol] = (0, 0, symbol.name)
            function = _decode(file, symbol)
            features.update(
                {key: (symbol.name, text) for key, text in function.features.items() if key not in features}
            )
            chains = [(function.frame, function.frame, symbol.name)]
            for reference, is_call in function.exits:
                if callee := _callee(file, reference, files):
                    below = visit(*callee)
                    chains.append((below[0] + function.frame, *max(below[1:], chains[0][1:])) if is_call else below)
            depths[file, symbol] = max(chains)
        return depths[file, symbol]

    depth, _, deepest = visit(*start)
    asks = any(_decode(*each).asks_the_processor for each in depths)
    return Needs(features, depth, deepest, asks, _decode(*start).has_legacy_sse)


def _exported(name: str, files: Sequence[ElfFile]) -> tuple[ElfFile, Symbol] | None:
    return next(((file, each) for file in files if (each := file.symbols.get(name)) and each.is_exported), None)


def _callee(file: ElfFile, reference: Reference, files: Sequence[ElfFile]) -> tuple[ElfFile, Symbol] | None:
    if reference.target is None:
        return _exported(reference.name, files)
    section, offset = reference.target
    functions = (each for each in file.symbols.values() if each.is_function and each.address[0] == section)
    return next(((file, each) for each in functions if 0 <= offset + _DISPLACEMENT - each.address[1] < each.size), None)


@functools.lru_cache(maxsize=4096)
def _decode(file: ElfFile, symbol: Symbol) -> _Function:
    import iced_x86 as iced

    section, start = symbol.address
    place = open_elf(file.content).get_section(section)["sh_offset"] + start if section < len(file.sections) else 0
    references = {each.place[1]: each for each in references_in(file) if each.place[0] == section}
    offsets = sorted(references)
    features: dict[str, str] = {}
    exits, pushed, reserved, previous = [], _WORD, 0, iced.Instruction()
    asks = is_legacy = False
    for each in iced.Decoder(64, file.content[place : place + symbol.size], ip=start):
        # Compilers for any x86-64 write `tzcnt`, which an older processor takes for `bsf`.
        for feature in _features_of(tuple(each.cpuid_features())) if each.mnemonic != iced.Mnemonic.TZCNT else ():
            if feature not in features:
                features[feature] = f"{each:g}".split()[0]
        asks |= each.mnemonic in (iced.Mnemonic.CPUID, iced.Mnemonic.XGETBV)
        is_legacy |= (
            not {iced.CpuidFeature.SSE, iced.CpuidFeature.SSE2}.isdisjoint(each.cpuid_features()) and each.op_count == 2
        )
        pushed += _WORD * (each.mnemonic == iced.Mnemonic.PUSH)
        reserved, previous = max(reserved, _reserved_by(each, previous, iced)), each
        is_call = each.mnemonic == iced.Mnemonic.CALL
        if is_call or each.near_branch_target or each.mnemonic == iced.Mnemonic.JMP:
            inside = offsets[bisect.bisect_left(offsets, each.ip) : bisect.bisect_left(offsets, each.next_ip)]
            direct = Reference((section, each.ip), "", (section, each.near_branch_target - _DISPLACEMENT))
            is_own = start <= each.near_branch_target < start + symbol.size
            if inside or (each.op0_kind == iced.OpKind.NEAR_BRANCH64 and not is_own):
                exits.append((references[inside[0]] if inside else direct, is_call))
    return _Function(features, pushed + reserved, exits, asks, is_legacy)


def _reserved_by(instruction: Any, previous: Any, iced: Any) -> int:
    """A frame is either taken at once, or probed page by page down to a limit that is worked out from `rsp` first."""
    stack, mnemonic = iced.Register.RSP, instruction.mnemonic
    if mnemonic == iced.Mnemonic.LEA and instruction.memory_base == stack and instruction.memory_displacement >> 63:
        return int(2**64 - instruction.memory_displacement)
    immediates = iced.OpKind.IMMEDIATE32TO64, iced.OpKind.IMMEDIATE8TO64
    if mnemonic != iced.Mnemonic.SUB or instruction.op1_kind not in immediates:
        return 0
    moved = previous.mnemonic, previous.op0_register, previous.op1_register
    is_copy = moved == (iced.Mnemonic.MOV, instruction.op0_register, stack)
    is_stack = instruction.op0_register == stack or is_copy
    return int(instruction.immediate(1)) if is_stack and instruction.immediate(1) < 2**31 else 0


@functools.cache
def _features_of(numbers: tuple[int, ...]) -> list[str]:
    from iced_x86 import CpuidFeature

    names = [name.lower() for name, number in vars(CpuidFeature).items() if name.isupper() and number in numbers]
    optional = filter(_OPTIONAL.fullmatch, names)
    return [_LLVM_NAMES.get(name) or name.replace("_", "-" if name.startswith("amx") else "") for name in optional]
