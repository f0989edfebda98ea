"""The options of layers that may be given by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._v1.nn import activations
from tensorstream_jax._v1.ops import elementwise, initializers
from tensorstream_jax._v1.ops.reductions import reduce_sum

ZEROS, ONES = initializers.Zeros(), initializers.Ones()

_ACTIVATIONS = {
    "linear": None,
    "sigmoid": elementwise.sigmoid,
    "tanh": elementwise.tanh,
    "exponential": elementwise.exp,
    **{
        name: getattr(activations, name)
        for name in ("elu", "relu", "selu", "softmax", "softplus", "softsign", "swish")
    },
}
_INITIALIZERS = {
    "zeros": ZEROS,
    "ones": ONES,
    "glorot_normal": initializers.GlorotNormal(),
    "glorot_uniform": initializers.GlorotUniform(),
    "he_normal": initializers.he_normal(),
    "he_uniform": initializers.he_uniform(),
    "lecun_normal": initializers.lecun_normal(),
    "lecun_uniform": initializers.lecun_uniform(),
    "orthogonal": initializers.Orthogonal(),
    "random_normal": initializers.RandomNormal(stddev=0.05),
    "random_uniform": initializers.RandomUniform(-0.05, 0.05),
    "truncated_normal": initializers.TruncatedNormal(stddev=0.05),
}
_REGULARIZERS = {
    "l1": lambda x: 0.01 * reduce_sum(abs(x)),
    "l2": lambda x: 0.01 * reduce_sum(elementwise.square(x)),
}


@dataclass
class WeightOptions:
    """Those of one variable, as `add_weight` names them."""

    initializer: Any
    regularizer: Any = None
    constraint: Any = None


def _lookup(what: str, named: Mapping[str, Any]) -> Callable[[Any], Any]:
    def find(given: Any) -> Any:
        if given is None or callable(given):
            return given
        if isinstance(given, str) and given in named:
            return named[given]
        kind = errors.ValueError if isinstance(given, str) else errors.TypeError
        raise kind(f"{what} is a function or one of {', '.join(sorted(named))}, not {given!r}")

    return find


activation_from = _lookup("an activation", _ACTIVATIONS)
initializer_from = _lookup("an initializer", _INITIALIZERS)
regularizer_from = _lookup("a regularizer", _REGULARIZERS)
