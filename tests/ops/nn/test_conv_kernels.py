"""The CPU convolution against XLA's own."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tensorstream_jax._ops.nn.conv_kernels import FoldPlan, cpu_conv2d, native_conv2d, plan_folds
from tests.checks import sampled


class Layer(NamedTuple):
    images_shape: tuple
    filter_shape: tuple
    strides: tuple = (1, 1)
    padding: str = "SAME"

    def operands(self, dtype="float32"):
        rng = np.random.default_rng(0)
        return [rng.standard_normal(shape).astype(dtype) for shape in self[:2]]

    def bind(self, conv2d):
        return partial(conv2d, strides=self.strides, padding=self.padding, precision="highest")

    def plan(self, dtype="float32"):
        return plan_folds(*self.operands(dtype), self.strides, self.padding)


def random_layer(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(18, 30, size=2).tolist()
    in_channels, out_channels = rng.choice([1, 2, 3, 4, 8, 16], size=2).tolist()
    return Layer(
        (16, height, width, in_channels),
        (int(rng.integers(1, 7)), int(rng.integers(3, 8)), in_channels, out_channels),
        tuple(rng.choice([1, 1, 2, 2, 3], size=2).tolist()),
        ["SAME", "VALID"][seed % 2],
    )


RANDOM_LAYERS = [layer for layer in map(random_layer, range(8)) if layer.plan() != FoldPlan()]
EDGE_LAYERS = {
    "filter larger than image": Layer((64, 3, 3, 1), (5, 7, 1, 2)),
    "one output column": Layer((64, 20, 4, 2), (3, 4, 2, 2), (2, 2), "VALID"),
    "rows skipped by stride": Layer((16, 20, 20, 1), (1, 3, 1, 2), (3, 1)),
    "only the forward pass folded": Layer((16, 15, 15, 4), (3, 3, 4, 4), (2, 2)),
    "unread far edges": Layer((16, 21, 21, 1), (4, 4, 1, 2), (3, 3), "VALID"),
}
THIN = Layer((8, 17, 19, 2), (4, 5, 2, 4), (2, 2))


def assert_agrees(layer, transform, operands=None, tolerance=1e-4):
    """Compare `transform(conv)(*operands)` between the two kernels."""
    operands = layer.operands() if operands is None else operands
    functions = [transform(layer.bind(conv2d)) for conv2d in (cpu_conv2d, native_conv2d)]
    # One program for both, since compiling takes most of the time.
    actual, expected = jax.jit(lambda *xs: [jax.tree.leaves(f(*xs)) for f in functions])(*operands)
    for ours, native in zip(actual, expected, strict=True):
        scale = np.abs(native[np.isfinite(native)]).max(initial=0)
        np.testing.assert_allclose(ours, native, rtol=0, atol=tolerance * scale, strict=True)


def gradients(conv):
    return jax.grad(lambda *operands: jnp.square(conv(*operands)).sum(), argnums=(0, 1))


def value_and_gradients(conv):
    return lambda *operands: (conv(*operands), gradients(conv)(*operands))


def second_derivatives(conv):
    def gradient_norm(*operands):
        return sum(jnp.square(gradient).sum() for gradient in gradients(conv)(*operands))

    return jax.grad(gradient_norm, argnums=(0, 1))


def test_layers_reach_every_formulation():
    plans = [layer.plan() for layer in (*RANDOM_LAYERS, *EDGE_LAYERS.values())]
    folded_passes = {(plan.forward is not None, plan.input_gradient is not None) for plan in plans}
    assert folded_passes == {(True, True), (True, False), (False, True)}
    assert {plan.input_gradient.columns for plan in plans if plan.input_gradient} >= {1, 2, 4, 8}


@pytest.mark.parametrize("layer", sampled(RANDOM_LAYERS, 4), ids=str)
def test_value_and_gradients_on_random_layers(layer):
    assert_agrees(layer, value_and_gradients)


@pytest.mark.parametrize("layer", EDGE_LAYERS.values(), ids=EDGE_LAYERS)
def test_value_and_gradients_at_the_edges(layer):
    assert_agrees(layer, value_and_gradients)


@pytest.mark.parametrize("layer", sampled([THIN, RANDOM_LAYERS[0]], 2), ids=str)
def test_second_derivatives(layer):
    assert_agrees(layer, second_derivatives)


def test_gradient_for_each_operand_alone():
    def separately(conv):
        return lambda images, filter: (
            jax.grad(lambda x: jnp.square(conv(x, filter)).sum())(images),
            jax.grad(lambda x: jnp.square(conv(images, x)).sum())(filter),
        )

    assert_agrees(THIN, separately)


def test_forward_mode():
    assert_agrees(THIN, lambda conv: lambda *operands: jax.jvp(conv, operands, operands))


def test_under_vmap():
    operands = [np.stack([x, 1 - x]) for x in THIN.operands()]
    assert_agrees(THIN, lambda conv: jax.vmap(value_and_gradients(conv)), operands)


def test_gradients_through_scan():
    def scanned(conv):
        def total(images, filter):
            def step(scale, _):
                return scale / 2, conv(images * scale, filter)

            return jax.lax.scan(step, 1.0, length=2)[1]

        return gradients(total)

    assert_agrees(THIN, scanned)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 2e-2), ("float64", 1e-12)])
def test_other_dtypes(dtype, tolerance):
    with jax.enable_x64(True):
        assert_agrees(THIN, value_and_gradients, THIN.operands(dtype), tolerance)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_pixel_reaches_only_its_own_windows(value):
    assert THIN.plan().forward is not None
    images, filter = THIN.operands()
    images[0, 8, 8, 0] = value
    assert_agrees(THIN, lambda conv: conv, (images, filter))


def test_empty_batch():
    assert_agrees(THIN._replace(images_shape=(0, 17, 19, 2)), value_and_gradients)


def test_exports_with_a_symbolic_batch():
    images, filter = THIN.operands()
    any_batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 17, 19, 2"), images.dtype)
    assert_agrees(THIN, lambda conv: jax.export.export(jax.jit(conv))(any_batch, filter).call)


@pytest.mark.parametrize(
    ("layer", "dtype"),
    [
        pytest.param(Layer((8, 16, 16, 32), (3, 3, 32, 32)), "float32", id="wide"),
        pytest.param(Layer((8, 16, 16, 2), (1, 1, 2, 2)), "float32", id="pointwise"),
        pytest.param(Layer((1, 8, 8, 1), (3, 3, 1, 2)), "float32", id="tiny"),
        pytest.param(THIN, "float64", id="float64"),
    ],
)
def test_layers_that_would_not_gain_keep_the_native_kernel(layer, dtype):
    assert layer.plan(dtype) == FoldPlan()
