"""The lowerings of ops that work with the threads of a GPU. Importing this package registers them."""

from halflow_compiler.lower.core.registry import import_modules

import_modules(__name__, __path__)
