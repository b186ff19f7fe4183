"""Ready-made GPU objects: what their kernels take, and whether an export passes it."""
