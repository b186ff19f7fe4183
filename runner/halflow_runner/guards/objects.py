"""What the user's objects can do besides computing on their arguments."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from halflow_compiler.abi.binary import open_elf
from halflow_runner.machine.debug_info import section_shifts
from halflow_runner.machine.linking import LoadedObject, is_pure_math
from halflow_runner.machine.objects import is_defined

_SHF_WRITE, _SHF_EXECINSTR, _SHF_TLS = 1, 4, 0x400
_HARMLESS_IMPORTS = re.compile(
    r"mem(cpy|move|set|cmp)|[mc]alloc|aligned_alloc|free|abort|__assert_fail|__stack_chk_fail|_GLOBAL_OFFSET_TABLE_"
)
_LOCKING_IMPORTS = ("pthread_", "mtx_", "call_once", "__cxa_guard_", "__atomic_")


class Variable(NamedTuple):
    """A global or static one, which all threads share."""

    name: str
    address: int
    size: int


def variables_of(objects: Sequence[LoadedObject]) -> list[Variable]:
    """Aliases of one variable count once."""
    return list({each.address: each for linked in objects for each in _variables(linked)[0]}.values())


def _variables(linked: LoadedObject) -> tuple[list[Variable], bool]:
    """Those that can be found, and whether they are all."""
    writable = _writable_sections(linked.file.content)
    symbols = [each for each in linked.file.symbols.values() if each.size and not each.is_function]
    shifts = section_shifts(linked) if writable else {}
    if linked.is_shared and shifts:  # it moves as a whole
        shifts = dict.fromkeys(writable, next(iter(shifts.values())))
    found = []
    for symbol in symbols:
        section, value = symbol.address
        if section == 0 and symbol.name in linked.addresses:  # a common symbol, which has no section
            found.append(Variable(symbol.name, linked.addresses[symbol.name], symbol.size))
        elif section in writable and section in shifts:
            # Compilers name a static variable of a function `name.0`, or `function.name`.
            found.append(Variable(re.sub(r"\.\d+$", "", symbol.name), shifts[section] + value, symbol.size))
    return found, writable <= {symbol.address[0] for symbol in symbols} & shifts.keys()


def lasting_effects(objects: Sequence[LoadedObject]) -> Iterator[str]:
    """Why running the code again may not go unnoticed, even with its variables put back. Each continues "it ..."."""
    files = [linked.file for linked in objects]
    for linked in objects:
        if linked.is_shared:
            yield "calls into a shared library"
        elif not _variables(linked)[1]:
            yield "has C variables that cannot be found"
        for name in linked.file.undefined:
            if not is_defined(name, files) and not (is_pure_math(name) or _HARMLESS_IMPORTS.fullmatch(name)):
                yield f"calls `{name}`"


def may_synchronize(linked: LoadedObject) -> bool:
    return _has_atomics(linked.file.content) or any(name.startswith(_LOCKING_IMPORTS) for name in linked.file.undefined)


@functools.lru_cache(maxsize=32)
def _writable_sections(content: bytes) -> set[int]:
    return {
        number
        for number, section in enumerate(open_elf(content).iter_sections())
        if section["sh_size"]
        and section["sh_flags"] & (_SHF_WRITE | _SHF_TLS) == _SHF_WRITE
        and not section.name.startswith(".data.rel.ro")
    }


@functools.lru_cache(maxsize=32)
def _has_atomics(content: bytes) -> bool:
    import iced_x86 as iced  # only kernels that call C pay for it

    code = (section for section in open_elf(content).iter_sections() if section["sh_flags"] & _SHF_EXECINSTR)
    return any(
        each.has_lock_prefix or (each.mnemonic == iced.Mnemonic.XCHG and each.op0_kind == iced.OpKind.MEMORY)
        for section in code
        for each in iced.Decoder(64, section.data())
    )
