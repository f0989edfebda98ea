"""Left out. Importing it says what to use."""

from tensorstream_jax._v1.core.missing import import_error

raise import_error("contrib")
