"""Running many cases as one program, here or in TensorFlow."""

import jax
import numpy as np

import tensorstream_jax as ts
from tests.differential.inputs import Inputs


def build(m, cases, arrays, differentiate=True):
    """The fetches, by case and `"value"` or the input to differentiate in; and the feed."""
    fed = Inputs(*(m.placeholder(array.dtype.name, array.shape) for array in arrays))
    fetches = {}
    for name, case in cases.items():
        sources = [getattr(fed, source) for source in case.takes]
        fetches[name, "value"] = value = case.use(m, *sources)
        if differentiate and value.dtype == fed.x.dtype:
            slopes = m.gradients(value * _weights(value, arrays.x.dtype), sources)
            found = zip(case.takes, slopes)
            fetches |= {(name, k): m.convert_to_tensor(g) for k, g in found if g is not None}
    return fetches, dict(zip(fed, arrays))


def _weights(value, dtype):
    """Unequal ones, or the gradient of a softmax would be 0."""
    last = value.shape.as_list()[-1:]
    return np.resize([1, 0.5, 2], [1 if size is None else size for size in last]).astype(dtype)


def results(session, fetches, feed):
    with session:
        return dict(zip(fetches, session.run(list(fetches.values()), feed_dict=feed)))


def op_by_op(fetches, feed):
    """The results without any fusion. Unoptimised, the many kernels compile in half the time."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    try:
        return results(ts.session(profile_enabled=True), fetches, feed)
    finally:
        jax.config.update("jax_disable_most_optimizations", before)


def compiled(fetches, feed):
    return results(ts.session(), fetches, feed)
