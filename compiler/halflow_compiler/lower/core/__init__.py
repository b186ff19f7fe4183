"""What every lowering works with: its context, regions, guards and reports."""
