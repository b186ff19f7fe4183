"""The lowerings of ops on tensors. Importing this package registers them."""

from halflow_compiler.lower.core.registry import import_modules

import_modules(__name__, __path__)
