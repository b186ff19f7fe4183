"""Programs and shortcuts for the tests that run code through the server."""

import asyncio
from pathlib import Path

from lsprotocol import types

from support.lsp import PATIENCE

DOUBLE = """\
// Größe 🙂: each of three workgroups doubles four elements.
#target = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {target_triple = "x86_64-none-elf"}>
#layout = #hal.pipeline.layout<constants = 1, bindings = [
  #hal.pipeline.binding<storage_buffer, ReadOnly>,
  #hal.pipeline.binding<storage_buffer>
]>
hal.executable private @kernels {
  hal.executable.variant public @x86_64 target(#target) {
    hal.executable.export public @twice ordinal(0) layout(#layout) count(%device: !hal.device, %size: index) -> (index, index, index) {
      %one = arith.constant 1 : index
      %tiles = affine.apply affine_map<()[s0] -> (s0 ceildiv 4)>()[%size]
      hal.return %tiles, %one, %one : index, index, index
    }
    builtin.module {
      func.func @twice() {
        %c1 = arith.constant 1 : index
        %c4 = arith.constant 4 : index
        %factor = arith.constant 2.0 : f32
        %word = hal.interface.constant.load layout(#layout) ordinal(0) : i32
        %length = arith.index_castui %word : i32 to index
        %in = hal.interface.binding.subspan layout(#layout) binding(0) : memref<?xf32>{%length}
        %out = hal.interface.binding.subspan layout(#layout) binding(1) : memref<?xf32>{%length}
        %id = hal.interface.workgroup.id[0] : index
        %begin = arith.muli %id, %c4 : index
        %next = arith.addi %begin, %c4 : index
        %end = arith.minui %next, %length : index
        scf.for %i = %begin to %end step %c1 {
          %element = memref.load %in[%i] : memref<?xf32>
          %scaled = arith.mulf %element, %factor : f32
          memref.store %scaled, %out[%i] : memref<?xf32>
        }
        return
      }
    }
  }
}
// --function=main --input="10xf32=0 1 2 3 4 5 6 7 8 9"
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index loc("é🙂") %n = tensor.dim %x, %c0 : tensor<?xf32>
  %n_i32 = arith.index_cast %n : index to i32
  %doubled = flow.dispatch @kernels::@x86_64::@twice[%n](%n_i32, %x) : (i32, tensor<?xf32>{%n}) -> tensor<?xf32>{%n}
  %sum = arith.addf %doubled, %x : tensor<?xf32>
  %square = arith.mulf %sum, %sum : tensor<?xf32>
  return %square : tensor<?xf32>
}
"""
# On a GPU: each of two workgroups has four threads, which copy their numbers in reverse.
REVERSE = """\
#layout = #hal.pipeline.layout<bindings = [<storage_buffer, ReadOnly>, <storage_buffer>]>
// --function=main --input="8xi32=0 10 20 30 40 50 60 70"
func.func @main(%x: tensor<8xi32>) -> tensor<8xi32> {
  %y = flow.dispatch @kernels::@cuda::@reverse(%x) : (tensor<8xi32>) -> tensor<8xi32>
  return %y : tensor<8xi32>
}
hal.executable private @kernels {
  hal.executable.variant public @cuda target(<"cuda", "cuda-nvptx-fb">) {
    hal.executable.export public @reverse ordinal(0) layout(#layout)
        count(%device: !hal.device) -> (index, index, index) {
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      hal.return %c2, %c1, %c1 : index, index, index
    } <workgroup_size = [4 : index, 1 : index, 1 : index]>
    builtin.module {
      func.func @reverse() {
        %in = hal.interface.binding.subspan layout(#layout) binding(0) : memref<8xi32>
        %out = hal.interface.binding.subspan layout(#layout) binding(1) : memref<8xi32>
        %group = hal.interface.workgroup.id[0] : index
        %thread = gpu.thread_id x
        %from = affine.apply affine_map<(g, t) -> (g * 4 + t)>(%group, %thread)
        %to = affine.apply affine_map<(i) -> (7 - i)>(%from)
        %mine = memref.load %in[%from] : memref<8xi32>
        memref.store %mine, %out[%to] : memref<8xi32>
        return
      }
    }
  }
}
"""
SQUARES = "10xf32=0 9 36 81 144 225 324 441 576 729"

# @act does as its argument says, in C.
FINE, CRASH, SPIN, PRINT = "0", "1", "2", "3"
ACT = """\
#target = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {target_triple = "x86_64-none-elf"}>
#layout = #hal.pipeline.layout<constants = 1, bindings = [#hal.pipeline.binding<storage_buffer>]>
hal.executable private @kernels {
  hal.executable.variant public @x86_64 target(#target) objects([#hal.executable.object<{path = "act.o"}>]) {
    hal.executable.export public @act ordinal(0) layout(#layout) count(%device: !hal.device) -> (index, index, index) {
      %c1 = arith.constant 1 : index
      hal.return %c1, %c1, %c1 : index, index, index
    }
    builtin.module {
      func.func private @act_in_c(i32) -> i32 attributes {hal.import.static}
      func.func @act() {
        %c0 = arith.constant 0 : index
        %mode = hal.interface.constant.load layout(#layout) ordinal(0) : i32
        %out = hal.interface.binding.subspan layout(#layout) binding(0) : memref<1xi32>
        %answer = func.call @act_in_c(%mode) : (i32) -> i32
        memref.store %answer, %out[%c0] : memref<1xi32>
        return
      }
    }
  }
}
func.func @main(%mode: i32) -> tensor<1xi32> {
  %0 = flow.dispatch @kernels::@x86_64::@act(%mode) : (i32) -> tensor<1xi32>
  return %0 : tensor<1xi32>
}
"""
ACT_IN_C = r"""
static void say(const char *text, long length) {
  long call = 1; /* write */
  __asm__ volatile("syscall" : "+a"(call) : "D"(1L), "S"(text), "d"(length) : "rcx", "r11", "memory");
}

int act_in_c(int mode) {
  volatile int *volatile nowhere = 0;
  if (mode == 1) *nowhere = 1;
  if (mode == 2) for (;;) __asm__ volatile("");
  if (mode == 3) say("Content-Length: 5\r\n\r\nhello", 26);
  return 42;
}
"""


async def open_act(editor, folder):
    (folder / "act.c").write_text(ACT_IN_C)
    return await editor.open(folder / "act.mlir", ACT)


async def run(file, **arguments):
    if "export" not in arguments:
        arguments.setdefault("function", "main")
    return await file.editor.command("halflow.runDispatch", {"uri": file.uri, **arguments})


async def execute(file, command):
    return await file.editor.command(command.command, command.arguments[0])


async def lenses(file):
    """The commands of the lenses, by title."""
    found = await file.client.text_document_code_lens_async(types.CodeLensParams(file.id))
    return {lens.command.title: lens.command for lens in found}


async def actions(file, needle):
    """The commands of the run actions, by title."""
    found = await file.code_actions(needle, only=["source.halflow"])
    return {action.title: action.command for action in found}


def label_of(hint):
    return hint.label if isinstance(hint.label, str) else "".join(part.value for part in hint.label)


async def hints_after(file, text):
    """The labels of the inlay hints that stand right after the first occurrence of a text."""
    position = file.position(f"{text}‸") if "‸" not in text else file.position(text)
    return [label_of(hint) for hint in await file.inlay_hints() if hint.position == position]


async def value_of(file, name):
    """What the hint of a value says, wherever on its line it stands."""
    line = file.position(f"{name} =").line
    labels = (label_of(hint) for hint in await file.inlay_hints() if hint.position.line == line)
    return next((label.partition(": ")[2] for label in labels if label.startswith((f"{name}: ", ": "))), None)


async def until(ask, holds):
    """Asks again until the answer holds."""
    async with asyncio.timeout(PATIENCE):
        while not holds(answer := await ask()):
            await asyncio.sleep(0.02)
    return answer


def server_pid(editor):
    return editor.client._server.pid


def _status(pid):
    try:
        return dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    except OSError:
        return {}


def is_alive(pid):
    return _status(pid).get("State", "Z").split()[0] not in "ZX"


def resident_kilobytes(pid):
    return int(_status(pid)["VmRSS"].split()[0])


def descendants(pid):
    """Zombies included, and parents before their children."""
    parents = {int(path.name): int(_status(path.name).get("PPid", 0)) for path in Path("/proc").glob("[0-9]*")}
    found = [pid]
    for each in found:
        found += [child for child, parent in parents.items() if parent == each]
    return found[1:]
