"""Small GPU kernels around one body, which reads %x and writes %out, and knows its thread as %t."""

import numpy as np

from support.running import arrays_of, assert_clean, run_export

SHARED = "#gpu.address_space<workgroup>"
_PROGRAM = """\
#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer, ReadOnly>, #hal.pipeline.binding<storage_buffer>]>
!all = memref<{size}x{element}>
!shared = memref<{size}x{element}, {shared}>
hal.executable private @kernels {{
  hal.executable.variant public @gpu target(<"rocm", "rocm-hsaco-fb"{target}>) {{
    hal.executable.export public @kernel ordinal(0) layout(#layout) count(%device: !hal.device) -> (index, index, index) {{
      %c1 = arith.constant 1 : index
      %count = arith.constant {workgroups} : index
      hal.return %count, %c1, %c1 : index, index, index
    }} <workgroup_size = [{threads[0]} : index, {threads[1]} : index, 1 : index], subgroup_size = {lanes}>
    builtin.module {{
      func.func @kernel() {attributes} {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index
        %last = arith.constant {last} : index
        %x = hal.interface.binding.subspan layout(#layout) binding(0) alignment(64) : !all
        %out = hal.interface.binding.subspan layout(#layout) binding(1) alignment(64) : !all
        {thread}
{body}
        return
      }}
    }}
  }}
}}
"""
_GFX942 = """, {iree_codegen.target_info = #iree_gpu.target<arch = "gfx942", features = "", wgp = <compute = fp32,
  storage = b32, subgroup = none, subgroup_size_choices = [64], max_workgroup_sizes = [1024, 1024, 1024],
  max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = 65536, max_workgroup_counts = [9, 9, 9]>>}"""
_OWN_VALUES = "%t = gpu.thread_id x\n%mirror = arith.subi %last, %t : index\n%v = memref.load %x[%t] : !all"


def kernel(
    body, *, threads=8, lanes=4, size=None, workgroups=1, element="i32", attributes="", per_thread=True, is_gfx942=False
):
    """With `per_thread`, %v is the thread's element of %x, and %mirror its position from the end."""
    threads = (threads, 1) if isinstance(threads, int) else threads
    size = size or threads[0] * threads[1]
    thread = _OWN_VALUES if per_thread else ""
    target = _GFX942 if is_gfx942 else ""
    return _PROGRAM.format(**locals(), last=size - 1, shared=SHARED)


def run_kernel(text, x, **fields):
    """%out starts as -1."""
    return run_export(text, "kernel", bindings=(x, np.full_like(x, -1)), max_result_bytes=None, **fields)


def output(text, x, **fields):
    return arrays_of(assert_clean(run_kernel(text, x, **fields)))[-1]


def line_at(text, span):
    return text.splitlines()[text.count("\n", 0, span.start)].strip()
