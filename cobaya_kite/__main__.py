"""`python -m cobaya_kite` is the `kite` command."""

import sys

from cobaya_kite.cli import main

if __name__ == "__main__":
    sys.exit(main())
