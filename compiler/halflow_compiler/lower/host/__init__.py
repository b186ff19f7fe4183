"""The lowerings of stream and hal host code. Importing this package registers them.

Every queue op runs at once, in the order of the text. With guards, the runner is told how the program orders them.
"""

from halflow_compiler.lower.core.registry import import_modules

import_modules(__name__, __path__)
