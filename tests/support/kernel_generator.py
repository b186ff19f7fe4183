"""Random bodies for `compiling.kernel_program`: scalars, vectors and control flow, with no undefined behaviour."""

import itertools
import random

_INTEGERS = ("i8", "i16", "i32", "i64")
_FLOATS = ("f32", "f64")
_INTEGER_OPS = ("addi", "subi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui")
_DIVISIONS = ("divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi")
_FLOAT_OPS = ("addf", "subf", "mulf", "minimumf", "maximumf", "minnumf", "maxnumf")
_FLOAT_FUNCTIONS = ("arith.negf", "math.absf", "math.floor", "math.ceil", "math.roundeven")
_INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_PREDICATES = ("oeq", "ogt", "oge", "olt", "ole", "one", "ueq", "ugt", "ult", "une")


def generate_body(seed):
    """Each workgroup computes one row of %fo and %io, either as a vector or one element at a time."""
    rng = random.Random(seed)
    lines = ["%row = hal.interface.workgroup.id[0] : index"]
    if seed % 2:
        lines += _Writer(rng, "vector<8x{}>").row("vector", "%c0", lambda element: f", vector<8x{element}>")
    else:
        lines += [
            "scf.for %column = %c0 to %c8 step %c1 {",
            *_Writer(rng, "{}").row("memref", "%column", lambda _: ""),
            "}",
        ]
    return "\n".join(lines)


class _Writer:
    def __init__(self, rng, container):
        self.rng, self.spell, self.is_vector = rng, container.format, container != "{}"
        self.lines, self.numbers = [], itertools.count()
        self.scope = {"f32": [], "i32": []}

    def row(self, dialect, column, suffix):
        for element, row in itertools.product(self.scope, ("%row", "%c3")):
            load = f"{dialect}.load %{element[0]}[{row}, {column}] : memref<8x8x{element}>{suffix(element)}"
            self.scope[element].append(self.emit(load))
        for element in self.scope:
            value = self.value(element, 5)
            self.lines.append(
                f"{dialect}.store {value}, %{element[0]}o[%row, {column}] : memref<8x8x{element}>{suffix(element)}"
            )
        return self.lines

    def name(self):
        return f"%v{next(self.numbers)}"

    def emit(self, text):
        name = self.name()
        self.lines.append(f"{name} = {text}")
        return name

    def op(self, name, element, *operands):
        return self.emit(f"{name} {', '.join(operands)} : {self.spell(element)}")

    def constant(self, number, element):
        literal = f"{number:.4f}" if element in _FLOATS else number
        return self.emit(f"arith.constant {f'dense<{literal}>' if self.is_vector else literal} : {self.spell(element)}")

    def value(self, element, depth):
        if depth <= 0:
            source = "f32" if element in _FLOATS else "i32"
            return self.cast(self.rng.choice(self.scope[source]), source, element)
        arithmetic = self.float_op if element in _FLOATS else self.integer_op
        makers = [arithmetic] * 5 + [self.converted] * 2 + [self.select, self.branch, self.loop, self.shuffle_or_switch]
        return self.rng.choice(makers)(element, depth - 1)

    def integer_op(self, element, depth):
        left, right = self.value(element, depth), self.value(element, depth - 1)
        name = self.rng.choice((*_INTEGER_OPS, *_DIVISIONS, "shli", "shrsi", "shrui"))
        if name not in _INTEGER_OPS:
            right = self.op("arith.andi", element, right, self.constant(7, element))
            right = self.op("arith.ori", element, right, self.constant(2, element))
        return self.op(f"arith.{name}", element, left, right)

    def float_op(self, element, depth):
        name = self.rng.choice((*_FLOAT_OPS, *_FLOAT_FUNCTIONS))
        if name in _FLOAT_FUNCTIONS:
            return self.op(name, element, self.value(element, depth))
        return self.clamp(
            self.op(f"arith.{name}", element, self.value(element, depth), self.value(element, depth - 1)), element, 1e4
        )

    def clamp(self, value, element, limit):
        value = self.op("arith.minimumf", element, value, self.constant(limit, element))
        return self.op("arith.maximumf", element, value, self.constant(-limit, element))

    def converted(self, element, depth):
        source = self.rng.choice((*_INTEGERS, *_FLOATS))
        return self.cast(self.value(source, depth), source, element)

    def cast(self, value, source, target):
        if source == target:
            return value
        widens = int(target[1:]) > int(source[1:])
        if source in _FLOATS and target in _FLOATS:
            name = "extf" if widens else "truncf"
        elif source in _FLOATS:
            name, value = "fptosi", self.clamp(value, source, 127)
        elif target in _FLOATS:
            name = self.rng.choice(("sitofp", "uitofp"))
        else:
            name = self.rng.choice(("extsi", "extui")) if widens else "trunci"
        return self.emit(f"arith.{name} {value} : {self.spell(source)} to {self.spell(target)}")

    def condition(self, depth):
        element = self.rng.choice(("i32", "f32"))
        name, predicates = ("cmpi", _INTEGER_PREDICATES) if element == "i32" else ("cmpf", _FLOAT_PREDICATES)
        sides = self.value(element, depth - 1), self.value(element, 1)
        return self.op(f"arith.{name} {self.rng.choice(predicates)},", element, *sides)

    def one_of(self, value, element):
        lane = f"vector.extract {value}[{self.rng.randrange(8)}] : {element} from {self.spell(element)}"
        return self.emit(lane) if self.is_vector else value

    def select(self, element, depth):
        operands = self.condition(depth), self.value(element, depth), self.value(element, depth - 1)
        types = f"{self.spell('i1')}, {self.spell(element)}" if self.is_vector else element
        return self.emit(f"arith.select {', '.join(operands)} : {types}")

    def arm(self, element, depth, opening):
        self.lines.append(opening)
        self.lines.append(f"scf.yield {self.value(element, depth)} : {self.spell(element)} }}")

    def branch(self, element, depth):
        name = self.emit(f"scf.if {self.one_of(self.condition(depth), 'i1')} -> ({self.spell(element)})")
        self.arm(element, depth, "{")
        self.arm(element, depth - 1, "else {")
        return name

    def small_index(self, depth):
        index = self.emit(f"arith.index_castui {self.one_of(self.value('i32', depth - 1), 'i32')} : i32 to index")
        return self.emit(f"arith.remui {index}, %c4 : index")

    def loop(self, element, depth):
        start, count, type_ = self.value(element, depth - 1), self.small_index(depth), self.spell(element)
        index, carried = self.name(), self.name()
        if self.rng.random() < 0.5:
            name = self.emit(
                f"scf.for {index} = %c0 to {count} step %c1 iter_args({carried} = {start}) -> ({type_}) {{"
            )
            self.lines.append(f"scf.yield {self.step(carried, element, depth)} : {type_} }}")
            return name
        name, types = self.name(), f"index, {type_}"
        self.lines.append(f"{name}:2 = scf.while ({index} = {count}, {carried} = {start}) : ({types}) -> ({types}) {{")
        self.lines.append(
            f"scf.condition({self.emit(f'arith.cmpi sgt, {index}, %c0 : index')}) {index}, {carried} : {types}"
        )
        self.lines.append(f"}} do {{ ^bb0({index}: index, {carried}: {type_}):")
        following = self.emit(f"arith.subi {index}, %c1 : index"), self.step(carried, element, depth)
        self.lines.append(f"scf.yield {', '.join(following)} : {types} }}")
        return f"{name}#1"

    def step(self, carried, element, depth):
        return self.op(
            "arith.subf" if element in _FLOATS else "arith.addi", element, carried, self.value(element, depth)
        )

    def shuffle_or_switch(self, element, depth):
        type_ = self.spell(element)
        if self.is_vector:
            sides = self.value(element, depth), self.value(element, depth - 1)
            return self.emit(f"vector.shuffle {', '.join(sides)} {self.rng.sample(range(16), 8)} : {type_}, {type_}")
        name = self.emit(f"scf.index_switch {self.small_index(depth)} -> {type_}")
        for opening in ("case 0 {", "case 2 {", "default {"):
            self.arm(element, depth - 1, opening)
        return name
