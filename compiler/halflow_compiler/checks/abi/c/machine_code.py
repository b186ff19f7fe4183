"""What the instructions of a called function need, against what the target and IREE's workers have."""

from __future__ import annotations

import re
from collections.abc import Iterator

from halflow_compiler.abi.binary import open_elf
from halflow_compiler.abi.calls import calls_to
from halflow_compiler.abi.ctype import Kind
from halflow_compiler.abi.library import Link
from halflow_compiler.abi.linker import loaded_files
from halflow_compiler.abi.machine_code import Needs, needs_of
from halflow_compiler.abi.objects import link_unit_of
from halflow_compiler.abi.signature import CSignature, Part
from halflow_compiler.checks.abi.c.boundary import check_linked, check_objects
from halflow_compiler.checks.abi.c.externals import c_location, file_label, label
from halflow_compiler.checks.sites import name_location
from halflow_compiler.checks.wording import listed
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.executables import variant_around
from halflow_parser.ir.tree import Op

INSTRUCTIONS = rule(
    "abi/object-instructions",
    Severity.WARNING,
    "A function uses instructions that the target's `cpu` and `cpu_features` do not include. IREE compares nothing, so "
    "the program works on a newer machine and dies of an illegal instruction on one like the target. Add the features "
    "to the target, or compile without them. Code that asks the processor first, through `cpuid`, `processor_data` "
    "or the variant's condition, is not reported. It is an error when a function takes a 256-bit or 512-bit vector "
    "and was compiled without registers of that width, since it then looks for the vector in memory.",
)
STACK_FRAME = rule(
    "abi/stack-frame",
    Severity.WARNING,
    "A C function, with those that it calls, takes more stack than a worker of IREE's `local-task` device has: 128 "
    "KiB, of which IREE itself takes a few. The worker then crashes. Pass scratch memory from MLIR, or run with a "
    "larger `--task_worker_stack_size`.",
)
_FREE_STACK = 124 << 10
_RISCV_EXTENSIONS = re.compile(rb"[rR][vV](?:32|64)[ie]\w*")


@check_linked
def machine_code(signature: CSignature, link: Link) -> Iterator[Diagnostic]:
    unit, linked = link_unit_of(signature.op), link.definer(signature.symbol)
    if unit is None or linked is None or signature.is_packed or not calls_to(signature.op):
        return
    if (needs := needs_of(signature.symbol, [file for _, file in loaded_files(unit, link)])) is None:
        return
    location, name = name_location(signature.op), label(signature)
    if needs.stack_bytes > _FREE_STACK:
        yield STACK_FRAME.at(
            location,
            f"{name} needs {needs.stack_bytes >> 10} KiB of stack, most of it in `{needs.deepest}`, "
            "but a worker of IREE's local-task device has 128 KiB in all",
            related=[c_location(linked, linked.prototype(needs.deepest))],
            help="pass scratch memory from MLIR, or run with a larger --task_worker_stack_size",
        )
    related = [c_location(linked, linked.prototype(signature.symbol))]
    if lacking := [] if _chooses_its_code(signature, needs) else list(filter(link.processor.lacks, needs.features)):
        function, instruction = needs.features[lacking[0]]
        written = ",".join(f"+{feature}" for feature in lacking)
        yield INSTRUCTIONS.at(
            location,
            f"`{function}` in {file_label(linked)} uses {listed(lacking)}, as in `{instruction}`, "
            f'which the target\'s cpu "{link.processor.cpu}" lacks',
            related=related,
            help=f'give the target `cpu_features = "{written}"`, or compile the C code for its cpu',
        )
    widest = max((each.type.size for each in signature.c_parameters if each.type.kind is Kind.VECTOR), default=0)
    feature = {32: "avx", 64: "avx512f"}.get(widest)
    if feature and needs.has_legacy_sse:
        yield INSTRUCTIONS.at(
            location,
            f"{name} passes a {8 * widest}-bit vector in a register, but {file_label(linked)} is compiled without "
            f"{feature} and looks for it in memory",
            related=related,
            help=f"compile it with -m{feature}, as `halflow build` does",
            severity=Severity.ERROR,
        )


def _chooses_its_code(signature: CSignature, needs: Needs) -> bool:
    variant = variant_around(signature.op)
    has_field = any(parameter.part is Part.PROCESSOR_DATA for parameter in signature.parameters)
    return needs.asks_the_processor or has_field or bool(variant and variant.condition)


@check_objects
def riscv_extensions(unit: Op, link: Link) -> Iterator[Diagnostic]:
    """A RISC-V object lists the extensions that it was compiled for."""
    processor, is_riscv = link.processor, link.processor.architecture.startswith("riscv")
    for linked, file in loaded_files(unit, link) if processor.is_generic and processor.features and is_riscv else ():
        section = open_elf(file.content).get_section_by_name(".riscv.attributes")
        written = _RISCV_EXTENSIONS.search(section.data()) if section else None
        extensions = re.findall(r"_([mafdcv])\d", written[0].decode()) if written else []
        implied = {"f"} if "d" in processor.features else set()
        if lacking := [name for name in extensions if name not in processor.features | implied]:
            yield INSTRUCTIONS.at(
                linked.reference.location,
                f"{file_label(linked, file)} is compiled for the RISC-V extension {listed(map(str.upper, lacking))}, "
                "which the target's cpu_features lack",
                help=f"add `+{lacking[0]}` to cpu_features, or compile without it",
            )
