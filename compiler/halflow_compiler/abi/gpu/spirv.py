"""Reads the entry points of a SPIR-V module, with the descriptors and push constants that each one uses."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum

from halflow_compiler.abi.binary import DamagedObjectError
from halflow_compiler.abi.gpu.kernels import Descriptor, Format, GpuObject, Holds, Kernel, KernelParameter

MAGIC = b"\x03\x02\x23\x07"
_HEADER_WORDS = 5
Words = tuple[int, ...]


class _Op(IntEnum):
    NAME = 5
    MEMBER_NAME = 6
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    CAPABILITY = 17
    INT = 21
    FLOAT = 22
    VECTOR = 23
    MATRIX = 24
    ARRAY = 28
    RUNTIME_ARRAY = 29
    STRUCT = 30
    POINTER = 32
    CONSTANT = 43
    COMPOSITE = 44
    SPEC_CONSTANT = 50
    SPEC_COMPOSITE = 51
    FUNCTION = 54
    FUNCTION_END = 56
    CALL = 57
    VARIABLE = 59
    DECORATE = 71
    MEMBER_DECORATE = 72
    EXECUTION_MODE_ID = 331


class _Decoration(IntEnum):
    BUFFER_BLOCK = 3
    ARRAY_STRIDE = 6
    BUILT_IN = 11
    BINDING = 33
    DESCRIPTOR_SET = 34
    OFFSET = 35


_KERNEL_CAPABILITY, _WORKGROUP_SIZE_BUILT_IN, _LOCAL_SIZE, _LOCAL_SIZE_ID = 6, 25, 17, 38
_UNIFORM, _PUSH_CONSTANT, _STORAGE_BUFFER = 2, 9, 12  # storage classes
_STAGES = {0: "Vertex", 4: "Fragment", 5: "GLCompute", 6: "Kernel"}
# By opcode, the operand that is a pointer: of the access chains and OpCopyObject, which derive another from it, ...
_DERIVES = dict.fromkeys((65, 66, 67, 70, 83), 2)
# ... of OpLoad, OpCopyMemory, OpImageTexelPointer, OpArrayLength, OpAtomicLoad and the cooperative matrix load, ...
_READS = {61: 2, 63: 1, 60: 2, 68: 2, 227: 2, 4457: 2}
# ... and of OpStore, OpCopyMemory, the other atomics and the cooperative matrix store.
_WRITES = {62: 0, 63: 0, 228: 0, 4458: 0} | dict.fromkeys((*range(229, 243), 5614, 5615, 6035), 2)


def read_spirv(content: bytes) -> GpuObject:
    try:
        module = _Module(content)
        kernels = {kernel.name: kernel for kernel in map(module.kernel, module.declared[_Op.ENTRY_POINT])}
        is_opencl = (_KERNEL_CAPABILITY,) in module.declared[_Op.CAPABILITY]
        helpers = tuple(name for function in module.calls if (name := module.name(function).partition("(")[0]))
    except (LookupError, ValueError, RecursionError, struct.error):
        raise DamagedObjectError("is truncated or damaged SPIR-V") from None
    return GpuObject(Format.SPIRV, kernels, helpers=helpers, is_opencl=is_opencl)


def _instructions(content: bytes) -> Iterator[tuple[int, Words]]:
    words, position = struct.unpack(f"<{len(content) // 4}I", content), _HEADER_WORDS
    while position < len(words):
        count, opcode = divmod(words[position], 1 << 16)
        if count == 0 or position + count > len(words):
            raise ValueError("an instruction runs past the end")
        yield opcode, words[position + 1 : position + count]
        position += count


def _string(words: Words) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode(errors="replace")


class _Module:
    def __init__(self, content: bytes) -> None:
        self.declared: dict[int, list[Words]] = defaultdict(list)  # outside the functions, by opcode
        self.calls: dict[int, list[int]] = {}  # by function
        self.accesses: dict[int, dict[int, bool]] = {}  # by function, its variables and whether it writes them
        instructions, opcode = _instructions(content), None
        for opcode, operands in instructions:
            if opcode == _Op.FUNCTION:
                self._read_function(operands[1], instructions)
            else:
                self.declared[opcode].append(operands)
        if opcode != _Op.FUNCTION:
            raise ValueError("a module ends with a function")
        declared = self.declared
        self.names = {words[:1]: _string(words[1:]) for words in declared[_Op.NAME]}
        self.names |= {words[:2]: _string(words[2:]) for words in declared[_Op.MEMBER_NAME]}
        self.decorations = {words[:2]: words[2:] for words in declared[_Op.DECORATE]}
        self.decorations |= {words[:3]: words[3:] for words in declared[_Op.MEMBER_DECORATE]}
        kinds = range(_Op.INT - 2, _Op.POINTER + 1)
        self.types = {words[0]: (kind, words[1:]) for kind in kinds for words in declared[kind]}
        kinds = range(_Op.CONSTANT, _Op.SPEC_COMPOSITE + 1)
        self.constants = {words[1]: words[2:] for kind in kinds for words in declared[kind]}

    def _read_function(self, function: int, instructions: Iterator[tuple[int, Words]]) -> None:
        calls, accesses = self.calls.setdefault(function, []), self.accesses.setdefault(function, {})
        roots: dict[int, int] = {}
        for opcode, operands in instructions:
            if opcode == _Op.FUNCTION_END:
                return
            if opcode == _Op.CALL:
                calls.append(operands[2])
                accesses.update(
                    {root: False for each in operands[3:] if (root := roots.get(each, each)) not in accesses}
                )
            for table in (_DERIVES, _READS, _WRITES):
                if opcode in table:
                    root = roots.get(operands[table[opcode]], operands[table[opcode]])
                    accesses[root] = accesses.get(root, False) or table is _WRITES
                    if table is _DERIVES:
                        roots[operands[1]] = root
        raise ValueError("a function does not end")

    def name(self, *target: int) -> str:
        """Of an id, or of a struct's member."""
        return self.names.get(target, "")

    def decoration(self, *key: int) -> int:
        return self.decorations.get(key, (0,))[0]

    def kernel(self, entry_point: Words) -> Kernel:
        stage, function = entry_point[:2]
        functions, used = [function], dict[int, bool]()
        for each in functions:
            functions += [callee for callee in dict.fromkeys(self.calls[each]) if callee not in functions]
            used |= {variable: writes or used.get(variable, False) for variable, writes in self.accesses[each].items()}
        variables = [(words[1], words[2], words[0]) for words in self.declared[_Op.VARIABLE] if words[1] in used]
        descriptors = [
            self._descriptor(variable, storage, self.types[pointer][1][1], used[variable])
            for variable, storage, pointer in variables
            if (variable, _Decoration.BINDING) in self.decorations
        ]
        blocks = (self.types[pointer][1][1] for _, storage, pointer in variables if storage == _PUSH_CONSTANT)
        return Kernel(
            _string(entry_point[2:]),
            descriptors=tuple(sorted(descriptors, key=lambda each: (each.descriptor_set, each.number))),
            push_constants=tuple(member for block in blocks for member in self._members(block)),
            workgroup_size=self._workgroup_size(function),
            stage=_STAGES.get(stage, "graphics"),
        )

    def _descriptor(self, variable: int, storage: int, block: int, is_written: bool) -> Descriptor:
        if self.types[block][0] in (_Op.ARRAY, _Op.RUNTIME_ARRAY):
            descriptor_type = "array of descriptors"
        elif storage == _STORAGE_BUFFER or (block, _Decoration.BUFFER_BLOCK) in self.decorations:
            descriptor_type = "storage_buffer"
        else:
            descriptor_type = "uniform_buffer" if storage == _UNIFORM else "image or sampler"
        place = (self.decoration(variable, each) for each in (_Decoration.DESCRIPTOR_SET, _Decoration.BINDING))
        return Descriptor(
            self.name(variable) or self.name(block), next(place), next(place), descriptor_type, is_written
        )

    def _members(self, block: int) -> Iterator[KernelParameter]:
        for position, member in enumerate(self.types[block][1]):
            spelling, size = self._describe(member)
            holds = {_Op.INT: Holds.INTEGER, _Op.FLOAT: Holds.FLOAT}.get(_Op(self.types[member][0]), Holds.AGGREGATE)
            offset = self.decoration(block, position, _Decoration.OFFSET)
            yield KernelParameter(self.name(block, position), spelling, holds, size, offset)

    def _describe(self, type_: int) -> tuple[str, int]:
        """Its spelling and its size in bytes."""
        kind, operands = self.types[type_]
        if kind in (_Op.INT, _Op.FLOAT):
            word = "float" if kind == _Op.FLOAT else "int" if operands[1] else "uint"
            return word if operands[0] == 32 else f"{word}{operands[0]}_t", operands[0] // 8
        if kind == _Op.STRUCT:
            return self.name(type_) or "struct", max(
                (each.offset + each.size for each in self._members(type_)), default=0
            )
        if kind == _Op.POINTER:
            return "pointer", 8
        spelling, size = self._describe(operands[0])
        count = self.constants[operands[1]][0] if kind == _Op.ARRAY else operands[1]
        return f"{spelling}[{count}]", (self.decoration(type_, _Decoration.ARRAY_STRIDE) or size) * (count - 1) + size

    def _workgroup_size(self, function: int) -> tuple[int, ...] | None:
        """A constant that is marked as the built-in overrides the execution mode."""
        marked = (
            key for key in self.constants if self.decoration(key, _Decoration.BUILT_IN) == _WORKGROUP_SIZE_BUILT_IN
        )
        modes = {
            words[:2]: words[2:] for op in (_Op.EXECUTION_MODE, _Op.EXECUTION_MODE_ID) for words in self.declared[op]
        }
        parts = next((self.constants[key] for key in marked), None) or modes.get((function, _LOCAL_SIZE_ID))
        if parts is None:
            return modes.get((function, _LOCAL_SIZE))
        return (
            tuple(self.constants[part][0] for part in parts) if all(part in self.constants for part in parts) else None
        )
