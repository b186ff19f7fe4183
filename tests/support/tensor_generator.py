"""Seeded programs on tensors, each with the results that numpy gives."""

import math
import random
from typing import NamedTuple

import numpy as np

from support.tensors import element_of, sample

SIZES = (1, 2, 3, 5, 8, 9, 16, 19, 33, 70)
MOST_ELEMENTS = 20_000


class Value(NamedTuple):
    name: str
    array: np.ndarray
    type: str


class Program:
    """`text` defines @main, which takes `inputs` and gives `expected`."""

    def __init__(self, seed, steps=8, dynamic=None, dtypes=("f4", "f4", "f4", "f8", "i4")):
        self.random = random.Random(seed)
        self.dtype = np.dtype(self.random.choice(dtypes))
        self.is_float = self.dtype.kind == "f"
        self.element = element_of(np.zeros((), self.dtype))
        self.is_dynamic = self.random.random() < 0.35 if dynamic is None else dynamic
        self.lines, self.parameters, self.count = [], [], 0
        self.values = [self.input([self.size() for _ in range(self.random.randint(1, 3))])]
        makers = [self.elementwise] * 4 + [self.plain] * 2 + [self.contract] * 2
        makers += [self.reduce, self.transpose, self.extract, self.insert, self.pad, self.concat, self.collapse]
        makers += [self.softmax, self.loop, self.choose]
        while len(self.values) <= steps:
            source = self.random.choice(self.values[-2:] if self.random.random() < 0.8 else self.values)
            if source.array.size <= MOST_ELEMENTS and (made := self.random.choice(makers)(source)) is not None:
                self.values.append(made)
            elif source.array.size > MOST_ELEMENTS:
                self.values.append(self.extract(source))
        results = [self.values[-1], *self.random.sample(self.values[1:-1], 1)]
        self.inputs, self.expected = [value.array for value in self.parameters], [value.array for value in results]
        types = ", ".join(value.type for value in results)
        parameters = ", ".join(f"{value.name}: {value.type}" for value in self.parameters)
        self.lines.append(f"return {', '.join(value.name for value in results)} : {types}")
        self.text = f"func.func @main({parameters}) -> ({types}) {{\n  " + "\n  ".join(self.lines) + "\n}\n"

    def size(self):
        return self.random.choice(SIZES)

    def type(self, shape):
        return f"tensor<{''.join('?x' if self.is_dynamic else f'{size}x' for size in shape)}{self.element}>"

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def input(self, shape):
        self.parameters.append(Value(self.name(), sample(*shape, dtype=self.dtype, seed=self.count), self.type(shape)))
        return self.parameters[-1]

    def like(self, shape):
        """An earlier value of a shape, or a new input."""
        earlier = [value for value in self.values if value.array.shape == tuple(shape)]
        return self.random.choice(earlier) if earlier and self.random.random() < 0.7 else self.input(shape)

    def emit(self, text):
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def value(self, text, array):
        """`$r` in the text is the result's type."""
        array = np.asarray(array, self.dtype)
        return Value(self.emit(text.replace("$r", self.type(array.shape))), array, self.type(array.shape))

    def index(self, number):
        return self.emit(f"arith.constant {number} : index")

    def sizes(self, shape):
        return ", ".join(self.index(size) if self.is_dynamic else str(size) for size in shape)

    def scalar(self, number):
        return self.emit(f"arith.constant {float(number) if self.is_float else number} : {self.element}")

    def empty(self, shape):
        return self.value(f"tensor.empty({self.sizes(shape) if self.is_dynamic else ''}) : $r", np.zeros(shape))

    def filled(self, shape, number):
        text = f"linalg.fill ins({self.scalar(number)} : {self.element}) outs({self.empty(shape).name} : $r) -> $r"
        return self.value(text, np.full(shape, number))

    def binary(self, kinds=("add", "sub", "max", "min")):
        kind = self.random.choice(kinds)
        function = {"add": np.add, "sub": np.subtract, "max": np.maximum, "min": np.minimum}[kind]
        suffix = ("f" if self.is_float else "i") if kind in ("add", "sub") else ("imumf" if self.is_float else "si")
        return f"arith.{kind}{suffix}", function

    def generic(self, rank, operands, body, array):
        """`operands` pairs each value with its loops. The body sees %x0, %x1, ... and defines %y."""
        names = ", ".join(f"d{loop}" for loop in range(rank))
        maps = (f"affine_map<({names}) -> ({', '.join(f'd{loop}' for loop in loops)})>" for _, loops in operands)
        iterators = ('"parallel"' if loop in operands[-1][1] else '"reduction"' for loop in range(rank))
        *inputs, output = (value for value, _ in operands)
        arguments = ", ".join(f"%x{n}: {self.element}" for n in range(len(operands)))
        return self.value(
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}], iterator_types = [{', '.join(iterators)}]}} "
            f"ins({', '.join(v.name for v in inputs)} : {', '.join(v.type for v in inputs)}) outs({output.name} : $r) "
            f"{{\n  ^bb0({arguments}):\n    {body}\n    linalg.yield %y : {self.element}\n  }} -> $r",
            array,
        )

    def shuffled(self, items):
        items = list(items)
        return items if self.random.random() < 0.5 else self.random.sample(items, len(items))

    def elementwise(self, x):
        shape, loops = x.array.shape, list(range(x.array.ndim))
        own = self.shuffled(loop for loop in loops if self.random.random() < 0.7)
        other, order = self.like([shape[loop] for loop in own]), self.shuffled(loops)
        spread = other.array.transpose(np.argsort(own)).reshape([shape[n] if n in own else 1 for n in loops])
        name, function = self.binary()
        body, array = f"%y = {name} %x0, %x1 : {self.element}", function(x.array, spread)
        if loops and self.random.random() < 0.3:
            loop, cast = self.random.choice(loops), f"arith.sitofp %n : i32 to {self.element}"
            body = f"%z = {name} %x0, %x1 : {self.element}\n    %i = linalg.index {loop} : index\n    "
            body += "%n = arith.index_cast %i : index to i32\n    "
            body += f"%m = {cast}\n    %y = arith.addf %z, %m" if self.is_float else "%y = arith.addi %z, %n"
            body, array = f"{body} : {self.element}", array + np.indices(shape)[loop]
        output = self.empty([shape[loop] for loop in order])
        return self.generic(len(loops), [(x, loops), (other, own), (output, order)], body, array.transpose(order))

    def plain(self, x):
        if self.is_float and self.random.random() < 0.4:
            return self.value(f"math.tanh {x.name} : $r", np.tanh(x.array))
        (name, function), other = self.binary(), self.like(x.array.shape)
        return self.value(f"{name} {x.name}, {other.name} : $r", function(x.array, other.array))

    def reduce(self, x):
        loops = list(range(x.array.ndim))
        kept = self.shuffled(loop for loop in loops if self.random.random() < 0.6)
        if len(kept) == len(loops):
            return None
        (name, function), shape = self.binary(("add", "max", "min")), [x.array.shape[loop] for loop in kept]
        start = self.like(shape) if self.random.random() < 0.3 else self.filled(shape, 1)
        reduced = function.reduce(
            x.array.astype("f8" if self.is_float else "i4"), tuple(n for n in loops if n not in kept)
        )
        array = function(np.asarray(reduced).transpose(np.argsort(np.argsort(kept))), start.array)
        return self.generic(len(loops), [(x, loops), (start, kept)], f"%y = {name} %x0, %x1 : {self.element}", array)

    def contract(self, x):
        rank = x.array.ndim
        summed = [loop for loop in range(rank) if self.random.random() < 0.4]
        if not summed or rank > 3:
            return None
        batch = [loop for loop in range(rank) if loop not in summed and self.random.random() < 0.25]
        sizes = [*x.array.shape, self.size()]
        own, kept = self.shuffled([*batch, *summed, rank]), self.shuffled(n for n in range(rank + 1) if n not in summed)
        other, shape = self.like([sizes[loop] for loop in own]), [sizes[loop] for loop in kept]
        start = self.like(shape) if self.random.random() < 0.3 else self.filled(shape, 0)
        wide = "f8" if self.is_float else "i4"
        array = start.array + np.einsum(x.array.astype(wide), range(rank), other.array.astype(wide), own, kept)
        suffix = "f" if self.is_float else "i"
        body = f"%p = arith.mul{suffix} %x0, %x1 : {self.element}\n    %y = arith.add{suffix} %x2, %p : {self.element}"
        return self.generic(rank + 1, [(x, list(range(rank))), (other, own), (start, kept)], body, array)

    def transpose(self, x):
        order = self.random.sample(range(x.array.ndim), x.array.ndim)
        if len(order) < 2:
            return None
        output = self.empty([x.array.shape[dim] for dim in order])
        text = f"linalg.transpose ins({x.name} : {x.type}) outs({output.name} : $r) permutation = {order}"
        return self.value(text, x.array.transpose(order))

    def part(self, shape):
        steps = [self.random.choice((1, 1, 1, 2)) for _ in shape]
        offsets = [self.random.randrange(size) // 2 for size in shape]
        sizes = [
            self.random.randint(1, math.ceil((n - at) / step))
            for n, at, step in zip(shape, offsets, steps, strict=True)
        ]
        slices = tuple(slice(at, at + n * step, step) for at, n, step in zip(offsets, sizes, steps, strict=True))
        return f"[{self.sizes(offsets)}] [{self.sizes(sizes)}] {steps}", slices

    def extract(self, x):
        text, slices = self.part(x.array.shape)
        return self.value(f"tensor.extract_slice {x.name}{text} : {x.type} to $r", x.array[slices])

    def insert(self, x):
        if not x.array.ndim:
            return None
        (text, slices), array = self.part(x.array.shape), x.array.copy()
        update = self.like(array[slices].shape)
        array[slices] = update.array
        return self.value(f"tensor.insert_slice {update.name} into {x.name}{text} : {update.type} into $r", array)

    def pad(self, x):
        if not x.array.ndim:
            return None
        low, high = ([self.random.randint(0, 2) for _ in x.array.shape] for _ in range(2))
        arguments = ", ".join(f"%i{dim}: index" for dim in range(x.array.ndim))
        region = f"{{\n  ^bb0({arguments}):\n    tensor.yield {self.scalar(3)} : {self.element}\n  }}"
        array = np.pad(x.array, list(zip(low, high, strict=True)), constant_values=3)
        return self.value(f"tensor.pad {x.name} low{low} high{high} {region} : {x.type} to $r", array)

    def concat(self, x):
        if not x.array.ndim:
            return None
        other, dim = self.like(x.array.shape), self.random.randrange(x.array.ndim)
        text = f"tensor.concat dim({dim}) {x.name}, {other.name} : ({x.type}, {other.type}) -> $r"
        return self.value(text, np.concatenate([x.array, other.array], dim))

    def collapse(self, x):
        if x.array.ndim < 2:
            return None
        groups = [[0, 1], *([dim] for dim in range(2, x.array.ndim))]
        array = x.array.reshape(-1, *x.array.shape[2:])
        flat = self.value(f"tensor.collapse_shape {x.name} {groups} : {x.type} into $r", array)
        if self.random.random() < 0.5:
            return flat
        shape = (x.array.shape[1], x.array.shape[0], *x.array.shape[2:])
        flat = self.plain(flat)
        text = f"tensor.expand_shape {flat.name} {groups} output_shape [{self.sizes(shape)}] : {flat.type} into $r"
        return self.value(text, flat.array.reshape(shape))

    def softmax(self, x):
        if not self.is_float or not x.array.ndim:
            return None
        x, dim = self.value(f"math.tanh {x.name} : $r", np.tanh(x.array)), self.random.randrange(x.array.ndim)
        powers = np.exp(x.array.astype("f8"))
        text = f"linalg.softmax dimension({dim}) ins({x.name} : $r) outs({self.empty(x.array.shape).name} : $r) -> $r"
        return self.value(text, powers / powers.sum(dim, keepdims=True))

    def loop(self, x):
        """Two carried tensors that trade places, while the body also reads the first one's initial value."""
        other, (name, function), passes = self.like(x.array.shape), self.binary(), self.random.randint(0, 3)
        first, second = x.array, other.array
        for _ in range(passes):
            first, second = second, function(first, x.array)
        bounds = f"{self.index(0)} to {self.index(passes)} step {self.index(1)}"
        self.lines.append(
            f"{(pair := self.name())}:2 = scf.for %i = {bounds} iter_args(%p = {x.name}, %q = {other.name}) "
            f"-> ({x.type}, {x.type}) {{\n    %n = {name} %p, {x.name} : {x.type}\n"
            f"    scf.yield %q, %n : {x.type}, {x.type}\n  }}"
        )
        return Value(f"{pair}#1", np.asarray(second), x.type)

    def choose(self, x):
        other, holds = self.like(x.array.shape), self.random.random() < 0.5
        (name, function), condition = self.binary(), self.emit(f"arith.constant {str(holds).lower()}")
        text = f"scf.if {condition} -> $r {{\n    scf.yield {x.name} : $r\n  }} else {{\n"
        text += f"    %n = {name} {x.name}, {other.name} : $r\n    scf.yield %n : $r\n  }}"
        return self.value(text, x.array if holds else function(x.array, other.array))

    def assert_matches(self, results):
        scale = max(1, *(np.abs(value.array).max() for value in self.values))
        for actual, expected in zip(results, self.expected, strict=True):
            assert actual.shape == expected.shape, self.text
            tolerance = 2e-5 * scale if self.is_float else 0
            np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=self.text)
