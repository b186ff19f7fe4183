"""Host code around one kernel that doubles four floats, at the stream and hal levels."""

_RESOURCE = "!stream.resource<external>"
_TENSOR = "!iree_tensor_ext.dispatch.tensor"

CONSTANTS = "\n".join(f"  %c{n} = arith.constant {n} : index" for n in (0, 1, 2, 4, 8, 12, 16, 32, 48))

STREAM_KERNEL = f"""
stream.executable private @ex {{
  stream.executable.export public @twice workgroups() -> (index, index, index) {{
    %one = arith.constant 1 : index
    stream.return %one, %one, %one : index, index, index
  }}
  builtin.module {{
    func.func @twice(%in: !stream.binding, %out: !stream.binding, %at: index) {{
      %zero = arith.constant 0 : index
      %x = stream.binding.subspan %in[%zero] : !stream.binding -> {_TENSOR}<readonly:tensor<4xf32>>
      %y = stream.binding.subspan %out[%at] : !stream.binding -> {_TENSOR}<writeonly:tensor<4xf32>>
      %v = iree_tensor_ext.dispatch.tensor.load %x, offsets = [0], sizes = [4], strides = [1]
        : {_TENSOR}<readonly:tensor<4xf32>> -> tensor<4xf32>
      %w = arith.addf %v, %v : tensor<4xf32>
      iree_tensor_ext.dispatch.tensor.store %w, %y, offsets = [0], sizes = [4], strides = [1]
        : tensor<4xf32> -> {_TENSOR}<writeonly:tensor<4xf32>>
      return
    }}
  }}
}}
"""

HAL_KERNEL = """
#cpu = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {target_triple = "x86_64-none-elf"}>
#layout = #hal.pipeline.layout<constants = 1, bindings = [
  #hal.pipeline.binding<storage_buffer, ReadOnly>, #hal.pipeline.binding<storage_buffer>]>
hal.executable private @ex {
  hal.executable.variant public @cpu target(#cpu) {
    hal.executable.export public @scale ordinal(0) layout(#layout)
    builtin.module {
      func.func @scale() {
        %word = hal.interface.constant.load layout(#layout) ordinal(0) : i32
        %factor = arith.sitofp %word : i32 to f32
        %x = hal.interface.binding.subspan layout(#layout) binding(0) : memref<4xf32>
        %y = hal.interface.binding.subspan layout(#layout) binding(1) : memref<4xf32>
        %i = hal.interface.workgroup.id[0] : index
        %v = memref.load %x[%i] : memref<4xf32>
        %w = arith.mulf %v, %factor : f32
        memref.store %w, %y[%i] : memref<4xf32>
        return
      }
    }
  }
}
"""


def sized(size):
    return f"{_RESOURCE}{{%c{size}}}"


def twice(at=0, source="%in", length=16):
    """Doubles the first floats of the source, into %out at a byte offset."""
    return f"""stream.cmd.dispatch @ex::@twice(%c{at} : index) {{
      ro {source}[%c0 for %c{length}] : {sized(16 if source == "%in" else 32)},
      wo %out[%c0 for %c32] : {sized(32)}
    }}"""


def fill(offset, length=16):
    return f"stream.cmd.fill %seven, %out[%c{offset} for %c{length}] : i32 -> {sized(32)}"


def concurrent(*commands):
    return "stream.cmd.concurrent {\n    " + "\n    ".join(commands) + "\n    }"


def stream_program(*commands, then="", awaited="%done"):
    """`@main(4xf32) -> 8xf32`. The commands see the argument as %in, and the result as %out."""
    body = "\n    ".join(commands)
    return f"""{STREAM_KERNEL}
util.func public @main(%view: !hal.buffer_view) -> !hal.buffer_view {{
{CONSTANTS}
  %seven = arith.constant 0x40E00000 : i32
  %x = stream.tensor.import %view : !hal.buffer_view -> tensor<4xf32> in {sized(16)}
  %y, %allocated = stream.resource.alloca uninitialized : {sized(32)} => !stream.timepoint
  %done = stream.cmd.execute await(%allocated) => with(%x as %in: {sized(16)}, %y as %out: {sized(32)}) {{
    {body}
  }} => !stream.timepoint
  {then}
  %ready = stream.timepoint.await {awaited} => %y : {sized(32)}
  %result = stream.tensor.export %ready : tensor<8xf32> in {sized(32)} -> !hal.buffer_view
  util.return %result : !hal.buffer_view
}}
"""


def scale(source="%x : !hal.buffer", target="%y : !hal.buffer", constants="%three", length=16):
    return f"""hal.command_buffer.dispatch<%commands : !hal.command_buffer> target(%exe : !hal.executable)[%function]
    workgroups([%c4, %c1, %c1]) constants([{constants}])
    bindings([({source})[%c0, %c16], ({target})[%c0, %c{length}]]) flags("None")"""


BARRIER = """hal.command_buffer.execution_barrier<%commands : !hal.command_buffer>
    source("Dispatch|Transfer|CommandRetire") target("CommandIssue|Dispatch|Transfer") flags("None")"""


def hal_program(*commands, table=""):
    """`@main(4xf32) -> 4xf32`. The commands see the argument as %x, the result as %y, and a spare buffer as %t."""
    body = "\n  ".join(commands)
    allocate = (
        "hal.allocator.allocate<%allocator : !hal.allocator> affinity(%any) type(%kind) usage(%usage) "
        ": !hal.buffer{%c16}"
    )
    return f"""{HAL_KERNEL}
util.func public @main(%view: !hal.buffer_view) -> !hal.buffer_view {{
{CONSTANTS}
  %three = arith.constant 3 : i32
  %forever = arith.constant -1 : i32
  %any = arith.constant -1 : i64
  %f32 = hal.element_type<f32> : i32
  %dense = hal.encoding_type<dense_row_major> : i32
  %kind = hal.memory_type<"DeviceVisible|DeviceLocal"> : i32
  %usage = hal.buffer_usage<"Transfer|DispatchStorage"> : i32
  hal.buffer_view.assert<%view : !hal.buffer_view> message("input0") shape([%c4]) type(%f32) encoding(%dense)
  %x = hal.buffer_view.buffer<%view : !hal.buffer_view> : !hal.buffer
  %device = hal.devices.get %c0 : !hal.device
  %allocator = hal.device.allocator<%device : !hal.device> : !hal.allocator
  %y = {allocate}
  %t = {allocate}
  %exe = hal.executable.lookup device(%device : !hal.device) executable(@ex) : !hal.executable
  %function = hal.executable.lookup.function target(%exe : !hal.executable) function(@ex::@cpu::@scale) : i64
  %commands = hal.command_buffer.create device(%device : !hal.device) mode(OneShot) categories("Transfer|Dispatch")
    affinity(%any) : !hal.command_buffer
  {body}
  hal.command_buffer.finalize<%commands : !hal.command_buffer>
  %none = util.null : !hal.fence
  %done = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  hal.device.queue.execute{".indirect" if table else ""}<%device : !hal.device> affinity(%any) wait(%none) signal(%done)
    commands(%commands) {f"bindings([{table}])" if table else ""} flags("None")
  %status = hal.fence.await until([%done]) timeout_millis(%forever) flags("None") : i32
  %result = hal.buffer_view.create buffer(%y : !hal.buffer)[%c0, %c16] shape([%c4]) type(%f32) encoding(%dense)
    : !hal.buffer_view
  util.return %result : !hal.buffer_view
}}
"""


def hidden(text, constant):
    """With a constant that only a run can know."""
    computed = f"""%rank = hal.buffer_view.rank<%view : !hal.buffer_view> : index
      %factor = arith.constant {constant} : index
      %c{constant} = arith.muli %rank, %factor : index"""
    return text.replace(f"%c{constant} = arith.constant {constant} : index", computed)
