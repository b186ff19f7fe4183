"""A log in which one pass breaks a function."""

_DUMP = """\
// -----// IR Dump After {name}Pass: {argument} ('func.func' operation) //----- //
func.func @f(%a: tensor<4xf32>) -> tensor<4xf32> {{
  %0 = arith.{op} %a, %a : tensor<4xf32>
  return %0 : tensor<4xf32>
}}

"""
PASSES = {"Canonicalizer": "addf", "CSE": "addf", "Bad": "mulf", "Later": "mulf"}
LOG = "".join(_DUMP.format(name=name, argument=name.lower(), op=op) for name, op in PASSES.items())
