"""The one place where code is handed to XLA."""

from collections.abc import Callable, Sequence
from typing import Any

import jax


def jit(
    function: Callable[..., Any],
    sharding: Any,
    donated: Sequence[int] | None = None,
    compiler_options: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    """Compile at the first call. The first outputs take over the `donated` arguments' memory."""
    return jax.jit(
        function,
        out_shardings=sharding,
        donate_argnums=donated,
        # Unless kept, a variable that is only overwritten would not be donated.
        keep_unused=donated is not None,
        compiler_options=compiler_options or None,
    )
