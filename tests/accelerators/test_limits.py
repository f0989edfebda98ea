"""A TPU refuses arithmetic in float64, before anything is compiled, and nothing else."""

from dataclasses import replace

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._eager import routines
from tensorstream_jax._runtime.devices.limits import refuse_unsupported
from tensorstream_jax._runtime.execution import run_cache
from tests.accelerators.exporting import lowered
from tests.accelerators.faults import faults
from tests.ways import StandIn, moved_to

pytestmark = pytest.mark.cpu_only("its devices are stand-ins")

TABLE = np.arange(2000.0).reshape(500, 4)


@pytest.fixture
def pretend(monkeypatch):
    """Have the first CPU count as a device of another platform."""

    def choose(platform):
        def refuse(plan, nodes, placement):
            moved = moved_to(platform, placement)
            spread = [(name, d if d.id else StandIn(platform)) for name, d in placement.spread]
            refuse_unsupported(plan, nodes, replace(moved, spread=tuple(spread)))

        for module in (run_cache, routines):
            monkeypatch.setattr(module, "refuse_unsupported", refuse)

    return choose


def fed(dtype):
    return ts.placeholder(dtype, [2], name="x")


REFUSED = {
    "as exp would here; cast to float32 first.*in exp 'y'": lambda: ts.exp(fed("float64"), "y"),
    "as less would": lambda: fed("float64") < 1,
    "as sum would": lambda: ts.reduce_sum(ts.constant(TABLE, "float64")) * 0 + fed("float64"),
    "as random_uniform would": lambda: (ts.random_uniform([2], dtype="float64"), fed("float32")),
    "gradient of an integer": lambda: ts.gradients((x := fed("int32")) * x, [x]),
    "as this gradient would": lambda: ts.gradients(ts.reverse(x := fed("float64"), [0]), [x]),
    "give the loss sampled_values": lambda: ts.nn.uniform_candidate_sampler(
        fed("int64")[:, None], 1, 2, False, 5
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_refused(cause, pretend, compilations):
    fetches = REFUSED[cause]()
    pretend("tpu")
    with pytest.raises(ts.NotImplementedError, match=f"a TPU cannot.*{cause}.*test_limits.py"):
        ts.session().run(fetches, feed_dict={"x": [1, 2]})
    assert not compilations


def test_a_gpu_refuses_nothing(pretend, sess):
    pretend("gpu")
    assert sess.run(fed("float64") * 2, feed_dict={"x": [1, 2]}).tolist() == [2, 4]


ALLOWED = {
    "NumPy's constants": lambda: fed("float32") * np.ones(2) + TABLE[:, :2],
    "a cast feed": lambda: ts.exp(ts.cast(ts.reshape(fed("float64"), [2, 1]), "float32")),
    "rows of a table": lambda: ts.cast(
        ts.gather(ts.constant(TABLE, "float64"), fed("int64")), "float32"
    ),
    "small constants": lambda: ts.cast(ts.constant(2.0, "float64") * 3, "float32") * fed("float32"),
    "sizes": lambda: ts.cast(ts.size(fed("float32")), "float64") * 0.5,
    "int64 labels": lambda: ts.nn.sparse_softmax_cross_entropy_with_logits(
        fed("int64") - 1, ts.ones([2, 2])
    ),
}


@pytest.mark.parametrize("name", ALLOWED)
def test_what_is_allowed_needs_no_float64_arithmetic(name, pretend):
    pretend("tpu")
    result = ts.cast(ALLOWED[name](), "float32") * ts.random_uniform([])
    assert faults(lowered(result, {"x": [1, 2]})) == set()


def test_float64_may_run_on_another_device(pretend, sess):
    pretend("tpu")
    x = fed("float64")
    with ts.device("/cpu:1"):
        wide = x * x
    assert sess.run(-ts.cast(wide, "float32"), feed_dict={x: [1, 2]}).tolist() == [-1, -4]
    with pytest.raises(ts.NotImplementedError, match="as negate would"):
        sess.run(-wide, feed_dict={x: [1, 2]})


def test_eager_ops_are_refused_too(pretend):
    pretend("tpu")
    ts.enable_eager_execution()
    assert float(ts.cast(ts.constant(TABLE, "float64"), "float32")[0, 2] * 3) == 6
    with pytest.raises(ts.NotImplementedError, match=r"a TPU cannot compute in float64.*in exp"):
        ts.exp(ts.constant(TABLE, "float64"))
