"""Objects: finding them, and what IREE's linker would refuse."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from halflow_compiler.abi import library
from halflow_compiler.abi.binary import DamagedObjectError, read_binary
from halflow_compiler.abi.dwarf import read_prototypes, source_position
from halflow_compiler.analysis.file import Analysis
from halflow_compiler.diagnostics import FilePosition
from halflow_compiler.settings import Settings
from support.abi import ARM, INTERFACE, KINDS, X86, calling, compile_c, fixed, listing, reports, verdicts

GOOD = "void f(float x) {}"
MALLOC = "void *malloc(size_t); void *scratch(void) { return malloc(8); }"
TABLE = "static const float t[] = {1, 5, 3}; float f(float x) { return t[(int)x]; }"
PIC = "-O1 -g -fPIC -ffreestanding"

LINKS = {
    "plain": (GOOD, PIC, None),
    "tables and globals": (f"float total; {TABLE.replace('return', 'return total +=')}", PIC, None),
    "weak reference": (
        f'__attribute__((weak, visibility("hidden"))) void hook(void); {GOOD} void g(void) {{ hook(); }}',
        PIC,
        None,
    ),
    "not PIC, and no need": (GOOD, "-O1 -g -fno-pic", None),
    "other name": ("void g(float x) {}", PIC, "abi/symbol-missing"),
    "static": (f"__attribute__((used)) static {GOOD}", PIC, "abi/symbol-missing"),
    "mangled": (f'void f(float) __asm__("_Z1ff"); {GOOD}', PIC, "abi/symbol-missing"),
    "libc, uncalled": (f"{GOOD} {MALLOC}", PIC, "abi/object-needs-library"),
    "libc, in a section that is dropped": (f"{GOOD} {MALLOC}", f"{PIC} -fvisibility=hidden -ffunction-sections", None),
    "gcc's LTO": (GOOD, f"{PIC} -flto", "abi/symbol-missing"),
    "libm": ("float expf(float); void f(float x) { volatile float y = expf(x); }", PIC, "abi/object-needs-library"),
    "stack protector": (GOOD, "-g -fPIC -fstack-protector-all", "abi/object-needs-library"),
    "thread-local": ("static __thread volatile float t; void f(float x) { t = x; }", PIC, "abi/object-thread-local"),
    "not PIC": (TABLE, "-O1 -g -fno-pic", "abi/object-not-pic"),
    "PIE with a global": ("float total; void f(float x) { total = x; }", "-O1 -g -fPIE", "abi/object-not-pic"),
}


@pytest.mark.parametrize(("source", "flags", "code"), LINKS.values(), ids=LINKS)
def test_what_the_linker_refuses(source, flags, code, tmp_path):
    compile_c(source, tmp_path / "kernel.o", flags)
    assert verdicts(calling("%x"), tmp_path) == ([f"error {code}"] if code else [])


@pytest.mark.iree
@pytest.mark.parametrize(("source", "flags", "code"), LINKS.values(), ids=LINKS)
def test_iree_refuses_the_same(source, flags, code, tmp_path):
    compile_c(source, tmp_path / "kernel.o", flags)
    command = [Path(sys.executable).with_name("iree-compile"), "-", "-o", "out.vmfb"]
    done = subprocess.run(command, input=calling("%x"), cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ("failed to link" in done.stderr, done.returncode != 0) == (code is not None,) * 2, done.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_executable(kind, tmp_path):
    text = calling("%x", kind=kind)
    (found,) = reports(text, tmp_path)
    assert (found.code, found.location.text) == ("abi/object-missing", "kernel.o")
    compile_c(f"{GOOD} {MALLOC}", tmp_path / "kernel.o")
    assert verdicts(text, tmp_path) == ["error abi/object-needs-library"]
    assert verdicts(calling("%x", kind=kind, target=ARM), tmp_path) == ["error abi/object-architecture"]


def test_objects_satisfy_each_other(tmp_path):
    compile_c(f"{GOOD} {MALLOC}", tmp_path / "kernel.o")
    compile_c("void *malloc(size_t n) { return 0; }", tmp_path / "heap.o")
    assert verdicts(calling("%x", objects=listing("kernel.o", "heap.o")), tmp_path) == []


def test_only_the_needed_members_of_an_archive_count(tmp_path):
    def verdicts_with(kernel):
        members = [compile_c(kernel, tmp_path / "a.o"), compile_c(MALLOC, tmp_path / "a_member_with_a_long_name.o")]
        subprocess.run(["ar", "rc", tmp_path / "lib.a", *members], check=True)
        return [found.message for found in reports(calling("%x", objects=listing("lib.a")), tmp_path)]

    assert verdicts_with(GOOD) == []
    (message,) = verdicts_with("void *scratch(void); void f(float x) { scratch(); }")
    assert message.startswith("lib.a(a_member_with_a_long_name.o) needs `malloc`")


def test_other_formats_may_have_libraries(tmp_path):
    compile_c(MALLOC, tmp_path / "kernel.o")
    system = X86.replace("embedded-elf", "system-elf").replace("none-elf", "unknown-linux-gnu")
    assert verdicts(calling("%x", target=system), tmp_path) == []


def test_bitcode_that_cannot_be_read_may_define_anything(tmp_path):
    (tmp_path / "kernel.bc").write_bytes(b"BC\xc0\xde")
    assert verdicts(calling("%x", objects=listing("kernel.bc")), tmp_path) == ["warning abi/unchecked"]


def test_without_objects_only_irees_own_functions_resolve(tmp_path):
    text = calling("%x", objects="[]")
    assert verdicts(text, tmp_path) == ["error abi/symbol-missing"]
    assert verdicts(text.replace("@f", "@expf"), tmp_path) == []


def test_iree_skips_a_shared_library(tmp_path):
    subprocess.run(["cc", "-shared", compile_c(GOOD, tmp_path / "a.o"), "-o", tmp_path / "kernel.so"], check=True)
    assert verdicts(calling("%x", objects=listing("kernel.so")), tmp_path) == ["warning abi/object-skipped"]


@pytest.mark.parametrize(
    ("text", "source"),
    [
        (calling("%x").replace("@f", "@blend_tiles"), "void blend_tile(float x) {}"),
        (calling("%x", INTERFACE).replace("@f", "@blend_tiles"), "void _mlir_ciface_blend_tile(float x) {}"),
        (calling("%x"), "void _mlir_ciface_f(float x) {}"),
        (calling("%x", objects=listing("build/kernal.o")), GOOD),
    ],
)
def test_the_fix_takes_the_nearest_name(text, source, tmp_path):
    compile_c(source, tmp_path / "kernel.o")
    (found,) = reports(text, tmp_path)
    assert verdicts(fixed(text, found), tmp_path) == []


KEYS = {
    "part of the configuration": (X86.replace('cpu = "generic", ', ""), None),
    "no configuration": ('#hal.executable.target<"llvm-cpu", "embedded-elf-x86_64">', None),
    "other value": (X86.replace("generic", "znver3"), '`cpu = "znver3"` where the target has `"generic"`'),
    "extra entry": (X86.replace("{", '{cpu_features = "+avx", '), "where the target has none"),
    "other format": (ARM, 'has the format "embedded-elf-arm_64"'),
}


@pytest.mark.parametrize(("key", "difference"), KEYS.values(), ids=KEYS)
def test_keys_against_the_target(key, difference, tmp_path):
    compile_c(GOOD, tmp_path / "kernel.o")
    found = reports(calling("%x", kind="stream", key=key), tmp_path)
    assert [(each.code, difference in each.message) for each in found] == [("abi/object-key", True)] * bool(difference)


@pytest.mark.parametrize("options", [{"objects": "#undefined"}, {"objects": "[#undefined]"}, {"key": "#undefined"}])
def test_objects_that_cannot_be_read_may_define_anything(options, tmp_path):
    assert not [each for each in verdicts(calling("%x", kind="stream", **options), tmp_path) if " abi/" in each]


def test_each_op_takes_one_form_of_list(tmp_path):
    compile_c(GOOD, tmp_path / "kernel.o")
    plain = listing("kernel.o")
    keyed = f"#hal.executable.objects<{{#cpu = {plain}}}>"
    on_declaration = calling("%x", f"attributes {{hal.import.static, hal.executable.objects = {plain}}}", objects="[]")
    assert verdicts(on_declaration, tmp_path) == []
    for text in (on_declaration.replace(plain, keyed), calling("%x", kind="stream").replace(keyed, plain)):
        (found,) = reports(text, tmp_path)
        assert (found.code, found.related[0].location.text) == ("abi/symbol-missing", "kernel.o")


def test_an_object_for_an_unused_target_need_not_exist(tmp_path):
    compile_c(GOOD, tmp_path / "kernel.o")
    assert verdicts(calling("%x", kind="stream", key=f"{ARM} = {listing('other.o')}, #cpu"), tmp_path) == []


def test_embedded_data_is_read_in_place_of_the_file(tmp_path):
    content = compile_c("void f(int x) {}", tmp_path / "elsewhere.o").read_bytes()
    for literal in (f'"0x{content.hex()}"', str(list(content))):
        objects = f'[#hal.executable.object<{{path = "a.o", data = dense<{literal}> : vector<{len(content)}xi8>}}>]'
        assert verdicts(calling("%x", objects=objects), tmp_path) == ["error abi/prototype"]


def test_objects_are_found_above_the_file_and_on_the_search_path(tmp_path):
    (tmp_path / "a" / "b").mkdir(parents=True)
    (tmp_path / "build").mkdir()
    compile_c(GOOD, tmp_path / "build" / "kernel.o")
    assert verdicts(calling("%x", objects=listing("build/kernel.o")), tmp_path / "a" / "b") == []
    assert verdicts(calling("%x"), tmp_path / "a", Settings(object_search_paths=(tmp_path / "build",))) == []


@pytest.mark.parametrize("target", [X86, ARM])
def test_a_missing_object_is_checked_from_its_source(target, tmp_path):
    (tmp_path / "functions.c").write_text(GOOD)
    objects = listing("samples/cpu/functions_x86_64.o" if target == X86 else "samples/cpu/functions_arm_64.o")
    assert verdicts(calling("%x", objects=objects, target=target), tmp_path) == ["hint abi/object-not-built"]
    assert "error abi/prototype" in verdicts(calling("%i", objects=objects, target=target), tmp_path)


def test_a_source_that_does_not_compile_is_a_warning(tmp_path):
    (tmp_path / "kernel.c").write_text('\n#include "elsewhere.h"\n')
    (found,) = reports(calling("%x"), tmp_path)
    assert (found.severity, found.related[0].location) == ("warning", FilePosition(tmp_path / "kernel.c", 2, 10))


def test_a_shader_that_is_not_built_is_a_warning(tmp_path):
    (tmp_path / "kernels.cu").touch()
    text = calling("%x", objects=listing("build/kernels_sm_52.ptx"))
    assert verdicts(text, tmp_path) == ["warning abi/object-missing"]


def test_a_newer_source_wins_over_its_object(tmp_path):
    os.utime(compile_c("void old(void) {}", tmp_path / "kernel.o"), (1, 1))
    (tmp_path / "kernel.c").write_text(GOOD)
    assert verdicts(calling("%x"), tmp_path) == ["warning abi/object-not-built"]


def test_files_are_checked_again_when_they_change(tmp_path):
    analysis = Analysis(calling("%x"), tmp_path / "program.mlir", Settings())

    def errors():
        analysis.refresh_files()
        return [found.code for found in analysis.diagnostics() if found.severity == "error"]

    assert errors() == ["abi/object-missing"]
    (tmp_path / "types.h").write_text("typedef int real;")
    (tmp_path / "kernel.c").write_text('#include "types.h"\nvoid f(real x) {}')
    assert errors() == ["abi/prototype"]
    (tmp_path / "types.h").write_text("typedef float real;")
    assert errors() == []


def test_an_edit_does_not_read_the_object_again(tmp_path, monkeypatch):
    compile_c(GOOD, tmp_path / "kernel.o")
    assert verdicts(calling("%x"), tmp_path) == []
    monkeypatch.delattr(library, "read_binary")
    monkeypatch.delattr(library, "read_prototypes")
    assert verdicts(calling("%i"), tmp_path) == ["error abi/prototype"]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda _: b"int main;", lambda good: good[:200], lambda _: b"!<arch>\nxx"]
)
def test_a_damaged_object_is_one_report(damage, tmp_path):
    path = compile_c(GOOD, tmp_path / "kernel.o")
    path.write_bytes(damage(path.read_bytes()))
    assert verdicts(calling("%x"), tmp_path) == ["error abi/object-damaged"]


def test_no_mutation_of_an_object_raises(tmp_path):
    content, chance, read = compile_c(TABLE, tmp_path / "kernel.o").read_bytes(), random.Random(1), 0
    for _ in range(150):
        mutant = bytearray(content)
        for _ in range(4):
            mutant[chance.randrange(len(mutant))] = chance.randrange(256)
        try:
            files = read_binary(bytes(mutant)).files
        except DamagedObjectError:
            continue
        read += sum(len(read_prototypes(file)) for file in files)
        assert all(source_position(file, "f", 2) is None or file.has_debug_info for file in files)
    assert read > 5


@pytest.mark.parametrize("flags", ["-O0", "-O0 -ffunction-sections", "-O0 -gdwarf-4"])
def test_an_address_has_its_line(flags, tmp_path):
    source = tmp_path / "two.c"
    source.write_text("void g(int *p) {\n  *p = 1;\n}\nvoid f(int *p) {\n  *p = 2;\n}\n")
    (file,) = read_binary(compile_c(f'#include "{source}"', tmp_path / "two.o", f"-g {flags}").read_bytes()).files
    for name, lines in (("g", {1, 2, 3}), ("f", {4, 5, 6})):
        positions = [source_position(file, name, offset) for offset in range(file.symbols[name].size)]
        assert {(position.path, position.line) for position in positions} == {(source, line) for line in lines}


def test_a_static_function_of_a_shared_library_has_its_line(tmp_path):
    source, shared = tmp_path / "plugin.c", tmp_path / "plugin.so"
    source.write_text("\nstatic void kernel(void) {}\nvoid *query(void) { return kernel; }\n")
    subprocess.run(["cc", "-g", "-fPIC", "-shared", source, "-o", shared], check=True)
    binary = read_binary(shared.read_bytes())
    assert (binary.definer("kernel"), binary.definer("query")) == (None, binary.files[0])
    assert source_position(binary.files[0], "kernel", 0).line == 2


def test_code_from_standard_input_has_lines_but_no_place_to_open(tmp_path):
    (file,) = read_binary(compile_c(GOOD, tmp_path / "kernel.o").read_bytes()).files
    position = source_position(file, "f", 0)
    assert (position.path, position.line, read_prototypes(file)["f"].position) == (Path("<stdin>"), 3, None)
