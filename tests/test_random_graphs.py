"""Properties of seeded random graphs: static facts hold, and gradients are right."""

import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_gradient, run, sampled


class Grower:
    """Grows a graph by ops that fit its tensors' true shapes, whatever is statically known.

    A twin graph on constants tells those shapes. The ops are smooth almost everywhere, and keep
    values moderate, so that finite differences are accurate.
    """

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        shapes = [self.random.integers(1, 4, self.random.integers(1, 4)) for _ in range(2)]
        self.values = [self.random.uniform(-1, 1, shape) for shape in shapes]
        self.steps = []
        twins = [ts.constant(value) for value in self.values]
        for _ in range(10):
            sources = len(twins) - 1, self.random.integers(len(twins))
            function = self.pick(self.choices(twins[-1].shape.as_list()))
            self.steps.append((function, sources))
            twins.append(function(*(twins[source] for source in sources)))

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def build(self, *inputs):
        tensors = list(inputs)
        for function, sources in self.steps:
            tensors.append(function(*(tensors[source] for source in sources)))
        return tensors[len(inputs) :]

    def choices(self, shape):
        """Functions of `x`, which has `shape`, and of `y`, an earlier tensor of any shape."""
        unary = self.pick([ts.sin, ts.tanh, ts.sigmoid, ts.atan, ts.negate, ts.abs])
        binary = self.pick([ts.add, ts.sub, ts.mul, ts.maximum, ts.squared_difference])
        scalar_or_more = [
            lambda x, y: unary(x),
            lambda x, y: binary(x, ts.cos(ts.reduce_mean(y))),
            lambda x, y: x / (1 + ts.reduce_sum(y * y)),
            lambda x, y: ts.cond(ts.reduce_sum(y) > 0.01, lambda: ts.sin(x), lambda: x * 0.5),
            lambda x, y: ts.where(x > 0.01, x, ts.fill(ts.shape(x), ts.reduce_mean(y))),
            lambda x, y: ts.stack([x, ts.cos(x)], -1),
            lambda x, y: ts.expand_dims(x, 0),
            lambda x, y: ts.concat([ts.reshape(x, [-1]), ts.reshape(y, [ts.size(y)])[:2]], 0),
        ]
        return scalar_or_more + (self.along_an_axis(shape) if shape else [])

    def along_an_axis(self, shape):
        rank = len(shape)
        axis = self.random.integers(-rank, rank)
        reduce = self.pick([ts.reduce_sum, ts.reduce_mean, ts.reduce_prod])
        keepdims, order = self.pick([False, True]), self.random.permutation(rank)
        indices = self.random.integers(shape[axis], size=self.pick([(), (3,), (1, 2)]))
        one_hot = np.eye(rank, dtype=int)[axis]
        weights = self.random.uniform(-1, 1, (shape[-1], 2))
        return [
            lambda x, y: reduce(ts.tanh(x), axis, keepdims),
            lambda x, y: ts.transpose(x, order),
            lambda x, y: ts.gather(x, indices, axis=axis),
            lambda x, y: ts.tile(x, 1 + one_hot),
            lambda x, y: ts.pad(x, np.outer(one_hot, [1, 0]), "SYMMETRIC"),
            lambda x, y: ts.concat([x, ts.sin(x)], axis),
            lambda x, y: ts.split(x, [1, -1], axis)[0],
            lambda x, y: ts.unstack(x, shape[axis], axis)[-1],
            lambda x, y: ts.slice(x, one_hot * (shape[axis] // 2), [-1] * rank),
            lambda x, y: ts.strided_slice(x, [-1], [-99], [-2]),
            lambda x, y: x[..., None, ::-1][0],
            lambda x, y: ts.reshape(x, [ts.shape(x)[axis], -1]),
            lambda x, y: ts.squeeze(x[None], 0) - ts.reduce_mean(x, axis, keepdims=True) / 2,
            lambda x, y: ts.cumprod(ts.cos(x), axis, exclusive=keepdims),
            lambda x, y: ts.nn.log_softmax(x, axis),
            lambda x, y: ts.matmul(x[None], weights),
        ]

    def vague(self, shape):
        """`shape` with some sizes, or the rank, forgotten."""
        return self.pick([None, *[[self.pick([size, None]) for size in shape]] * 3])


@pytest.mark.parametrize("seed", sampled(range(30), 4))
def test_static_shapes_and_dtypes_never_contradict_the_result(seed):
    grower = Grower(seed)
    inputs = [ts.placeholder("float64", grower.vague(value.shape)) for value in grower.values]
    first = len(ts.get_default_graph().nodes)
    results = grower.build(*inputs)
    ts.gradients(results[-1], inputs)
    nodes = list(ts.get_default_graph().nodes.values())[first:]
    values = run(nodes, feed_dict=dict(zip(inputs, grower.values)))
    for node, value in zip(nodes, values):
        if not isinstance(value, list):  # Several outputs, each of which has a node of its own.
            assert node.shape.compatible_with(value.shape), node
            assert node.dtype.as_numpy_dtype == value.dtype, node
            if node.const_value is not None:
                assert_same(value, node.const_value)


@pytest.mark.parametrize("seed", sampled(range(30, 40), 4))
def test_constants_give_what_fed_values_give(seed):
    grower = Grower(seed)
    inputs = [ts.placeholder("float64") for _ in grower.values]
    fetches = grower.build(*inputs), grower.build(*map(ts.constant, grower.values))
    assert_same(*run(*fetches, feed_dict=dict(zip(inputs, grower.values))), tolerance=1e-9)


@pytest.mark.parametrize("seed", sampled(range(40, 60), 4))
def test_gradients_match_finite_differences(seed):
    grower = Grower(seed)
    check_gradient(lambda *inputs: grower.build(*inputs)[-3:], *grower.values)
