"""The llvm dialect. A pointer of any address space is a pointer of this machine."""

from halflow_compiler.lower.core.registry import import_modules

import_modules(__name__, __path__)
