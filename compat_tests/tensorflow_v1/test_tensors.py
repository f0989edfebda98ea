"""Dtypes, shapes, names, operators and graphs."""

import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import Static, Unnamed, numbers, on_both, raised

DTYPES = "bfloat16 half float16 float32 float64 double int8 int16 int32 int64 uint8 uint16 uint32"


@pytest.mark.parametrize("name", [*DTYPES.split(), "uint64", "bool", "string"])
@on_both
def test_dtypes(tf, name):
    dtype = getattr(tf, name)
    facts = dtype.name, str(dtype), repr(dtype), dtype.is_floating, dtype.is_integer, dtype.is_bool
    limits = (float(dtype.min), float(dtype.max), dtype.size) if facts[3] or facts[4] else None
    same = dtype == dtype.as_numpy_dtype, dtype == dtype.name, dtype != tf.int8, dtype == "other"
    found = tf.as_dtype(dtype.name) is dtype, isinstance(dtype, tf.DType)
    return facts, limits, same, found, Static(tf.placeholder(dtype))


@on_both
def test_shapes(tf):
    shape = tf.placeholder(tf.float32, [None, 3, 4]).get_shape()
    unknown = tf.TensorShape(None)
    return [
        [str(item) for item in (shape, shape[1:], shape[2:], shape[:0], unknown, *shape)],
        [repr(item) for item in (shape, unknown, shape[0], shape[1] * shape[2], 2 * shape[0])],
        [shape[0].value, shape[-1].value, int(shape[1]), (shape[2] // 2 - 1).value, len(shape)],
        [shape.as_list(), shape.ndims, shape[1:].num_elements(), [d.value for d in shape.dims]],
        [shape.is_fully_defined(), shape.is_compatible_with([2, 3, None]), shape[1] == 3],
        [
            str(shape.merge_with([2, None, 4])),
            str(shape.concatenate([5])),
            str(shape[1:] + shape[:1]),
        ],
        [str(unknown.with_rank(2)), tf.dimension_value(tf.Dimension(5)), list(range(shape[1]))],
        [raised(tf, unknown.as_list), raised(tf, int, shape[0]), raised(tf, shape.with_rank, 2)],
        Static(tf.placeholder(tf.float32, [shape[0], shape[1]])),
        tf.constant(1, shape=shape[1:]),
    ]


@on_both
def test_set_shape(tf):
    x = tf.placeholder(tf.float32)
    y = x + 1
    x.set_shape([None, 2])
    y.set_shape([3, None])
    with tf.Session() as sess:
        refused = raised(tf, sess.run, y, {x: [1.0]}), raised(tf, y.set_shape, [4, 2])
    return Static([x, y, y * 2]), refused


@on_both
def test_literals(tf):
    values = [1, 1.5, 2**40, True, "a", [1, 2.5], [], np.ones(2), np.int64(1), [b"x"]]
    return (
        [tf.constant(value) for value in values],
        [tf.convert_to_tensor(value) for value in values],
        tf.constant([1, 2], tf.float64, [2, 3], "filled"),
        tf.convert_to_tensor([tf.constant(1.0), 2]),
        tf.convert_to_tensor(1, dtype_hint=tf.float64),
        raised(tf, tf.convert_to_tensor, tf.constant(1), tf.float32),
        [tf.is_tensor(tf.constant(1)), tf.is_tensor(1), tf.get_static_value(tf.constant([1, 2]))],
        tf.placeholder_with_default(3, []),
    )


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64", "uint8"])
@on_both
def test_operators(tf, dtype):
    a, b = tf.constant([[7, 2], [1, 4]], dtype), tf.constant([2, 3], dtype)
    results = [
        a + b,
        1 + a,
        a - 1,
        9 - a,
        a * b,
        np.array([2, 1]) * a,
        a < b,
        a <= 2,
        a > 3,
        a >= b,
    ]
    if dtype != "uint8":
        results += [a // b, a % b, a**2, 2**a, -a, abs(a), a @ a]
    return results, a / b, 3 / a, tf.constant(0)


@on_both
def test_plain_booleans_count_as_numbers(tf):
    x, mask = tf.constant([1.0, 2.0]), np.array([True, False])
    return x * True, x * mask, tf.constant(3) - mask, tf.add(x, np.True_), tf.equal(x > 1, mask)


@on_both
def test_logic_and_indexing(tf):
    x, p, q = tf.constant(numbers(3, 4, 2)), tf.constant([True, False]), tf.constant([True, True])
    i = tf.constant(1)
    picks = [x[0], x[:, -1], x[..., 1], x[None, 1:, ::2], x[i], x[i:, i], x[: x.shape[2]], x[::-1]]
    return p & q, p | q, p ^ q, ~p, picks, Unnamed(x[x > 0])


@on_both
def test_tensors_are_plain_objects(tf):
    x, y = tf.placeholder(tf.float32, [None, 2], "x"), tf.placeholder(tf.int32)
    return [
        [str(x), repr(x), str(y), repr(y), str(tf.constant(1)), str(x + 1), f"{x}"],
        [x == x, x == y, x != 1, y in [x, y], isinstance(x, tf.Tensor), x.device],
        [raised(tf, bool, x > 0), raised(tf, lambda: x + y)],
    ]


@on_both
def test_names(tf):
    names = []
    for _ in range(2):
        with tf.name_scope("a") as outer:
            x = tf.constant(1.0, name="x") + tf.constant(1.0, name="X")
            with tf.name_scope(None, "b") as inner, tf.name_scope(None) as root:
                names += [outer, inner, root, tf.constant(1)]
            names += [x, tf.Variable(1), tf.Variable(1, name="v"), x + 1]
    with tf.name_scope(outer):
        names += [x + 1, tf.get_default_graph().get_name_scope()]
    return names, tf.constant(1, name="a"), tf.constant(1, name="Const_1"), tf.constant(1)


@on_both
def test_graphs(tf):
    graph = tf.Graph()
    with graph.as_default():
        x = tf.placeholder(tf.float32, name="x")
        inside = tf.get_default_graph() is graph, raised(tf, tf.reset_default_graph)
    y = x * x
    op = graph.get_operation_by_name("mul")
    found = [y.graph is graph, graph.get_tensor_by_name("x:0") is x, op is y.op, op.outputs == [y]]
    refused = [raised(tf, graph.get_tensor_by_name, name) for name in ("x", "z:0", "x:1")]
    refused.append(raised(tf, lambda: y + tf.constant(1.0)))
    graph.finalize()
    refused.append(raised(tf, lambda: y + 1))
    return inside, found, refused, graph.get_operations(), [t.name for t in op.inputs]


@on_both
def test_collections(tf):
    with tf.name_scope("a"):
        x = tf.constant(1)
    for item in (x, tf.constant(2), "text"):
        tf.add_to_collection("things", item)
    tf.add_to_collections([tf.GraphKeys.LOSSES, "more"], x)
    tf.get_collection_ref("more").append(x + 1)
    tf.get_collection_ref(tf.GraphKeys.LOSSES).remove(x)
    keys = [getattr(tf.GraphKeys, key) for key in ("GLOBAL_VARIABLES", "UPDATE_OPS", "WEIGHTS")]
    found = [tf.get_collection(key) for key in ("things", "more", "losses", "none")]
    return found, tf.get_collection("things", "a/"), keys


@on_both
def test_a_collection_itself_serves_as_a_list(tf):
    v = tf.Variable(2.0)
    own = tf.get_collection_ref(tf.GraphKeys.TRAINABLE_VARIABLES)
    sums = own + tf.global_variables(), tf.global_variables() + own
    return sums, own == [v], str(own)[:13], Unnamed(tf.gradients(v * v, own))
