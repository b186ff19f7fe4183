"""Numbers that name an export, a slot, a grid dimension or a workload value."""
