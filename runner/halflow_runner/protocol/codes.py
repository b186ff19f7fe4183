"""The `run/...` diagnostics."""

from halflow_compiler.diagnostics import Severity, rule

OUT_OF_BOUNDS = rule(
    "run/out-of-bounds",
    Severity.ERROR,
    "A kernel read or wrote outside a buffer. IREE checks nothing here, so it crashes or gives plausible numbers. "
    "MLIR loads and stores are checked one by one; C gets copies of its bindings that touch an inaccessible page. "
    "The usual cause is a last workgroup that does not stop at the end of the data.",
)
READONLY = rule(
    "run/readonly",
    Severity.ERROR,
    "A kernel wrote to a binding that its layout marks `ReadOnly`. IREE's CPU backend performs the write, and so "
    "changes a tensor that other ops may still read. Write to a result, or drop `ReadOnly` and tie the operand to one.",
)
CRASH = rule(
    "run/crash",
    Severity.ERROR,
    "The run ended in a segmentation fault, a division by zero, a stack overflow, a trap or `abort()`. "
    "Compile C with `-g` to see its line.",
)
TIMEOUT = rule(
    "run/timeout",
    Severity.ERROR,
    "The run was stopped at the time limit. The report shows where it was then. Look for a loop that cannot end, "
    "or raise the limit with `--timeout` or the `timeout` setting.",
)
ASSERT = rule(
    "run/assert",
    Severity.ERROR,
    "A `cf.assert` or a C `assert` failed, or sizes that must be equal differed at run time.",
)
MEMORY = rule(
    "run/memory",
    Severity.ERROR,
    "The buffers of a run would take more than half of the machine's memory. A wrong dynamic size is the usual cause.",
)
UNWRITTEN = rule(
    "run/unwritten",
    Severity.WARNING,
    "A dispatch left elements of a result unwritten, or computed them from what the buffer held before. "
    "They are zero here and undefined in IREE. The usual cause is a workgroup count that rounds down.",
)
OVERLAP = rule(
    "run/overlap",
    Severity.WARNING,
    "Two workgroups wrote one element. Workgroups run in any order and at the same time, so this is a race, or work "
    "done twice. Kernels that use atomic operations are not reported.",
)
RACE = rule(
    "run/race",
    Severity.ERROR,
    "The result depends on the order in which workgroups or threads run, which IREE leaves open: one reads what "
    "another writes, two threads of a GPU write different values to one element, or several use one variable of C as "
    "scratch memory.",
)
UNINITIALIZED = rule(
    "run/uninitialized",
    Severity.WARNING,
    "A result depends on memory that nothing wrote, such as that of a `tensor.empty` or a `memref.alloca`. It holds "
    "zeros here, and in IREE whatever was there before. The usual cause is an accumulator without a `linalg.fill`.",
)
PROMISE = rule(
    "run/promise",
    Severity.ERROR,
    "A value breaks what an op promises of it, such as a range in `util.assume.int`, an alignment or "
    "`unique_indices(true)`. IREE optimizes as if it held, and so gives wrong numbers or crashes.",
)
POISON = rule(
    "run/poison",
    Severity.WARNING,
    "An op's result is undefined in IREE. Either its operands break one of its flags, such as `nsw` or `nnan`; drop "
    "the flag, unless that result is never used. Or a result of the run depends on a `ub.poison`, a shift by too many "
    "bits, a float that does not fit its integer, or an index outside its basis.",
)
NOT_CONTIGUOUS = rule(
    "run/not-contiguous",
    Severity.WARNING,
    "`flow.tensor.slice` and `flow.tensor.update` copy one range of memory, whatever block they name. For a block "
    "with gaps, use `tensor.extract_slice` or `tensor.insert_slice`.",
)
HOST_ROUNDING = rule(
    "run/host-rounding",
    Severity.WARNING,
    "`arith.fptosi` and `arith.fptoui` cut the fraction off, here and in IREE's kernels. IREE's virtual machine, which "
    "runs the scalar arithmetic of host code, rounds to the nearest integer instead. Apply `math.floor` or `math.ceil` "
    "first.",
)
POWER_BASE = rule(
    "run/power-base",
    Severity.WARNING,
    "IREE's CPU backend computes `math.powf` as `exp(y * log(x))`, unless the exponent is a constant from -2 to 3. "
    "That is NaN for a negative base, and for 0 to the power of 0, where halflow gives the true power. Multiply "
    "instead, or use `math.absf` on the base.",
)
UNGUARDED = rule(
    "run/unguarded",
    Severity.INFORMATION,
    "A guard gave up on a part of the run, so its silence says nothing there. The message names the guard and why.",
)
NON_FINITE = rule(
    "run/non-finite",
    Severity.WARNING,
    "A result holds a NaN or an infinity, and this is the first op that made one from finite values.",
)
EXPECTATION = rule(
    "run/expectation",
    Severity.ERROR,
    "A result differs from an `--expected_output` or a `CHECK:` line, or a `check.*` op failed.",
)
UNSUPPORTED = rule(
    "run/unsupported",
    Severity.ERROR,
    "The program cannot be compiled for this machine: it uses an op, a type or a target that halflow does not run. "
    "IREE may well run it.",
)
DIVERGENCE = rule(
    "run/divergence",
    Severity.ERROR,
    "Some threads of a GPU reached a barrier or a subgroup op that others did not. On the hardware this hangs, or "
    "gives numbers that are undefined. Move the op out of any branch or loop that depends on the thread.",
)
USE_AFTER_FREE = rule(
    "run/use-after-free",
    Severity.ERROR,
    "Host code uses a resource or buffer after its `dealloca`. IREE hands the memory to the next allocation, so this "
    "reads or destroys another tensor. Free it after its last use.",
)
UNORDERED = rule(
    "run/unordered",
    Severity.WARNING,
    "Two commands use the same bytes, one of them writes, and nothing orders them: they stand in one concurrent "
    "region, no barrier lies between them, or a timepoint or fence is not awaited. They ran in the order of the text "
    "here; on a device they race.",
)
LINK = rule(
    "run/link",
    Severity.ERROR,
    "An object or a plugin cannot be found, built or loaded, or it lacks a function that a kernel calls.",
)
IREE = rule(
    "run/iree",
    Severity.ERROR,
    "A comparison with IREE was asked for, and IREE could not compile or run the program.",
)
NOTE = rule(
    "run/note",
    Severity.INFORMATION,
    "Something to know about how the program was run, such as that a GPU variant ran on the CPU.",
)
