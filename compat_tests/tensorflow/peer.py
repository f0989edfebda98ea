"""Running one graph here and in TensorFlow."""

import numpy as np
import pytest

import tensorstream_jax as ts

tf = pytest.importorskip("tensorflow").compat.v1
text_format = pytest.importorskip("google.protobuf.text_format")


class Peer:
    """A TensorFlow session on an exported graph. It fetches and feeds by node name."""

    def __init__(self, text):
        self.graph = tf.Graph()
        with self.graph.as_default():
            tf.import_graph_def(text_format.Parse(text, tf.GraphDef()), name="")
        self.session = tf.Session(graph=self.graph)

    def run(self, names, feed=None):
        ops = map(self.graph.get_operation_by_name, names)
        feed = {f"{name}:0": value for name, value in (feed or {}).items()}
        return self.session.run([op.outputs[0] if op.outputs else op for op in ops], feed)


def assert_agree(ours, theirs, tolerance=1e-4):
    if isinstance(ours, list):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs):
            assert_agree(*pair, tolerance)
    elif ours is None:
        assert theirs is None
    elif isinstance(ours, str | bytes) or ours.dtype == object:
        encode = np.frompyfunc(lambda s: s.encode() if isinstance(s, str) else s, 1, 1)
        assert np.array_equal(encode(np.array(ours, object)), np.array(theirs, object))
    else:
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if ours.dtype.kind in "biu":
            np.testing.assert_array_equal(ours, theirs)
        else:
            ours, theirs = np.float64(ours), np.float64(theirs)
            scale = np.abs(ours[np.isfinite(ours)]).max(initial=1)
            np.testing.assert_allclose(theirs, ours, tolerance, tolerance * scale / 10)


def imported(graph, binary=True):
    """A TensorFlow graph, as one of ours."""
    message = graph.as_graph_def()
    return ts.Graph.parse_from_string(message.SerializeToString() if binary else str(message))
