"""`python -m tensorstream_jax` is the `tensorstream` command."""

import sys

from tensorstream_jax._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
