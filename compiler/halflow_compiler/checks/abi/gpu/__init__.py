"""Ready-made GPU objects against their targets and exports."""
