"""Calls to C in every form, many to a program, so that IREE is asked once."""

import math
import re
from dataclasses import dataclass

import numpy as np

STATIC, BARE = "hal.import.static", "hal.import.static, llvm.bareptr"
INTERFACE, IMPORT = "hal.import.static, llvm.emit_c_interface", 'hal.import.name = "NAME_renamed"'
FIELDS = 'hal.import.fields = ["processor_data", "processor_id"]'
LAYOUT = "#hal.pipeline.layout<constants = 2, bindings = [#hal.pipeline.binding<storage_buffer>, #hal.pipeline.binding<storage_buffer>]>"
# %at is 64 and %one is 1, which the compiler cannot know.
PRELUDE = f"""%at = hal.interface.constant.load layout({LAYOUT}) ordinal(0) : index
%one = hal.interface.constant.load layout({LAYOUT}) ordinal(1) : index
%two = arith.addi %one, %one : index
"""


def target(format_="x86_64", triple="x86_64-none-elf", more='cpu = "generic"'):
    return f'#hal.executable.target<"llvm-cpu", "embedded-elf-{format_}", {{{more}, target_triple = "{triple}", native_vector_size = 16 : index}}>'


def subspan(name, type_, binding=0, offset=""):
    sizes = ", ".join(["%two"] * type_.partition(",")[0].count("?"))
    return f"{name} = hal.interface.binding.subspan layout({LAYOUT}) binding({binding}) {offset} : {type_}{f'{{{sizes}}}' if sizes else ''}"


def make(name, type_):
    """The ops that define a value of any type."""
    if type_.startswith("memref<*"):
        ranked = type_.replace("*", "2x4")
        return f"{subspan(f'{name}r', ranked)}\n{name} = memref.cast {name}r : {ranked} to {type_}"
    if type_.startswith("memref"):
        return subspan(name, type_, offset="offset(%at)")
    if type_.startswith("complex"):
        return f"{name} = complex.constant [1.5 : {type_[8:-1]}, -2.0 : {type_[8:-1]}] : {type_}"
    if type_.startswith(("!", "ui", "si")):
        return f"{name} = {'llvm.mlir.zero' if type_ == '!llvm.ptr' else 'ub.poison'} : {type_}"
    is_float = re.search(r"f\d", type_)
    if type_.startswith("vector"):
        shape = tuple(map(int, re.findall(r"(\d+)x", type_)))
        lanes = np.arange(1, math.prod(shape) + 1).reshape(shape) % (2 if type_.endswith(("i1>", "i4>")) else 99)
        return f"{name} = arith.constant dense<{lanes.astype(float if is_float else int).tolist()}> : {type_}"
    return f"{name} = arith.constant {2.0 if is_float else 1 if type_ in ('i1', 'i2') else -3} : {type_}"


@dataclass(frozen=True)
class Form:
    arguments: tuple[str, ...]
    attributes: str = STATIC
    results: str = "()"
    strided_dims: str | None = None  # of a ukernel op, which the form then is
    before: str = ""  # defines the first argument, as %NAME_0

    def __str__(self):
        how = self.attributes if self.strided_dims is None else f"ukernel {self.strided_dims} {self.attributes}"
        ops = re.findall(r"= (\w+\.(?:subview|extract\w+))|: (memref<[^=]*?>+)(?:\{|\n|$)", self.before)
        return f"({', '.join(self.arguments)}) -> {self.results} {how} {' '.join(filter(None, sum(ops, ())))}".strip()

    def text(self, name):
        """Its declaration and its call."""
        values = [f"%{name}_{position}" for position in range(len(self.arguments))]
        types = [type_.partition(" {")[0] for type_ in self.arguments]
        made = [
            make(value, type_)
            for value, type_ in zip(values, types, strict=True)
            if value not in self.before.replace("NAME", name)
        ]
        lines = "\n".join([self.before, *made]).replace("NAME", name)
        attributes = self.attributes.replace("NAME", name)
        if self.strided_dims is not None:
            result, arrow = ("", "") if self.results == "()" else (f"%{name} = ", f"-> {self.results}")
            ins, out = f"ins({', '.join(values[:-1])} : {', '.join(types[:-1])})", f"outs({values[-1]} : {types[-1]})"
            return (
                "",
                f'{lines}\n{result}iree_codegen.ukernel.generic "{name}" {ins} {out} fn_def_attrs {{{attributes}}} {self.strided_dims} {arrow}',
            )
        count = 0 if self.results == "()" else len(re.sub(r"<[^<>]*(<[^<>]*>)?[^<>]*>", "", self.results).split(","))
        call = f"{f'%{name}:{count} = ' * bool(count)}func.call @{name}({', '.join(values)}) : ({', '.join(types)}) -> {self.results}"
        return (
            f"func.func private @{name}({', '.join(self.arguments)}) -> {self.results} attributes {{{attributes}}}",
            f"{lines}\n{call}",
        )


def executable(declarations, kernels, cpu, objects=""):
    exports = (f"hal.executable.export public @k{n} ordinal({n}) layout({LAYOUT})" for n in range(len(kernels)))
    functions = (f"func.func @k{n}() {{\n{PRELUDE}{body}\nreturn\n}}" for n, body in enumerate(kernels))
    members = "\n".join([*exports, "builtin.module {", *declarations, *functions, "}"])
    return (
        f"hal.executable private @e {{\nhal.executable.variant public @v target({cpu}) {objects} {{\n{members}\n}}\n}}"
    )
