"""``python -m sklearn_odisc`` is the ``odisc`` command."""

import sys

from sklearn_odisc.cli import main

if __name__ == "__main__":
    sys.exit(main())
