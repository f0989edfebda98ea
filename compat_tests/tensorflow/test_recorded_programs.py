"""Recorded programs are exported run by run, and TensorFlow must repeat what each run did."""

from pathlib import Path

import jax
import pytest

import tensorstream_jax as ts
from compat_tests.replay import load_cases, replay
from compat_tests.tensorflow.peer import Peer, assert_agree, tf
from tensorstream_jax._core.registry import Kind
from tensorstream_jax._formats.tensorflow.to_tf.structure import written
from tensorstream_jax._formats.tensorflow.to_tf.writer import legal_name
from tensorstream_jax._graph.nodes import post_order
from tensorstream_jax._graph.tensor import node_def
from tensorstream_jax._graph.variable import initializer_of, variable_of
from tensorstream_jax._runtime.planning.fetches import leaves, split_feed

RECORDINGS = list(load_cases(Path(__file__).parent.parent / "recordings"))
# All of them take minutes. These add the gem's lazy `fill`, and a node named like a variable.
TRICKY = (
    "graph-reduce_sum-002",
    "graph-reduce_mean-002",
    "graph-second-derivative-001",
    "graph-group-001",
)
CASES = [case for at, case in enumerate(RECORDINGS) if at % 20 == 0 or case.id in TRICKY]
RUNS_PER_CASE = 4


def is_repeatable(nodes, fetches):
    """Draws differ, gradients are not exported, and TensorFlow does not order its fetches."""
    unrepeatable = any(
        node_def(node).op.kind in (Kind.RANDOM, Kind.GRADIENT, Kind.HOST) for node in nodes
    )
    return not unrepeatable and (len(fetches) == 1 or not any(map(written, nodes)))


def repeat(fetches, feed, before, results):
    graph = fetches[0].graph
    peer = Peer(ts.Pbtext().get_string(graph, graph_keys=[f.op.name for f in fetches]))
    handles = {v: peer.graph.get_tensor_by_name(f"{legal_name(v.name)}:0") for v in before}
    for variable, value in before.items():
        if value is not None:
            with peer.graph.as_default():
                peer.session.run(
                    tf.raw_ops.Assign(ref=handles[variable], value=value, validate_shape=False)
                )
    present = {op.name for op in peer.graph.get_operations()}
    feed = {legal_name(getattr(key, "name", key)): value for key, value in feed.items()}
    feed = {name: value for name, value in feed.items() if name in present}
    assert_agree(results, peer.run([exported_name(f.op) for f in fetches], feed))
    for variable, handle in handles.items():
        if (value := variable.read_value()) is not None:
            assert_agree(value[()], peer.session.run(handle))


def exported_name(node):
    for variable in node.graph.get_collection(ts.GraphKeys.GLOBAL_VARIABLES):
        if node is variable.op or node is initializer_of(variable):
            return legal_name(variable.name) + ("" if node is variable.op else "/Assign")
    return legal_name(node.name)


@pytest.mark.filterwarnings("ignore:the GraphDef leaves out")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_tensorflow_repeats(case, tmp_path, monkeypatch):
    run, runs = ts.Session.run, []

    def spy(session, *asked, feed_dict=None, **options):
        wanted, feed = split_feed(asked, feed_dict)
        fetches = leaves(wanted)
        nodes = list(post_order(fetch.op for fetch in fetches))
        before = {v: v.read_value() for node in nodes if (v := variable_of(node)) is not None}
        result = run(session, *asked, feed_dict=feed_dict, **options)
        plain_feed = not any(isinstance(value, ts.Tensor) for value in feed.values())
        if len(runs) < RUNS_PER_CASE and fetches and plain_feed and is_repeatable(nodes, fetches):
            runs.append(fetches)
            repeat(fetches, feed, before, jax.tree.leaves(result, lambda leaf: leaf is None))
        return result

    monkeypatch.setattr(ts.Session, "run", spy)
    replay(case, tmp_path)
    if not runs:
        pytest.skip("none of its runs can be repeated")
