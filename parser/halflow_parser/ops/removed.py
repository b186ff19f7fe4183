"""Names that earlier releases of IREE had, and what replaces each."""

from __future__ import annotations

from typing import NamedTuple


class Replacement(NamedTuple):
    text: str  # what to write in place of the name
    advice: str = ""  # what else must change; without any, the text alone keeps the meaning


_FUNCTIONS = (
    "abs add ceil div div_unsigned erf exp floor log mul negf powf reciprocal round rsqrt select sqrt square sub tanh"
)
_OPERANDS = "its operands and types are written a little differently"
_FIELDS = "its fields may differ too"

REMOVED: dict[str, Replacement] = {
    **{f"linalg.{name}": Replacement(f"linalg.elementwise <{name}>") for name in _FUNCTIONS.split()},
    **{f"linalg.{name}": Replacement(f"linalg.elementwise <{name}_signed>") for name in ("max", "min")},
    **{
        f"linalg.{batch}matmul_transpose_{side}": Replacement(
            f"linalg.{batch}matmul indexing_maps = ["
            + ", ".join(f"affine_map<({b}m, n, k) -> ({b}{dims})>" for dims in (*operands, "m, n"))
            + "]"
        )
        for batch, b in (("", ""), ("batch_", "b, "))
        for side, operands in (("a", ("k, m", "k, n")), ("b", ("m, k", "n, k")))
    },
    **{
        f"stream.parameter.{name}": Replacement(f"stream.cmd.parameter.{name}", _OPERANDS)
        for name in ("load", "read", "write", "gather", "scatter")
    },
    "arith.maxf": Replacement("arith.maximumf"),
    "arith.minf": Replacement("arith.minimumf"),
    "bufferization.to_memref": Replacement("bufferization.to_buffer", _OPERANDS),
    "hal.command_buffer.push_constants": Replacement("hal.command_buffer.dispatch", "it takes the constants itself"),
    "hal.command_buffer.push_descriptor_set": Replacement(
        "hal.command_buffer.dispatch", "it takes the bindings itself"
    ),
    "hal.ex.shared_device": Replacement("hal.devices.get", "give it the device's index"),
    "hal.executable.entry_point": Replacement("hal.executable.export", _OPERANDS),
    "iree_gpu.multi_mma": Replacement("iree_codegen.inner_tiled", _OPERANDS),
    "iree_linalg_ext.map_gather": Replacement("iree_linalg_ext.map_load"),
    "iree_linalg_ext.map_scatter": Replacement("iree_linalg_ext.map_store"),
    "iree_linalg_ext.pack": Replacement("linalg.pack", _OPERANDS),
    "iree_linalg_ext.set_encoding": Replacement("iree_encoding.set_encoding"),
    "iree_linalg_ext.unpack": Replacement("linalg.unpack", _OPERANDS),
    "iree_linalg_ext.unset_encoding": Replacement("iree_encoding.unset_encoding"),
    "iree_tensor_ext.dispatch.workgroup_count_from_dag_root": Replacement(
        "iree_tensor_ext.dispatch.workgroup_count_from_slice", "mark each value of the workload with its ordinal"
    ),
    "linalg.elemwise_binary": Replacement("linalg.elementwise", "name the function as in `<add>`"),
    "linalg.elemwise_unary": Replacement("linalg.elementwise", "name the function as in `<exp>`"),
    "linalg.init_tensor": Replacement("tensor.empty", "give it the dynamic sizes alone, in parentheses"),
    "tensor.pack": Replacement("linalg.pack"),
    "tensor.unpack": Replacement("linalg.unpack"),
    "util.do_not_optimize": Replacement("util.optimization_barrier", "leave out the parentheses"),
    "util.initializer.return": Replacement("util.return"),
    "vector.extractelement": Replacement("vector.extract", "write `%v[%i] : f32 from vector<4xf32>`"),
    "vector.insertelement": Replacement("vector.insert", "write `%x, %v[%i] : f32 into vector<4xf32>`"),
    "vector.splat": Replacement("vector.broadcast", "write `%x : f32 to vector<4xf32>`"),
    "#hal.affinity.queue": Replacement("#hal.device.affinity", "name the device first"),
    "#iree_cpu.cpu_encoding_layout": Replacement("#iree_cpu.cpu_encoding_resolver"),
    "#iree_cpu.vmvx_encoding_layout": Replacement("#iree_cpu.vmvx_encoding_resolver"),
    "#iree_encoding.pad_encoding_layout": Replacement("#iree_encoding.padding"),
    "#iree_gpu.gpu_encoding_layout": Replacement("#iree_gpu.gpu_encoding_resolver"),
    "#iree_gpu.gpu_pad_layout": Replacement("#iree_gpu.gpu_padding_resolver"),
    "#iree_linalg_ext.encoding": Replacement("#iree_encoding.encoding", _FIELDS),
}

# The parser reads these as their successors, and they have reports of their own.
STILL_READ = frozenset(
    ("!flow.dispatch.tensor", "#hal.descriptor_set.binding", "#hal.descriptor_set.layout", "#hal.interface.binding")
)
