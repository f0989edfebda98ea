"""Every op, and seeded random graphs, on each of the ways that a run can take."""

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._core.registry import SOURCE_KINDS
from tensorstream_jax._graph.tensor import node_def
from tensorstream_jax._runtime.host import walk
from tests.checks import assert_same, run, sampled
from tests.differential.cases import CASES
from tests.differential.inputs import DTYPES, assert_none, disagreement, flushed, inputs
from tests.differential.running import build, compiled
from tests.differential.test_ops import slow
from tests.test_random_graphs import Grower
from tests.ways import take_way

# The cases whose lowering depends on the platform.
FORMS = [name for name in CASES if any(word in name for word in ("conv", "pool", "cumprod"))]


def on_way(way, work):
    with pytest.MonkeyPatch.context() as patch, ts.graph().as_default():
        take_way(patch, way)
        return work()


@pytest.mark.parametrize("dtype", sampled(DTYPES, 4))
@pytest.mark.cpu_only("the host takes no runs from an accelerator")
def test_ops_on_the_host_give_what_xla_gives(monkeypatch, dtype):
    arrays = inputs(dtype, "small")
    monkeypatch.setattr(walk, "_MOST_XLA_OPS", 0)

    def is_for_the_host(name):
        with ts.graph().as_default() as graph:
            build(ts, {name: CASES[name]}, arrays, differentiate=False)
        ops = [node_def(node).op for node in graph.nodes.values()]
        return all(
            op.folds or op.approximates or op.opaque or op.kind in SOURCE_KINDS for op in ops
        )

    cases = {name: case for name, case in CASES.items() if is_for_the_host(name)}
    sess = ts.session()
    take_way(monkeypatch, "host")
    fetches, feed = build(ts, cases, arrays, differentiate=False)
    # NumPy keeps denormals.
    on_host = sess.run(fetches, feed_dict=feed)
    with np.errstate(invalid="ignore"):
        on_host |= {k: flushed(v) for k, v in on_host.items() if v.dtype == arrays.x.dtype}
    assert sess.compilation_report().programs == 0
    take_way(monkeypatch, "plain")
    assert_none(
        {
            name: disagreement(on_host[name, key], value, *cases[name].tolerance(key))
            for (name, key), value in compiled(fetches, feed).items()
        }
    )


@pytest.mark.cpu_only("it compares the CPU's forms with the others")
@pytest.mark.parametrize(
    ("dtype", "size", "names"),
    [
        ("float32", "small", FORMS),
        slow("float32", "large", FORMS),
        slow("float16", "small", FORMS),
        slow("bfloat16", "small", FORMS),
        slow("float64", "small", FORMS),
    ],
)
def test_the_forms_for_accelerators_give_what_those_for_the_cpu_give(dtype, size, names):
    def work():
        fetches, feed = build(ts, {name: CASES[name] for name in names}, inputs(dtype, size))
        # Where the gradient of a window with NaN goes is left open.
        without_nan = {x: np.where(np.isnan(a), np.ones_like(a), a) for x, a in feed.items()}
        routed = {key: fetches[key] for key in fetches if "max_pool" in key[0] and key[1] == "r"}
        return compiled(fetches, feed) | compiled(routed, without_nan)

    expected = on_way("plain", work)
    assert_none(
        {
            (name, key): disagreement(value, expected[name, key], *CASES[name].tolerance(key))
            for (name, key), value in on_way("accelerator", work).items()
        }
    )


@pytest.mark.parametrize("seed", sampled(range(100, 106), 6))
def test_random_graphs(seed):
    def work():
        grower = Grower(seed)
        fed = [ts.placeholder("float64") for _ in grower.values]
        results, feed = grower.build(*fed), dict(zip(fed, grower.values))
        return [run(results, feed_dict=feed), run(ts.gradients(results[-1], fed), feed_dict=feed)]

    expected = on_way("plain", work)
    for way in ("host", "quick", "rolled", "accelerator"):
        assert_same(on_way(way, work), expected, 1e-9)
