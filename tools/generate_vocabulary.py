"""Writes parser/halflow_parser/ops/vocabulary.json from the installed iree-base-compiler. It takes ten minutes.

Every string in IREE's library is a candidate name, and IREE's own parser says which of them are ops, attributes,
types and fields. The wheel's Python bindings add the parts of the ops that they cover.
"""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from iree.compiler import dialects, ir, version
from iree.compiler.tools.binaries import find_tool, invoke_immediate

TABLE = Path(__file__).resolve().parent.parent / "parser/halflow_parser/ops/vocabulary.json"
BINDINGS = Path(next(iter(dialects.__path__)))
NONSENSE = "zzqq"

TRAITS = {
    "terminator": ir.IsTerminatorTrait,
    "isolated": ir.IsIsolatedFromAboveTrait,
    "no-terminator": ir.NoTerminatorTrait,
}
TYPE_RULES = {
    "IndexType": "index",
    "VectorType": "vector",
    "MemRefType": "memref",
    "RankedTensorType": "tensor",
    "ComplexType": "complex",
}
FIELD_KINDS = {
    r"u?int(\d+_t)?|unsigned( int)?": "integer",
    r"bool": "boolean",
    r"StringRef|string": "string",
    r"(Array|Bool|Dictionary|Float|Integer|String|Type|DenseI\d+Array|\w*SymbolRef)Attr|Attribute|Type": "value",
}
SAMPLES = ("1", '"a"', "true", "[1]", "[]", "{}", "@a", "i32")
BUILTIN_TYPE = re.compile(r"([su]?i|[bt]?f|mxi)\d+|complex|index|memref|none|tensor|tuple|vector")
CASES = re.compile(r"to be one of: (.*)|expected one of \[(.*?)\]")
PARAMETER = re.compile(r"failed to parse (\w+) parameter '\w+' which is to be a `(?:::)?(?:std::optional<)?(.*?)>?`")


class Iree:
    def __init__(self) -> None:
        self.context = ir.Context()
        self.context.load_all_available_dialects()
        library = (BINDINGS.parent / "_mlir_libs/libIREECompiler.so").read_bytes()
        self.strings = {text.decode() for text in re.findall(rb"\0([A-Za-z_][\w.]{0,120})(?=\0)", library)}
        # A short name may be kept only as the end of a longer string, or only in a comparison's machine code.
        ends = {re.split(r"[._]", text)[-1] for text in self.strings if "." in text}
        self.words = {text for text in self.strings | ends if re.fullmatch(r"[a-z][a-z0-9_]{0,30}", text)}
        self.field_names = self.words | {name.decode() for name in re.findall(rb" parameter '(\w+)' which", library)}

    def errors(self, text: str) -> list[str]:
        try:
            (ir.Type if text[0] == "!" else ir.Attribute).parse(text, self.context)
        except ir.MLIRError as error:
            return [diagnostic.message for diagnostic in error.error_diagnostics] or ["refused"]
        return []

    def named(self, dialect: str) -> list[str]:
        return sorted(text for text in self.strings if text.startswith(f"{dialect}."))

    def told_from_nonsense(self, prefix: str, names: Iterable[str]) -> set[str]:
        refusal = self.errors(prefix + NONSENSE)
        if "parsing hook" in refusal[0]:
            return set()
        return {name for name in names if self.errors(prefix + name) != [it.replace(NONSENSE, name) for it in refusal]}

    def mnemonics(self, sigil: str, dialect: str) -> list[str]:
        """The attributes or types of a dialect."""
        prefix, own = f"{sigil}{dialect}.", {name.partition(".")[2] for name in self.named(dialect)}
        found = self.told_from_nonsense(prefix, self.words | own)
        found |= self.told_from_nonsense(prefix, {name.replace("_", ".") for name in own})
        # Some parsers look only at how a name starts, and llvm's first tries the builtin types.
        starts = tuple(name for name in found if name and self.told_from_nonsense(prefix, [name + NONSENSE]))
        return sorted(
            name
            for name in found
            if name[:1].isalpha()
            and not any(name.startswith(start) and name != start for start in starts)
            and not (prefix == "!llvm." and BUILTIN_TYPE.fullmatch(name))
        )

    def traits(self, op: str) -> str:
        with self.context, ir.Location.unknown():
            made = ir.Operation.create(op)
            return " ".join(name for name, trait in TRAITS.items() if made.has_trait(trait))


class Bodies:
    """What stands in the `<...>` of the attributes and types that are an enum or a list of fields."""

    def __init__(self, iree: Iree, names: Iterable[str]) -> None:
        self.iree = iree
        self.enums: dict[str, dict[str, str]] = {}
        self.known_keys: dict[str, list[str]] = {}
        # IREE's messages call an attribute by its C++ name.
        self.by_class = {
            found[1]: name
            for name in names
            for probe in (NONSENSE, *(f"{key} = *" for key in self.keys(name)))
            for message in iree.errors(f"{name}<{probe}>")[-1:]
            if (found := PARAMETER.match(message))
        }

    def keys(self, name: str) -> list[str]:
        def is_key(key: str) -> bool:
            return "unknown struct parameter" not in "".join(self.iree.errors(f"{name}<{key} = *>"))

        if name not in self.known_keys:
            self.known_keys[name] = [] if is_key(NONSENSE) else sorted(filter(is_key, self.iree.field_names))
        return self.known_keys[name]

    def of(self, name: str) -> dict[str, Any]:
        if keys := self.keys(name):
            kinds = {key: self.kind(name, key) for key in keys}
            return {"pattern": "`<` fields `>`", "fields": kinds, "required": " ".join(self.required(name))}
        if enum := self.enum(name, f"{name}<{{}}>"):
            return {"pattern": f"`<` {enum}{' `>`' * ('flags(' in enum)}"}  # more may follow a single case
        return {"pattern": self.enum(name, f"{name.replace('.', '<', 1)} {{}}>")}

    def cases(self, template: str, word: str = NONSENSE) -> list[str]:
        """What IREE says that it wants in place of the word."""
        listed = CASES.search("".join(self.iree.errors(template.format(word))[:1]))
        return [case.rpartition('"')[2] for case in (listed[1] or listed[2]).split(", ") if case] if listed else []

    def enum(self, name: str, template: str) -> str:
        if not (cases := self.cases(template)):
            return ""
        dialect, _, mnemonic = name[1:].partition(".")
        typed = PARAMETER.match("".join(self.iree.errors(template.format(NONSENSE))[1:2]))
        title = typed[2].rpartition("::")[2] if typed else mnemonic
        self.enums.setdefault(dialect, {})[title] = " ".join(cases)
        joins = [mark for mark in "|," if self.cases(template, f"{cases[-1]}{mark}{NONSENSE}") == cases]
        return f"{'flags' if '|' in joins else 'comma-flags' if joins else 'enum'}({dialect}.{title})"

    def kind(self, name: str, key: str) -> str:
        if enum := self.enum(name, f"{name}<{key} = {{}}>"):
            return enum
        typed = PARAMETER.match("".join(self.iree.errors(f"{name}<{key} = *>")[-1:]))
        if typed is None:
            return (
                "integer"
                if [value for value in SAMPLES if self.takes(name, key, value)] in (["1"], ["1", "true"])
                else "anything"
            )
        if "<" in typed[2]:
            return "anything"
        cpp_type = typed[2].rpartition("::")[2]
        for title, other in self.by_class.items():
            if title.rpartition("_")[2] == cpp_type and other.partition(".")[0] == name.partition(".")[0]:
                return f"stripped({other[1:]})"
        return next((kind for pattern, kind in FIELD_KINDS.items() if re.fullmatch(pattern, cpp_type)), "anything")

    def takes(self, name: str, key: str, value: str) -> bool:
        errors = self.iree.errors(f"{name}<{key} = {value}>")
        return not re.search(r"failed to parse|invalid kind|expected (?!',')", " ".join(errors))

    def samples(self, name: str) -> dict[str, str]:
        """Each field with a value that IREE takes, as far as we find one."""
        found = {}
        for key in self.keys(name):
            inner = re.fullmatch(r"stripped\((.*)\)", self.kind(name, key))
            nested = (
                [f"<{', '.join(self.samples(f'#{inner[1]}').values())}>"]
                if inner and inner[1] != name[1:] and "llvm" not in name
                else []
            )
            values = (*self.cases(f"{name}<{key} = {{}}>")[:1], *nested, *SAMPLES)
            if value := next((value for value in values if self.takes(name, key, value)), None):
                found[key] = f"{key} = {value}"
        return found

    def required(self, name: str) -> Iterator[str]:
        samples = self.samples(name)
        for key in self.keys(name):
            others = [sample for other, sample in samples.items() if other != key]
            answer = "".join(self.iree.errors(f"{name}<{', '.join(others)}>")[:1])
            if answer.endswith(f"required parameter: {key}") or answer == "expected ','":
                yield key


def bound_enums(dialect: str) -> dict[str, str]:
    file = BINDINGS / f"_{dialect}_enum_gen.py"
    classes = re.split(r"^class (\w+)\(Int\w+\):", file.read_text() if file.exists() else "", flags=re.M)
    return {
        name: " ".join(re.findall(r'return "([^"|,]+)"\n', text))
        for name, text in zip(classes[1::2], classes[2::2], strict=True)
    }


def bound_ops() -> Iterator[tuple[str, ast.ClassDef]]:
    for file in sorted(BINDINGS.glob("_*_ops_gen.py")):
        for node in ast.parse(file.read_text()).body:
            if isinstance(node, ast.ClassDef) and not node.name.endswith("Adaptor"):
                names = (
                    it.value for it in node.body if isinstance(it, ast.Assign) and "OPERATION_NAME" in ast.unparse(it)
                )
                yield from ((ast.literal_eval(name), node) for name in names)


def parts_of(op: ast.ClassDef, enums: Iterable[str]) -> dict[str, Any]:
    """The signature, regions and attributes of an op, from the accessors of its class."""
    methods = [node for node in op.body if isinstance(node, ast.FunctionDef)]
    builder = "".join(ast.unparse(method) for method in methods if method.name == "__init__")
    builders = dict(re.findall(r"attributes\['(\w+)'\] = .*AttrBuilder\.get\('([\w.]+)'", builder))
    defaulted = set(re.findall(r"if \w+ is not None:\s+attributes\['(\w+)'\]", builder))
    parts: dict[str, list[str]] = {"operands": [], "results": [], "regions": [], "attributes": [], "required": []}
    cases: dict[str, str] = {}
    for method in methods:
        if method.returns is None:
            continue
        returned, name = ast.unparse(method.returns), method.name.removesuffix("_")
        arity = "*" if re.search(r"List|Sequence", returned) else "?" if "Optional" in returned else ""
        if attribute := re.search(r"attributes\['(\w+)'\]|'(\w+)' in self.operation.attributes", ast.unparse(method)):
            name = next(filter(None, attribute.groups()))
        if re.search(r"Value|OpOperand|OpResult", returned):
            rule = next((f": {rule}" for kind, rule in TYPE_RULES.items() if f".{kind}]" in returned), "")
            parts["results" if "OpResult" in returned else "operands"].append(
                method.name.removesuffix("_") + arity + rule
            )
        elif "Region" in returned:
            parts["regions"].append(name + arity)
        else:
            parts["attributes"].append(name)
            if name in builders and name not in defaulted:
                parts["required"].append(name)
            title = builders.get(name, "").removesuffix("Attr")
            if matches := [enum for enum in enums if re.search(rf"(^|[._]){enum}$", title)]:
                cases[name] = max(matches, key=len)
    signature = f"{', '.join(parts.pop('operands'))} -> {', '.join(parts.pop('results'))}"
    return {"types": signature.strip(), **{key: " ".join(names) for key, names in parts.items()}, "enums": cases}


def without_blanks(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if value}


def as_json(value: Any, depth: int = 0) -> str:
    """One line for each op, attribute, type or enum, so that a new release gives a readable difference."""
    if depth == 4 or not isinstance(value, dict) or not value:
        return json.dumps(value, separators=(",", ":"))
    return "{\n" + ",\n".join(f"{json.dumps(key)}:{as_json(item, depth + 1)}" for key, item in value.items()) + "\n}"


def main() -> None:
    iree = Iree()
    names = invoke_immediate([find_tool("iree-opt"), "--show-dialects"]).decode().split()[-1].split(",")
    mnemonics = {(sigil, dialect): iree.mnemonics(sigil, dialect) for dialect in names for sigil in "#!"}
    bodies = Bodies(
        iree, [f"{sigil}{dialect}.{name}" for (sigil, dialect), found in mnemonics.items() for name in found]
    )
    classes = dict(bound_ops())
    table = {}
    for dialect in names:
        attributes, types = (
            {name: without_blanks(bodies.of(f"{sigil}{dialect}.{name}")) for name in mnemonics[sigil, dialect]}
            for sigil in "#!"
        )
        enums = dict(sorted((bound_enums(dialect) | bodies.enums.get(dialect, {})).items()))
        ops = {
            op.partition(".")[2]: without_blanks(
                {**(parts_of(classes[op], enums) if op in classes else {}), "traits": iree.traits(op)}
            )
            for op in filter(iree.context.is_registered_operation, iree.named(dialect))
        }
        table[dialect] = without_blanks({"ops": ops, "attributes": attributes, "types": types, "enums": enums})
    TABLE.write_text(as_json({"release": version.VERSION, "dialects": table}) + "\n")


if __name__ == "__main__":
    main()
