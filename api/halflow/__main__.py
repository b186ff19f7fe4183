"""`python -m halflow`."""

import sys

from halflow.cli import main

sys.exit(main())
