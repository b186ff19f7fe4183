"""The named pieces of formats, such as `attr-dict` and `type($x)`."""

from halflow_parser.syntax.directives import attributes, control_flow, executables, operands, signatures

__all__ = ["attributes", "control_flow", "executables", "operands", "signatures"]
