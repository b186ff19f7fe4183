"""What is known of each op, as data."""
