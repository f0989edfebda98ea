"""Constants, placeholders, random draws, and the ops that print and check."""

from typing import Any

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._formats.tensorflow.graphdef.values import Shape
from tensorstream_jax._formats.tensorflow.to_tf.table import spells
from tensorstream_jax._formats.tensorflow.to_tf.writer import Ref, Writer
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import dims_of, node_def, spec_of
from tensorstream_jax._ops.random import glorot_bound

_ALL = 2**31 - 1  # As the number of elements to print.

spells("const")(lambda w, node: w.constant(spec_of(node).value))


@spells("placeholder", "placeholder_with_default")
def _placeholder(w: Writer, node: Operation, *default: Ref, **_: Any) -> Ref:
    op_type = "PlaceholderWithDefault" if default else "Placeholder"
    return w(op_type, *default, dtype=node.dtype, shape=Shape(dims_of(node)))


def _seeds(node: Operation) -> dict[str, Any]:
    """TensorFlow takes two zeros for no seed, so the second is made odd."""
    shared, own = node.graph.random_seed, node_def(node).attrs.get("seed")
    if shared is None and own is None:
        return {}
    second = node_def(node).random_position or 0 if own is None else own
    return {"seed": (shared or 0) % 2**31, "seed2": (2 * second + 1) % 2**31}


def _scaled(w: Writer, op_type: str, node: Operation, sizes: Ref, by: float, at: float) -> Ref:
    draw = w(op_type, w.integers(sizes, 1), dtype=node.dtype, gives=node.dtype, **_seeds(node))
    draw = draw if by == 1 else w("Mul", draw, by)
    return draw if at == 0 else w("AddV2", draw, at)


@spells("random_uniform")
def _uniform(
    w: Writer, node: Operation, sizes: Ref, minval: float = 0, maxval: float = 1, **_: Any
) -> Ref:
    dtype = value_dtype(node)
    if dtype.is_floating:
        return _scaled(w, "RandomUniform", node, sizes, maxval - minval, minval)
    bounds = (w.constant(bound, Types.int64) for bound in (minval, maxval))
    draw = w("RandomUniformInt", w.integers(sizes, 1), *bounds, gives=Types.int64, **_seeds(node))
    return w.cast(draw, dtype)


@spells("random_standard_normal", "truncated_normal")
def _normal(
    w: Writer, node: Operation, sizes: Ref, mean: float = 0, stddev: float = 1, **_: Any
) -> Ref:
    return _scaled(w, node.operation.title().replace("_", ""), node, sizes, stddev, mean)


@spells("glorot_uniform")
def _glorot(w: Writer, node: Operation, sizes: Ref, **_: Any) -> Ref:
    if (shape := sizes.spec.ints()) is None:
        raise errors.NotImplementedError("the shape must be a constant")
    bound = glorot_bound(shape)
    return _scaled(w, "RandomUniform", node, sizes, 2 * bound, -bound)


@spells("multinomial")
def _multinomial(w: Writer, node: Operation, logits: Ref, count: Ref, **_: Any) -> Ref:
    logits = logits if logits.dtype.is_floating else w.cast(logits, Types.float64)
    draw = w("Multinomial", logits, w.integers(count, 0), gives=Types.int64, **_seeds(node))
    return w.cast(draw, value_dtype(node))


@spells("random_shuffle")
def _shuffle(w: Writer, node: Operation, x: Ref, **_: Any) -> Ref:
    return w("RandomShuffle", x, **_seeds(node))


@spells("uniform_candidate_sampler", "log_uniform_candidate_sampler")
def _candidates(w: Writer, node: Operation, classes: Ref, seed: Any = None, **attrs: Any) -> Ref:
    op_type = node.operation.title().replace("_", "")
    return w(op_type, w.cast(classes, Types.int64), **attrs, **_seeds(node))


@spells("check_numerics")
def _check_numerics(w: Writer, node: Operation, x: Ref, message: str = "") -> Ref:
    return w("CheckNumerics", x, message=message)


@spells("print")
def _print(w: Writer, node: Operation, x: Ref, *data: Ref, message: str | None = None) -> Ref:
    if not all(item.dtype for item in (x, *data)):
        raise errors.NotImplementedError("TensorFlow prints only tensors that have a value")
    return w("Print", x, data, message=message, summarize=_ALL)


@spells("print_data")
def _print_data(w: Writer, node: Operation, x: Ref, *data: Ref, tally: str, **attrs: Any) -> Ref:
    return w("Print", x, data, **attrs)


@spells("assert_equal")
def _assert_equal(
    w: Writer, node: Operation, x: Ref, y: Ref, *data: Ref, message: Any = None, **attrs: Any
) -> Ref:
    equal = w("Reshape", w("Equal", x, y, gives=Types.boolean), [-1])
    shown = [str(message or "assertion failed:"), *(data or (x, y))]
    return w("Assert", w("All", equal, 0), shown, summarize=attrs.get("summarize"))
