"""One correct program of each kind, and assertions on what a change to it brings out."""

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.analysis.fixes import apply_fixes
from halflow_compiler.diagnostics import Severity
from halflow_compiler.settings import Settings

READ_ONLY = "#hal.pipeline.binding<storage_buffer, ReadOnly>"
WRITABLE = "#hal.pipeline.binding<storage_buffer>"
LAYOUT = f"#hal.pipeline.layout<constants = 2, bindings = [{READ_ONLY}, {READ_ONLY}, {WRITABLE}]>"
X86 = '#hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {target_triple = "x86_64-none-elf", native_vector_size = 16 : index}>'
ARM = '#hal.executable.target<"llvm-cpu", "embedded-elf-arm_64", {target_triple = "aarch64-none-elf", native_vector_size = 16 : index}>'
GPU = """#iree_gpu.target<arch = "", features = "spirv:v1.3,cap:Shader", wgp = <compute = fp32|int32, storage = b32, subgroup = none,
  subgroup_size_choices = [32, 64], max_workgroup_sizes = [128, 128, 64], max_thread_count_per_workgroup = 128,
  max_workgroup_memory_bytes = 16384, max_workgroup_counts = [65535, 65535, 65535]>>"""

ALIASES = f"""#target = {X86}
#device = #hal.device.target<"local", [#target]> : !hal.device
#layout = {LAYOUT}
"""
COUNT = """count(%device: !hal.device, %items: index) -> (index, index, index) {
        %one = arith.constant 1 : index
        hal.return %items, %one, %one : index, index, index
      }"""
STORE = "memref.store %sum, %out[%i] : memref<?xf32>"
KERNEL = f"""func.func @blend() {{
          %c0 = arith.constant 0 : index
          %length = hal.interface.constant.load layout(#layout) ordinal(0) : i32
          %word = hal.interface.constant.load layout(#layout) ordinal(1) : i32
          %n = arith.index_castui %length : i32 to index
          %alpha = arith.bitcast %word : i32 to f32
          %in = hal.interface.binding.subspan layout(#layout) binding(0) alignment(64) offset(%c0) : memref<?xf32>{{%n}}
          %table = hal.interface.binding.subspan layout(#layout) binding(1) : memref<4xi32>
          %out = hal.interface.binding.subspan layout(#layout) binding(2) : memref<?xf32>{{%n}}
          %i = hal.interface.workgroup.id[0] : index
          %v = memref.load %in[%i] : memref<?xf32>
          %t = memref.load %table[%c0] : memref<4xi32>
          %f = arith.sitofp %t : i32 to f32
          %sum = math.fma %alpha, %v, %f : f32
          {STORE}
          return
        }}"""
CONTENTS = f"""hal.executable.export public @blend ordinal(0) layout(#layout) {COUNT}
      builtin.module {{
        {KERNEL}
      }}"""
VARIANT = f"""hal.executable.variant public @x86 target(#target) {{
      {CONTENTS}
    }}"""
OPERANDS = "(%size, %bits, %x, %y) : (i32, i32, tensor<?xf32>{%d}, tensor<4xi32>) -> tensor<?xf32>{%d}"


def _program(executable, dispatch):
    return f"""{ALIASES}module attributes {{hal.device.targets = [#device]}} {{
  {executable}
  func.func @main(%x: tensor<?xf32>, %y: tensor<4xi32>, %gain: f32) -> tensor<?xf32> {{
    %zero = arith.constant 0 : index
    %d = tensor.dim %x, %zero : tensor<?xf32>
    %size = arith.index_cast %d : index to i32
    %bits = arith.bitcast %gain : f32 to i32
    %r = {dispatch}
    return %r : tensor<?xf32>
  }}
}}
"""


def changed(text, *pairs):
    """Replaces each `old` by the `new` after it, wherever it occurs."""
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    return text


HAL = _program(
    f"hal.executable private @kernels {{\n    {VARIANT}\n  }}", f"flow.dispatch @kernels::@x86::@blend[%d]{OPERANDS}"
)
SOURCE = _program(
    f"hal.executable.source private @kernels {{\n      {CONTENTS}\n  }}",
    f"flow.dispatch @kernels::@blend[%d]{OPERANDS}",
)
BARE = ALIASES + KERNEL
ON_VULKAN = (
    X86,
    '#hal.executable.target<"vulkan-spirv", "vulkan-spirv-fb", {iree_codegen.target_info = #gpu}>',
    '"local"',
    '"vulkan"',
)
VULKAN = f"#gpu = {GPU}\n" + changed(HAL, *ON_VULKAN)
EXTERN = f"#gpu = {GPU}\n" + changed(
    _program(
        "",
        f"""hal.dispatch.extern "blend"[%d]{OPERANDS}
      {COUNT}
      layout(#layout)
      objects({{#target ordinal(0) = [#hal.executable.object<{{path = "blend.spv", data = dense<0> : vector<4xi32>}}>]}})""",
    ),
    *ON_VULKAN,
)
TWO_VARIANTS = changed(
    HAL,
    *(VARIANT, changed(VARIANT, "@x86 target(#target)", "@arm target(#arm)", "@blend ordinal(0)", "@blend") + VARIANT),
    *("#device =", f"#arm = {ARM}\n#device ="),
    *("[#target]", "[#arm, #target]"),
)

TYPED_OPERANDS = "(%x, %d, %gain) : (tensor<?xf32>{%d}, index, f32) -> tensor<?xf32>{%d}"
STREAM = _program(
    f"""stream.executable private @kernels {{
    stream.executable.export public @blend workgroups(%items: index) -> (index, index, index) {{
      %one = arith.constant 1 : index
      stream.return %items, %one, %one : index, index, index
    }}
    builtin.module {{
      func.func @blend(%source: !stream.binding, %n: index, %alpha: f32, %sink: !stream.binding) {{
        %c0 = arith.constant 0 : index
        %in = stream.binding.subspan %source[%c0] : !stream.binding -> memref<?xf32>{{%n}}
        %out = stream.binding.subspan %sink[%c0] : !stream.binding -> memref<?xf32>{{%n}}
        %i = stream.dispatch.workgroup.id[0] : index
        %v = memref.load %in[%i] : memref<?xf32>
        %sum = arith.addf %v, %alpha : f32
        {STORE}
        return
      }}
    }}
  }}""",
    f"flow.dispatch @kernels::@blend[%d]{TYPED_OPERANDS}",
)

SOURCE_TENSOR = "!iree_tensor_ext.dispatch.tensor<readonly:tensor<?xf32>>"
SINK_TENSOR = "!iree_tensor_ext.dispatch.tensor<writeonly:tensor<?xf32>>"
_EACH = "affine_map<(i) -> (i)>"
_FLOW_BODY = f"""(%source: {SOURCE_TENSOR}, %length: index, %alpha: f32, %sink: {SINK_TENSOR}) {{
        %n = iree_tensor_ext.dispatch.workload.ordinal %length, 0 : index
        %in = flow.dispatch.tie_shape %source : {SOURCE_TENSOR}{{%n}}
        %out = flow.dispatch.tie_shape %sink : {SINK_TENSOR}{{%n}}
        %v = iree_tensor_ext.dispatch.tensor.load %in, offsets = [0], sizes = [%n], strides = [1] : {SOURCE_TENSOR}{{%n}} -> tensor<?xf32>
        %empty = tensor.empty(%n) : tensor<?xf32>
        %sum = linalg.generic {{indexing_maps = [{_EACH}, {_EACH}], iterator_types = ["parallel"]}}
            ins(%v : tensor<?xf32>) outs(%empty : tensor<?xf32>) {{
        ^bb0(%a: f32, %b: f32):
          %c = arith.addf %a, %alpha : f32
          linalg.yield %c : f32
        }} -> tensor<?xf32>
        iree_tensor_ext.dispatch.tensor.store %sum, %out, offsets = [0], sizes = [%n], strides = [1] : tensor<?xf32> -> {SINK_TENSOR}{{%n}}"""
_FLOW_COUNT = """(%items: index) -> (index, index, index) {
      %gx, %gy, %gz = iree_tensor_ext.dispatch.workgroup_count_from_slice(%items)
      flow.return %gx, %gy, %gz : index, index, index
    }"""
FLOW = _program(
    f"""flow.executable private @kernels {{
    flow.executable.export public @blend workgroups{_FLOW_COUNT}
    builtin.module {{
      func.func @blend{_FLOW_BODY}
        return
      }}
    }}
  }}""",
    f"flow.dispatch @kernels::@blend[%d]{TYPED_OPERANDS}",
)
WORKGROUPS = _program(
    "", f"flow.dispatch.workgroups[%d]{TYPED_OPERANDS} = {_FLOW_BODY}\n        flow.return\n    }} count{_FLOW_COUNT}"
)
REGION = _program(
    "",
    """flow.dispatch.region[%d] -> (tensor<?xf32>{%d}) {
      %n = iree_tensor_ext.dispatch.workload.ordinal %d, 0 : index
      %empty = tensor.empty(%n) : tensor<?xf32>
      %full = linalg.fill ins(%gain : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
      flow.return %full : tensor<?xf32>
    } count"""
    + _FLOW_COUNT,
)

OLD_LAYOUT = """#hal.pipeline.layout<push_constants = 2, sets = [
  <0, bindings = [<0, storage_buffer, ReadOnly>, <1, storage_buffer, ReadOnly>, <2, storage_buffer>]>
]>"""
OLD = changed(
    HAL,
    *(LAYOUT, OLD_LAYOUT),
    *("subspan layout(#layout)", "subspan set(0)"),
    *("constant.load layout(#layout) ordinal(0)", "constant.load[0]"),
    *("constant.load layout(#layout) ordinal(1)", "constant.load[1]"),
)

PROGRAMS = {
    "hal": HAL,
    "source": SOURCE,
    "bare": BARE,
    "vulkan": VULKAN,
    "extern": EXTERN,
    "two variants": TWO_VARIANTS,
    "stream": STREAM,
    "flow": FLOW,
    "workgroups": WORKGROUPS,
    "region": REGION,
    "old": OLD,
}


def with_helper(program, helper, call):
    """Adds a function beside the kernel, and a statement before the kernel's store."""
    return changed(program, "func.func @blend(", f"{helper}\nfunc.func @blend(", STORE, f"{call}\n{STORE}")


def reports(text):
    return Analysis(text, settings=Settings(ignore=("abi/object-damaged",))).diagnostics()  # EXTERN has no real shader


def problems(text):
    return [report for report in reports(text) if report.severity in (Severity.ERROR, Severity.WARNING)]


def assert_quiet(text):
    assert [(report.code, report.message) for report in problems(text)] == []


def assert_fault(text, code, at, says=""):
    """There is one report, on the text `at`, and its message or help holds `says`."""
    found = problems(text)
    assert [(report.code, report.location.text) for report in found] == [(code, at)], [r.message for r in found]
    assert says in f"{found[0].message}\n{found[0].help}"
    return found[0]


def fixed(report, title=""):
    """The text after the only fix of a report that has such a title, which must leave no problem."""
    (fix,) = (fix for fix in report.fixes if title in fix.title)
    text, _ = apply_fixes(report.location.op.document.text, [fix])
    assert_quiet(text)
    return text
