"""What is tuned for the CPU stays there, and the checks for that can fail."""

import re
from collections import Counter

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tests.accelerators.exporting import ACCELERATORS, CPU, Module, exporting, lowered, module_text
from tests.accelerators.faults import faults
from tests.accelerators.uses import uses
from tests.checks import sampled

pytestmark = pytest.mark.cpu_only("its devices are stand-ins")


def heavy_ops(module):
    names = "convolution|dot_general|reduce_window|select_and_scatter"
    return Counter(re.findall(rf"stablehlo\.({names})\b", module.text))


def test_the_checks_find_what_a_cpu_gets():
    found = faults(lowered(*uses(["cholesky", "div", "matmul", "max_pool"]), CPU))
    assert found >= {
        "a barrier",
        "a call of lapack_spotrf_ffi",
        "a form from windows",
        "a product at precision DEFAULT",
        "the option xla_backend_optimization_level",
    }


def test_the_checks_find_float64_that_a_tpu_would_not_refuse():
    modules = [m._replace(is_refused=False) for m in lowered(*uses(["exp"], "float64"))]
    assert "exponential in float64" in faults(modules)


@pytest.mark.parametrize(
    ("convolve", "images", "filter", "stride"),
    [
        (ts.nn.conv2d, (32, 28, 28, 1), (5, 5, 1, 4), 1),
        (ts.nn.conv2d, (32, 16, 16, 128), (3, 3, 128, 128), 1),
        (ts.nn.conv2d, (32, 16, 16, 32), (3, 3, 32, 32), 2),
        (ts.nn.conv2d, (32, 16, 16, 32), (1, 1, 32, 32), 1),
        (ts.nn.depthwise_conv2d, (32, 16, 16, 32), (3, 3, 32, 1), 1),
    ],
)
def test_each_pass_of_a_convolution_is_left_to_xla(convolve, images, filter, stride):
    x, w = ts.placeholder("float32", images), ts.placeholder("float32", filter)
    y = convolve(x, w, [1, stride, stride, 1], "SAME")
    run = ts.gradients(y * y, [x, w]), {x: np.zeros(images), w: np.zeros(filter)}
    assert [heavy_ops(module) for module in lowered(*run)] == [{"convolution": 3}] * 2
    [on_cpu] = lowered(*run, CPU)
    assert heavy_ops(on_cpu) != {"convolution": 3}


@pytest.mark.parametrize("pool", [ts.nn.max_pool, ts.nn.avg_pool])
def test_pooling_is_left_to_xla(pool):
    x = ts.placeholder("float32", [8, 16, 16, 32])
    y = pool(x, 3, 1, "VALID")
    run = ts.gradients(y * y, [x]), {x: np.zeros(x.shape.as_list())}
    for module in lowered(*run):
        assert "reduce_window" in heavy_ops(module)
        assert heavy_ops(module).keys() <= {"reduce_window", "select_and_scatter"}
    [on_cpu] = lowered(*run, CPU)
    assert heavy_ops(on_cpu) != heavy_ops(module)


@pytest.mark.slow
def test_steps_fused_into_a_loop():
    x, w = ts.placeholder("float32", [2, 8, 8, 1]), ts.variable(ts.ones([3, 3, 1, 4]))
    loss = ts.reduce_sum(ts.nn.dropout(ts.nn.conv2d(x, w, [1] * 4, "SAME"), 0.5))
    train = ts.train.AdamOptimizer().minimize(loss)
    ts.session().run(ts.global_variables_initializer())
    with exporting(computes=True) as modules, ts.session() as sess:
        sess.run_steps(train, loss, steps=3, feed_dict={x: np.ones((2, 8, 8, 1))})
    assert faults(modules) == set()
    assert any(re.search(r"stablehlo\.while.*tensor<3x3x1x4xf32>", m.text) for m in modules)


@pytest.mark.parametrize("platform", sampled(ACCELERATORS, 2))
def test_to_jax_under_the_users_own_derivative(platform):
    names = ["avg_pool", "conv2d", "div", "einsum", "matmul", "max_pool", "qr", "svd"]
    fetches, feed = uses(names)
    function, _ = ts.to_jax([fetches[name, "value"] for name in names], list(feed))

    def total(inputs):
        return sum(result.sum() for result in function({}, *inputs))

    text = module_text(jax.jit(jax.grad(total)), [list(feed.values())], platform)
    assert faults([Module(platform, text)]) == set()
