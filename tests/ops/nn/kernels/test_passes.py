"""The CPU's forms of a convolution's passes against XLA's own."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec

import tensorstream_jax as ts
from tensorstream_jax._ops.nn.kernels import depthwise, folding, passes, products, winograd
from tensorstream_jax._ops.nn.kernels.layer import Layer
from tests.checks import run, sampled

pytestmark = pytest.mark.cpu_only("an accelerator uses XLA's own convolutions")


def layer_of(images, filter, strides=(1, 1), padding="SAME", dilations=(1, 1)):
    return Layer.padded(images, filter, strides, padding, dilations)._replace(precision="highest")


def random_layer(family, seed):
    rng = np.random.default_rng([seed, len(family)])

    def pick(*choices):
        return int(rng.choice(choices))

    batch, strides, dilations = 2, (pick(1, 2, 3), pick(1, 2, 3)), (1, 1)
    window, channels, features = (pick(1, 2, 3, 4), pick(1, 2, 3)), pick(17, 20), pick(18, 24)
    if family == "thin":
        batch, window = 32, (pick(*range(1, 7)), pick(*range(4, 8)))
        channels, features = pick(1, 2, 3, 4), pick(1, 2, 4, 8)
    elif family == "wide":
        batch, window, channels, features = 3, (pick(3, 5), pick(3, 4)), pick(60, 64), pick(58, 66)
        strides = 1, pick(1, 1, 2)
    elif family == "depthwise":
        channels, dilations = pick(2, 5, 8), (pick(1, 2, 3), pick(1, 2))
        features = channels * pick(1, 2, 3)
    elif family == "first":
        window, channels, features = (pick(2, 3), pick(1, 3)), pick(1, 2, 3), 32
    elif family == "last":
        strides, features = (1, 1), pick(1, 2, 3)
    elif family == "pointwise":
        window = 1, 1
    elif family == "grouped":
        channels, features = 6, 9
    taken = {"depthwise": 1, "grouped": 2}.get(family, channels)
    images = batch, pick(*range(14, 22)), pick(*range(16, 22)), channels
    filter = *window, taken, features
    return layer_of(images, filter, strides, ["SAME", "VALID"][seed % 2], dilations)


FAMILIES = ["thin", "wide", "depthwise", "first", "last", "pointwise", "grouped", "ordinary"]
RANDOM_LAYERS = [random_layer(family, seed) for family in FAMILIES for seed in range(5)]
EDGE_LAYERS = {
    "filter larger than image": layer_of((64, 3, 3, 1), (5, 7, 1, 2)),
    "one output column": layer_of((64, 20, 4, 2), (3, 4, 2, 2), (2, 2), "VALID"),
    "rows skipped by stride": layer_of((16, 20, 20, 1), (1, 3, 1, 2), (3, 1)),
    "unread far edges": layer_of((16, 21, 21, 1), (4, 4, 1, 2), (3, 3), "VALID"),
    "stride beyond the image": layer_of((2, 2, 1, 20), (3, 3, 20, 18), (3, 2)),
    "taps that meet only padding": layer_of((2, 2, 3, 4), (3, 3, 1, 4), (2, 2), "SAME", (3, 4)),
    "a stride's phases in tiles": layer_of((2, 25, 24, 64), (6, 5, 64, 96), (2, 2)),
    "dilated in tiles": layer_of((2, 24, 23, 60), (3, 3, 60, 58), dilations=(1, 2)),
    "dilated by window": layer_of((2, 9, 8, 2), (3, 3, 2, 20), dilations=(2, 3)),
    "dilated by tap": layer_of((2, 9, 8, 20), (3, 3, 20, 2), (1, 1), "VALID", (3, 2)),
    "dilated with strides": layer_of((2, 15, 14, 6), (3, 2, 2, 9), (2, 3), "SAME", (3, 2)),
    "empty batch": layer_of((0, 17, 19, 2), (4, 5, 2, 4)),
}
FORMS = {
    "folded": layer_of((8, 17, 19, 2), (4, 5, 2, 4), (2, 2)),
    "three rows in tiles": layer_of((2, 12, 11, 60), (3, 3, 60, 58)),
    "depthwise": layer_of((2, 9, 21, 3), (3, 2, 1, 6), (2, 2)),
    "five rows in tiles": layer_of((2, 11, 12, 26), (5, 5, 26, 24)),
    "by window, and back by tap": layer_of((2, 7, 8, 2), (3, 3, 2, 20)),
    "pointwise": layer_of((2, 7, 8, 20), (1, 1, 20, 18), (2, 1)),
}
one_form_quickly = pytest.mark.parametrize("name", sampled(list(FORMS), len(FORMS)))


def operands_of(layer, dtype="float32"):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape).astype(dtype) for shape in (layer.images, layer.filter)]


def assert_close(actual, expected, tolerance=1e-5):
    for ours, plain in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        scale = np.abs(plain[np.isfinite(plain)]).max(initial=0)
        np.testing.assert_allclose(ours, plain, rtol=0, atol=tolerance * scale, strict=True)


def assert_agrees(layer, transform, operands=None, tolerance=1e-5):
    """Compare `transform(convolve)(*operands)` between the two."""
    functions = transform(partial(passes.forward, layer)), transform(layer.forward)
    # One program for both, since compiling takes most of the time.
    both = jax.jit(lambda *xs: [function(*xs) for function in functions])
    assert_close(*both(*(operands or operands_of(layer))), tolerance)


def gradients(convolve):
    return jax.grad(lambda *operands: jnp.square(convolve(*operands)).sum(), argnums=(0, 1))


def value_and_gradients(convolve):
    return lambda *operands: (convolve(*operands), gradients(convolve)(*operands))


def second_derivatives(convolve):
    def gradient_norm(*operands):
        return sum(jnp.square(gradient).sum() for gradient in gradients(convolve)(*operands))

    return jax.grad(gradient_norm, argnums=(0, 1))


@pytest.mark.parametrize(
    ("module", "form", "name"),
    [
        (folding, "forward", "folded"),
        (folding, "input_gradient", "folded"),
        (winograd, "forward", "three rows in tiles"),
        (winograd, "filter_gradient", "five rows in tiles"),
        (depthwise, "forward", "depthwise"),
        (depthwise, "filter_gradient", "depthwise"),
        (products, "by_window", "by window, and back by tap"),
        (products, "by_tap", "by window, and back by tap"),
        (products, "filter_gradient", "pointwise"),
    ],
)
def test_the_layers_reach_their_forms_on_the_cpu_alone(monkeypatch, module, form, name):
    def reached(*_):
        raise LookupError(form)

    monkeypatch.setattr(module, form, reached)
    # JAX keeps the code of the layers that other tests use.
    layer = FORMS[name]._replace(images=(9, *FORMS[name].images[1:]))
    function = jax.jit(value_and_gradients(partial(passes.forward, layer)))
    traced = function.trace(*operands_of(layer))
    assert traced.lower(lowering_platforms=("cuda",)).as_text().count("stablehlo.convolution") >= 3
    with pytest.raises(LookupError, match=form):
        traced.lower(lowering_platforms=("cpu",))


@pytest.mark.parametrize("layer", sampled(RANDOM_LAYERS, 7), ids=str)
def test_value_and_gradients_on_random_layers(layer):
    assert_agrees(layer, value_and_gradients)


@pytest.mark.parametrize("name", sampled(list(EDGE_LAYERS), 4))
def test_value_and_gradients_at_the_edges(name):
    assert_agrees(EDGE_LAYERS[name], value_and_gradients)


@one_form_quickly
def test_second_derivatives_and_forward_mode(name):
    def derivatives(convolve):
        return lambda *xs: (second_derivatives(convolve)(*xs), jax.jvp(convolve, xs, xs))

    assert_agrees(FORMS[name], derivatives)


@pytest.mark.parametrize("name", sampled(list(FORMS), 2))
def test_a_number_that_is_not_finite_reaches_only_the_products_that_it_is_in(name):
    layer = FORMS[name]

    def by_group(images, filter):
        # In one grouped convolution, XLA lets a NaN cross between the groups.
        groups = zip(*(jnp.split(x, layer.groups, axis=3) for x in (images, filter)))
        return jnp.concatenate([layer._replace(groups=1).forward(*own) for own in groups], axis=3)

    def all_passes(convolve, images, filter, gradient):
        output, pull_back = jax.vjp(convolve, images, filter)
        return output, *pull_back(gradient)

    kernels = partial(passes.forward, layer), by_group
    both = jax.jit(lambda *xs: [all_passes(convolve, *xs) for convolve in kernels])
    assert_close(*both(*operands_of(layer), np.ones(layer.output, np.float32)))
    for value in (np.nan, np.inf):
        for spoiled in (0, 2):
            operands = [*operands_of(layer), np.ones(layer.output, np.float32)]
            operands[spoiled][0, 2, 2, 0] = value
            actual, expected = both(*operands)
            assert not all(np.isfinite(result).all() for result in expected)
            assert_close(actual, expected)


@pytest.mark.parametrize("name", sampled(["three rows in tiles", "five rows in tiles"], 2))
def test_tiles_keep_zeros_and_ties(name):
    layer = FORMS[name]
    images, filter = operands_of(layer)
    images[0, 3:] = 0
    images[1, 3:] = images[1, 0, 0]
    output = np.asarray(passes.forward(layer, images, filter))
    assert not output[0, 3 + len(filter) // 2 :].any()
    assert (output[1, 5:9, 5] == output[1, 5, 5]).all()


def graph_of(layer):
    images, filter = (ts.placeholder("float32", shape) for shape in (layer.images, layer.filter))
    strides = [1, *layer.strides, 1]
    return ts.nn.conv2d(images, filter, strides, "SAME"), images, filter


@one_form_quickly
@pytest.mark.parametrize("axes", [(1, None), pytest.param((0, 0), marks=pytest.mark.slow)])
def test_vmap_through_to_jax(name, axes):
    layer = FORMS[name]
    output, *inputs = graph_of(layer)
    function, _ = ts.to_jax(output, inputs)
    stacked = [
        x if axis is None else np.stack([x, 1 - x], axis)
        for x, axis in zip(operands_of(layer), axes)
    ]
    actual, expected = (
        jax.jit(jax.vmap(value_and_gradients(convolve), axes))(*stacked)
        for convolve in (partial(function, {}), layer.forward)
    )
    assert_close(actual, expected)


@one_form_quickly
def test_a_session_agrees(name):
    layer = FORMS[name]
    output, *inputs = graph_of(layer)
    operands = operands_of(layer)
    actual = run([output, *ts.gradients(output**2, inputs)], feed_dict=dict(zip(inputs, operands)))
    assert_close(actual, jax.jit(value_and_gradients(layer.forward))(*operands))


def test_gradients_under_shard_map():
    layer, mesh = FORMS["pointwise"], jax.make_mesh((1,), ("batch",), (jax.sharding.AxisType.Auto,))
    specs = {
        "in_specs": (PartitionSpec("batch"), PartitionSpec()),
        "out_specs": PartitionSpec("batch"),
    }
    assert_agrees(layer, lambda convolve: gradients(jax.shard_map(convolve, mesh=mesh, **specs)))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 2e-2), ("float64", 1e-12)])
@one_form_quickly
def test_other_dtypes(name, dtype, tolerance):
    with jax.enable_x64(True):
        small = [x / 8 for x in operands_of(FORMS[name], dtype)]
        assert_agrees(FORMS[name], value_and_gradients, small, tolerance)


def test_exports_with_a_symbolic_batch():
    layer = FORMS["folded"]
    images, filter = operands_of(layer)
    any_batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 17, 19, 2"), images.dtype)

    def convolve(images, filter):
        return passes.forward(layer._replace(images=images.shape), images, filter)

    exported = jax.export.export(jax.jit(convolve))(any_batch, filter)
    assert_close(exported.call(images, filter), layer.forward(images, filter))
