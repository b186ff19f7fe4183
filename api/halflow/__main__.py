"""`python -m halflow`."""

from halflow.cli import entry

entry()
