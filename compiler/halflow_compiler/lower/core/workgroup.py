"""The words at `Lowering.workgroup`, which every function of a kernel can read: its own, then a copy of the launch."""

from __future__ import annotations

ID = 0  # x, y, z
THREAD = 3  # x, y, z, for a kernel that asks for `gpu.thread_id`
CURSOR = 6  # the address of the thread's cursor
COUNT = 7  # x, y, z; the launch starts here
BINDINGS = 10  # the address and byte length of each; the constants follow

CURSOR_CALL = 1  # which word of the cursor holds the site of a C call
