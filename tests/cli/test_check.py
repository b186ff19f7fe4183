import codecs
import importlib.metadata
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import halflow
from halflow.cli import main
from halflow_compiler.settings import Settings
from halflow_compiler.settings_file import load_settings
from halflow_parser import limits

EXAMPLES = Path(__file__).parents[2] / "examples"
MISTAKES = (EXAMPLES / "mistakes.mlir").read_text()
IREE = f"IREE {importlib.metadata.version('iree-base-compiler')}"
FIVE = [
    "ordinal/duplicate-export",
    "layout/write-to-read-only",
    "layout/constant-count",
    "abi/push-constant-type",
    "dispatch/unknown-export",
]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_five_independent_mistakes_give_five_reports(capsys):
    assert main(["check", "--format=json", str(write("m.mlir", MISTAKES))]) == 1
    reports = json.loads(capsys.readouterr().out)
    assert [report["code"] for report in reports] == FIVE
    assert reports[0].keys() >= {
        "file",
        "line",
        "column",
        "end_line",
        "end_column",
        "severity",
        "code",
        "message",
        "related",
    }
    last = reports[-1]
    assert MISTAKES.splitlines()[last["line"] - 1][last["column"] - 1 : last["end_column"] - 1] == "@kernels::@shfit"


def test_text_has_the_place_the_excerpt_and_the_way_out(capsys):
    main(["check", str(write("m.mlir", "func.func @f(%value: i32) {\n\tmy.op %valeu // \x1b[2J\n\treturn\n}"))])
    output = capsys.readouterr()
    assert output.out.splitlines() == [
        "m.mlir:2:8: error[ssa/undefined-value]: %valeu is not defined here",
        "    2 | my.op %valeu // \ufffd[2J",
        "      |       ^^^^^^",
        "   help: did you mean %value?",
    ]
    assert output.err == f"1 error in 1 file (asked {IREE})\n"


def test_folders_and_sarif(capsys):
    for name in ("a/é b.mlir", "a/.hidden/m.mlir", "a/notes.txt"):
        write(name, MISTAKES)
    assert main(["check", "--format=sarif", "a"]) == 1
    (run,) = json.loads(capsys.readouterr().out)["runs"]
    assert [run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] for result in run["results"]] == FIVE
    assert run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a/%C3%A9%20b.mlir"


SAVED = {
    "crlf": MISTAKES.replace("\n", "\r\n").encode(),
    "cr": MISTAKES.replace("\n", "\r").encode(),
    "bom": codecs.BOM_UTF8 + MISTAKES.encode(),
    "utf-16": MISTAKES.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": MISTAKES.encode("utf-16-be"),
    "utf-16, big-endian": codecs.BOM_UTF16_BE + MISTAKES.encode("utf-16-be"),
    "tabs": MISTAKES.replace("  ", "\t").encode(),
    "latin-1": MISTAKES.replace("Five", "Fünf").encode("latin-1"),
    "emoji, form feed and line separator": MISTAKES.replace("Five", "🙂\f\u2028 5").encode(),
    "no final newline": MISTAKES.rstrip().encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(form):
    def summary(path):
        return [(report.code, report.line, report.message) for report in halflow.check(path)]

    assert summary(write("mon dossier/é.mlir", SAVED[form])) == summary(EXAMPLES / "mistakes.mlir")


def test_everything_on_one_line():
    code = " ".join(line.partition("//")[0] for line in MISTAKES.splitlines())
    assert [report.code for report in halflow.check(write("m.mlir", code))] == FIVE


@pytest.mark.parametrize("form", SAVED)
def test_fix_changes_only_the_mistake(form):
    path = write("real.mlir", SAVED[form])
    path.chmod(0o640)
    Path("link.mlir").symlink_to(path)
    main(["check", "--fix", "link.mlir"])
    changes = [(old, new) for old, new in zip(SAVED[form], path.read_bytes(), strict=True) if old != new]
    assert changes == [(ord("0"), ord("1"))]
    assert (path.stat().st_mode & 0o777, Path("link.mlir").is_symlink()) == (0o640, True)
    assert sorted(entry.name for entry in Path().iterdir()) == ["link.mlir", "real.mlir"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"ML\xefR\x0d", "iree-opt refuses it"),
        (b"\x7fELF\x02\x01\x01" + bytes(64), "binary"),
        (b"\xff\xfe\x00\xd8a\x00", "not valid utf-16-le"),
    ],
)
def test_an_unreadable_file_does_not_stop_the_others(capsys, content, cause):
    assert main(["check", str(write("bad.mlir", content)), "gone.mlir", str(write("m.mlir", MISTAKES))]) == 2
    output = capsys.readouterr()
    assert cause in output.err
    assert "gone.mlir: No such file" in output.err
    assert FIVE[0] in output.out


def test_a_file_past_the_limit_is_not_read():
    with Path("huge.mlir").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(halflow.InputError, match="larger than the limit"):
        halflow.check("huge.mlir")


def test_settings_of_format_version_1(tmp_path):
    shutil.copy(Path(__file__).with_name("halflow-v1.toml"), "halflow.toml")
    assert load_settings(write("deep/below/m.mlir", "")) == Settings(
        ignore=("legacy", "layout/unused-binding"),
        iree_verifier=True,
        object_search_paths=(tmp_path / "build",),
        object_sources=(("kernels_x86_64.o", tmp_path / "src/kernels.c"),),
        c_flags=(f"-I{tmp_path / 'include'}", "-DTILE=64"),
        timeout=2.5,
        threads=4,
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_as_people_save_them(encoding):
    write("halflow.toml", 'ignore = ["ordinal", "layout", "abi"]\r\nobject_search_paths = []'.encode(encoding))
    assert [report.code for report in halflow.check(write("m.mlir", MISTAKES))] == FIVE[-1:]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ignor = []", "did you mean `ignore`"),
        ('timeout = "long"', "Expected `float`, got `str` - at `timeout`"),
        ("ignore = [", "halflow.toml: "),
        ("version = 2", "needs a newer halflow"),
        ('c-flags = ["-fplugin=x.so"]', "not `-fplugin=x.so`"),
        ('c-compiler = "./cc"', "unknown setting `c-compiler`"),
    ],
)
def test_wrong_settings_name_the_cause(capsys, text, cause):
    write("halflow.toml", text)
    assert main(["check", str(write("m.mlir", ""))]) == 2
    assert cause in capsys.readouterr().err


def test_checking_loads_no_heavy_library():
    script = "import sys; from halflow.cli import main; main(sys.argv[1:]); print({'numpy', 'llvmlite', 'pygls', 'rich'} & set(sys.modules))"
    done = subprocess.run(
        [sys.executable, "-c", script, "check", EXAMPLES / "saxpy.mlir"], capture_output=True, text=True
    )
    assert done.stdout == "set()\n"


def test_a_damaged_grammar_cache_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    command = [sys.executable, "-m", "halflow", "check", EXAMPLES / "saxpy.mlir"]
    subprocess.run(command, check=True, capture_output=True)
    tables = list((tmp_path / "halflow" / "grammars").iterdir())
    for table in tables:
        table.write_bytes(table.read_bytes()[:500])
    done = subprocess.run(command, capture_output=True, text=True)
    assert (len(tables), done.returncode, done.stderr) == (2, 0, f"no problems in 1 file (asked {IREE})\n")


@pytest.mark.parametrize(
    ("arguments", "status"), [(["--version"], 0), ([], 2), (["check"], 2), (["check", "--fi", "x"], 2)]
)
def test_usage(arguments, status):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == status
