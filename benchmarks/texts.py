"""Programs of a chosen size."""

from __future__ import annotations

from benchmarks.workloads import program

SAXPY = program("hal-saxpy-tail")


def many_dispatches(lines: int) -> str:
    """Copies of one executable and the function that dispatches it, in one module."""
    start, end = SAXPY.index("  hal.executable private"), SAXPY.rindex("}")
    unit = SAXPY[start:end]
    numbers = range(lines // unit.count("\n"))
    copies = (unit.replace("@kernels", f"@kernels{n}").replace("@saxpy", f"@saxpy{n}") for n in numbers)
    return SAXPY[:start] + "".join(copies) + SAXPY[end:]


def long_function(lines: int) -> str:
    """One chain of scalar ops."""
    ops = "".join(f"  %v{n + 1} = arith.{('addf', 'mulf')[n % 2]} %v{n}, %v0 : f32\n" for n in range(lines))
    return f"func.func @main(%v0: f32) -> f32 {{\n{ops}  return %v{lines} : f32\n}}\n"


ENDLESS = """func.func @spin(%start: i64) -> i64 {
  %one = arith.constant 1 : i64
  %factor = arith.constant 6364136223846793005 : i64
  %last = scf.while (%state = %start) : (i64) -> i64 {
    %goes_on = arith.cmpi ne, %state, %one : i64
    scf.condition(%goes_on) %state : i64
  } do {
  ^bb0(%state: i64):
    %next = arith.muli %state, %factor : i64
    scf.yield %next : i64
  }
  return %last : i64
}
"""
