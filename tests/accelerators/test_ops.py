"""Every op, and its gradient, lowers for CUDA and for a TPU."""

import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._compiler.options import PRECISIONS
from tensorstream_jax._core.registry import OPS, SMALL, Kind
from tensorstream_jax._graph.nodes import dependencies, post_order
from tensorstream_jax._graph.tensor import node_def
from tests.accelerators.exporting import lowered
from tests.accelerators.faults import faults, precisions
from tests.accelerators.uses import CUTTING, FACTORS, PRODUCTS, SAMPLERS, USES, updates, uses
from tests.checks import sampled
from tests.differential.inputs import DTYPES

pytestmark = pytest.mark.cpu_only("its devices are stand-ins")

NOT_LOWERED = {
    "runs on the host": """
        coordinates unique decode_png decode_jpg decode_image encode_png summary py_func
        save_ts restore_ts""",
    "gives sizes, which are known while tracing": """
        shape shape_n size rank reduced_shape broadcast_gradient_args unit_axes""",
    "is an argument or a literal, or has no value": "const placeholder_with_default no_op",
    "stands for what a file could not hold, and raises": "unsupported unsaved unsaved_outputs",
}
# The ops of one run are lowered together, which is several times quicker.
TOGETHER = [name for name in USES if name not in (*CUTTING, *SAMPLERS, "recompute_grad")]


def is_traced(node, traced):
    """Whether a node reaches XLA, given those before it that do. Small constants fold."""
    op = node_def(node).op
    if op.kind not in (Kind.PURE, Kind.CONSTANT) or not traced.isdisjoint(dependencies(node)):
        return True
    return op.kind is Kind.PURE and (not op.folds or np.prod(node.shape.as_list()) > SMALL)


def test_no_op_is_left_out_without_a_reason():
    fetches = [*uses(USES)[0].values(), *updates()[0]]
    traced = set()
    for node in post_order(map(ts.convert_to_tensor, fetches), dependencies):
        if is_traced(node, traced):
            traced.add(node)
    excused = set(" ".join(NOT_LOWERED.values()).split())
    assert {op.name for op in OPS.values()} - {n.operation for n in traced} - excused == set()
    assert excused <= OPS.keys()


# For a GPU, JAX takes the second derivative of a float64 `max_pool` in float32, and says so.
@pytest.mark.filterwarnings("ignore:Using reduced precision for gradient of reduce-window")
@pytest.mark.parametrize("dtype", sampled(DTYPES, 4))
def test_ops_and_their_gradients(dtype):
    # 64-bit mode, as int64 labels bring it about, must not draw float64 into other ops.
    fetches, feed = uses(TOGETHER, dtype)
    labels = ts.placeholder("int64")
    [*_, on_tpu] = modules = lowered([fetches, labels * 2], feed | {labels: 1})
    assert faults(modules) == set()
    assert on_tpu.is_refused == (dtype == "float64")


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
def test_updates(dtype):
    [*_, on_tpu] = modules = lowered(*updates(dtype))
    assert faults(modules) == set()
    assert on_tpu.is_refused == (dtype == "float64")


@pytest.mark.parametrize("name", CUTTING)
def test_all_stages_of_a_run_that_needs_the_host(name):
    modules = lowered(*uses([name]))
    assert faults(modules) == set()
    assert [module.platform for module in modules].count("tpu") > 1


def test_recomputation_keeps_the_barrier_that_it_needs_on_every_platform():
    x = ts.placeholder("float32", [2, 2])
    slope = ts.gradients(ts.recompute_grad(lambda x: ts.tanh(x @ x))(x), [x])
    for module in lowered(slope, {x: np.eye(2)}):
        assert faults([module]) == {"a barrier"}


def test_candidate_samplers():
    assert faults(lowered(*uses(SAMPLERS))) == set()


@pytest.mark.parametrize("precision", sampled(PRECISIONS[1:], 3))
def test_products_have_the_sessions_precision(precision):
    modules = lowered(*uses(PRODUCTS), precision=precision)
    assert faults(modules, precision) == set()
    operand = "f32" if precision == "tf32" else "bf16"
    for name, module in itertools.product(["convolution", "dot_general"], modules):
        assert re.search(rf"stablehlo\.{name}.* : \(tensor<[\dx]*{operand}>", module.text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("precision", "expected"), list(zip(PRECISIONS, ["HIGHEST", "HIGH", "DEFAULT", "HIGHEST"]))
)
def test_so_have_those_of_jax_functions_whose_operands_stay_float32(precision, expected):
    optax = pytest.importorskip("optax")
    w = ts.variable(ts.ones([2, 2]))
    squaring = optax.stateless(lambda grads, _: jax.tree.map(lambda g: g @ g, grads))
    train = ts.train.OptaxOptimizer(squaring).minimize(ts.reduce_sum(w * w))
    for fetch in (train, ts.gradients(ts.from_jax(jnp.matmul)(w, w), [w])):
        assert list(map(precisions, lowered(fetch, precision=precision))) == [{expected}] * 2


@pytest.mark.slow
def test_no_other_op_hides_a_product_from_the_sessions_precision():
    others = [name for name in TOGETHER if name not in (*PRODUCTS, *FACTORS)]
    assert faults(lowered(*uses(others), precision="tf32"), "tf32") == set()


@pytest.mark.slow
@pytest.mark.parametrize("precision", PRECISIONS[1:])
def test_factors_lose_no_digits_to_a_lower_precision(precision):
    assert faults(lowered(*uses(FACTORS), precision=precision), "float32") == set()


@pytest.mark.slow
@pytest.mark.parametrize("precision", PRECISIONS)
def test_second_derivatives(precision):
    def curvatures(names):
        fetches, feed = uses(names)
        slopes = [ts.reduce_sum(g * g) for (_, key), g in fetches.items() if key != "value"]
        found = ts.gradients(ts.add_n(slopes), list(feed))
        return lowered([g for g in found if g is not None], feed, precision=precision)

    assert faults(curvatures([*PRODUCTS, "max_pool", "avg_pool"]), precision) == set()
    if precision == "float32":
        assert faults(curvatures(FACTORS)) == set()
