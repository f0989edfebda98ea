"""Programs whose export must run as they do, whoever imports it.

Each takes a float matrix `x` of shape [2, 3] and a boolean `p`, and returns what to fetch.
"""

import numpy as np

import tensorstream_jax as ts

X = np.float32([[0.5, -1.5, 2.0], [-3.5, 4.0, 0.25]])
FILTER = np.linspace(-1, 1, 8, dtype="f").reshape(2, 2, 1, 2)


def whole(x):
    return ts.cast(x * 2, "int32")


def image(x):
    return ts.reshape(x, [1, 2, 3, 1])


def writes_in_branches(x, p):
    v = ts.variable(1.0, name="v")
    return ts.cond(p, lambda: v.assign_add(1.0), lambda: v.assign(v * 10))


def branches_without_values(x, p):
    v = ts.variable(1.0, name="v")
    return ts.cond(p, lambda: ts.group([v.assign_add(1.0)]), ts.no_op)


def swap(x, p):
    a, b = ts.variable(1.0, name="a"), ts.variable(2.0, name="b")
    return ts.group([a.assign(a + b), b.assign(a), a.assign_add(b)])


def read_after_write_in_a_group(x, p):
    a, b = ts.variable(1.0, name="a"), ts.variable(2.0, name="b")
    return ts.group([ts.group([a.assign_add(1.0), a.assign_add(2.0)]), b.assign(a * 3)])


def branch_writes_in_a_group(x, p):
    a, b = ts.variable(1.0, name="a"), ts.variable(2.0, name="b")
    return ts.group([a.assign_add(1.0), ts.cond(p, lambda: a.assign_sub(5.0), 0.0), b.assign(a)])


def initializer_reads_a_variable(x, p):
    return ts.variable(ts.variable([1.0, 2.0]) * 2) + 1


def read_afresh(x, p):
    v = ts.variable(1.0, name="v")
    before = v * 1
    with ts.control_dependencies([before]):
        first = v.assign_add(1.0)
    with ts.control_dependencies([first]):
        second = v.assign_add(1.0)
    with ts.control_dependencies([second]):
        return ts.stack([before, first, second, v * 1])


def scatter(x, p):
    table = ts.variable(np.zeros((3, 3), "f"), name="table")
    return ts.group([ts.scatter_update(table, [2, 0], x), ts.scatter_add(table, [1, 1], x)])


def half_precision_step(x, p):
    weight = ts.variable(np.float16([1, 2, 3]), dtype="float16", name="w")
    gradient = ts.cast(x[0] * 0.001, "float16")
    return ts.train.AdamOptimizer(0.25).apply_gradients([(gradient, weight)])


def optimizing(optimizer):
    def program(x, p):
        a, b = ts.variable(X + 1, name="a"), ts.variable(X - 1, name="b")
        step = ts.train.get_or_create_global_step()
        return optimizer().apply_gradients([(b * x, a), (a * x, b)], step)

    return program


PROGRAMS = {
    "integer division": lambda x, p: [whole(x) / 2, whole(x) // -2, whole(x) % 3, x / 2],
    "where on leading axes": lambda x, p: ts.where([True, False], x, -1.0),
    "where with a scalar": lambda x, p: ts.where(p, x, [1.0, 2.0, 3.0]),
    "broadcasting add_n": lambda x, p: ts.add_n([x, 1.0, x]),
    "reductions": lambda x, p: [
        ts.reduce_max(x),
        ts.reduce_min(x, [0]),
        ts.reduce_any(x > 3, 1),
        ts.reduce_all(p),
        ts.reduce_mean(whole(x), -1, keepdims=True),
        ts.cumsum(x, 1, exclusive=True, reverse=True),
        ts.argmin(x, 1, output_type="int64"),
    ],
    "subscripts": lambda x, p: [x[-1], x[1:], x[:, ::-1], x[None, ..., whole(x)[0, 0]], x[0, 1:-1]],
    "arrangements": lambda x, p: [
        ts.transpose(x),
        ts.tile(x[0, 0], [2, 1]),
        ts.pad(x, [[1, 0], [0, 2]], "REFLECT"),
        ts.reverse(x, [1]),
        ts.concat([x], 1),
        ts.squeeze(ts.expand_dims(x)),
        ts.gather_nd(x, [[1, 2]]),
        ts.gather_nd(x, [[2], [0]], batch_dims=1),
        *ts.split(x, [1, -1], 1),
    ],
    "made from sizes": lambda x, p: [
        ts.range(ts.size(x)),
        ts.eye(ts.rank(x), 3),
        ts.zeros_like(x, "int8"),
        ts.one_hot(whole(x), 3, axis=1),
        ts.linspace(0.0, x[0, 2], 3),
    ],
    "products": lambda x, p: [
        ts.matmul(x, x, transpose_b=True),
        ts.einsum("ij,kj,...k", x, x, x[:, 0]),
        ts.tensordot(ts.reshape(x, [2, 3]), X, [[0], [0]]),
        ts.unsorted_segment_sum(x, [1, 1], 2),
    ],
    "activations": lambda x, p: [
        ts.nn.softmax(x, 0),
        ts.nn.log_softmax(x, 0),
        ts.nn.relu(x) + ts.nn.elu(x) + ts.nn.gelu(x) + ts.nn.softplus(x) + ts.sec(x),
        ts.nn.in_top_k(x, np.int64([0, 2]), 2),
        *ts.nn.top_k(x, 2),
    ],
    "losses": lambda x, p: [
        ts.nn.softmax_cross_entropy_with_logits([0.0, 0.5, 0.5], x),
        ts.nn.sparse_softmax_cross_entropy_with_logits([[2, 0]], x[None]),
    ],
    "windows": lambda x, p: [
        ts.nn.conv2d(image(x), FILTER, [1, 1, 2, 1], "SAME"),
        ts.nn.depthwise_conv2d(image(x), FILTER, 1, "VALID"),
        ts.nn.conv2d_transpose(image(x), FILTER.reshape(2, 2, 2, 1), [1, 4, 6, 2], 2),
        ts.nn.max_pool(image(x), 2, 1, "SAME") + ts.nn.avg_pool(image(x), 2, 1, "SAME"),
    ],
    "constants": lambda x, p: [
        ts.constant(['a"b\n', "é"]) + "!",
        *(ts.constant([1, 0], dtype) for dtype in ("float16", "uint16", "int64", "boolean")),
        *(ts.constant(1.1, dtype) for dtype in ("bfloat16", "float32", "float64", "int8")),
        ts.placeholder_with_default(x + 1, None),
    ],
    "a branch that cannot run": lambda x, p: ts.cond(
        ts.size(x) > 0, x + 1, ts.check_numerics(x / 0, "never")
    ),
    "case": lambda x, p: ts.case([(x[0, 0] > 1, lambda: x), (p, lambda: -x)], lambda: x * 2),
    "nested branches": lambda x, p: ts.cond(
        p, lambda: [x, ts.cond(x[0, 0] > 1, x + 1, x + 2)], lambda: [-x, x * 3]
    ),
    "writes in branches": writes_in_branches,
    "branches without values": branches_without_values,
    "swap": swap,
    "read after write in a group": read_after_write_in_a_group,
    "branch writes in a group": branch_writes_in_a_group,
    "initializer reads a variable": initializer_reads_a_variable,
    "read afresh": read_afresh,
    "scatter": scatter,
    "sorting": lambda x, p: [ts.sort(x, 0), ts.argsort(ts.cast(x, "int32"), -1, "DESCENDING")],
    "masks": lambda x, p: [ts.band_part(x, 9, 0), ts.boolean_mask(x, x > 1)],
    "resize": lambda x, p: ts.image.resize(ts.reshape(x, [-1, 3, 1]), [3, 2], "area", True),
    "gradient descent": optimizing(lambda: ts.train.GradientDescentOptimizer(0.1)),
    "momentum": optimizing(lambda: ts.train.MomentumOptimizer(0.1, 0.9, use_nesterov=True)),
    "adam": optimizing(lambda: ts.train.AdamOptimizer(0.1)),
    "adam in half precision": half_precision_step,
    "adagrad": optimizing(lambda: ts.train.AdagradOptimizer(0.1)),
    "adadelta": optimizing(lambda: ts.train.AdadeltaOptimizer(1.0)),
    "centered rms prop": optimizing(lambda: ts.train.RMSPropOptimizer(0.1, centered=True)),
}


def check_export(program, shape, load, compare):
    """Run a program here, and its export with the `run(names, feed)` that `load` gives."""
    fetches = program(ts.placeholder("float32", shape, "x"), ts.placeholder("boolean", [], "p"))
    fetches = fetches if isinstance(fetches, list) else [fetches]
    graph, variables = ts.get_default_graph(), ts.global_variables()
    names = [fetch.name for fetch in fetches]
    run_export = load(graph.as_graph_def())
    with ts.session() as sess:
        if variables:
            sess.run(ts.global_variables_initializer())
            run_export(["init"], {})
        for p in (True, False, True):
            feed = {"x": X, "p": p}
            compare(sess.run(fetches, feed_dict=feed), run_export(names, feed))
            for variable in variables:
                name = variable.name.removesuffix(":0")
                compare([sess.run(variable)], run_export([name], {}))
