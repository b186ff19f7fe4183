"""C names for MLIR's functions and operands."""

from __future__ import annotations

import re

from halflow_compiler.abi.calls import calls_to
from halflow_compiler.model.spelling import code_of, list_items
from halflow_parser.ir.tree import Location, Op

# Words of C and C++, and those that a signature or a stub uses itself.
_RESERVED = re.compile(
    "alignas|alignof|and|asm|auto|bool|break|case|catch|char|class|complex|const|continue|default|delete|do|double|"
    "else|enum|explicit|export|extern|false|float|for|friend|goto|if|inline|int|linux|long|mutable|namespace|new|not|"
    "operator|or|private|protected|public|register|restrict|return|short|signed|sizeof|static|struct|switch|template|"
    "this|throw|true|try|typedef|typename|typeof|union|unix|unsigned|using|virtual|void|volatile|while|xor|NULL|"
    r"result|processor_id|processor_data|arg\d+.*|\w+_t|_\w*"
)
_PART_SUFFIX = re.compile(r"_(allocated|offset|rank|real|imag|part\d+|size\d+|stride\d+)$")


def c_identifier(name: str) -> str:
    identifier = re.sub(r"\W", "_", name, flags=re.ASCII)
    return f"_{identifier}" if not identifier or identifier[0].isdigit() else identifier


def operand_names(external: Op, count: int, *, have_parts: bool) -> list[str]:
    """Distinct names: the declaration's own, else those that its first call passes, else `arg0`, `arg1`, ...

    With `have_parts`, a buffer `x` also gives `x_offset` and the like, which no other operand may then be called.
    """
    written = declared_names(external)
    if len(written) != count:
        written = [value.name for call in calls_to(external)[:1] for value in call.operands()]
    names = [c_identifier(name.removeprefix("%")) for name in written] if len(written) == count else ["_"] * count

    def is_usable(name: str) -> bool:
        is_part = have_parts and (stem := _PART_SUFFIX.sub("", name)) != name and stem in names
        return names.count(name) == 1 and not is_part and not _RESERVED.fullmatch(name)

    return [name if is_usable(name) else f"arg{position}" for position, name in enumerate(names)]


def declared_names(external: Op) -> list[str]:
    """A declaration has no block to hold its arguments, so their names are in its text alone."""
    return [name[0] for argument in argument_spellings(external) if (name := re.match(r"%[\w$.-]+", argument.text))]


def argument_spellings(external: Op) -> list[Location]:
    """Each argument of a declaration in the custom form, with its attributes."""
    if external.name != "func.func" or external.is_generic:
        return []
    rest = Location(external, external.attribute_location("sym_name").end, external.length)
    return list_items(rest, code_of(rest).find("(") + 1)
