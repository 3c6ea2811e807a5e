"""`python -m kite_ga` is `kite-ga`."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
