"""The words at `Lowering.workgroup`, which every function of a kernel can read: its own, then a copy of the launch."""

from __future__ import annotations

ID = 0  # x, y, z
CURSOR = 3  # the address of the thread's cursor
COUNT = 4  # x, y, z; the launch starts here
BINDINGS = 7  # the address and byte length of each; the constants follow

CURSOR_CALL = 1  # which word of the cursor holds the site of a C call
