"""The error for a name of TensorFlow's that this namespace does not have."""

import difflib
import importlib
import sys
from collections.abc import Callable, Container, Iterable
from typing import Any

from tensorstream_jax import errors

_OWN_OP = "write it in JAX with tensorstream_jax.from_jax, or in NumPy with tf.py_func"
_OWN_PIPELINE = "make the elements in Python, for tf.data.Dataset.from_generator"
_DATA = "queues and file readers are left out; use tf.data.Dataset.from_generator, or feed arrays"
_LOOP = "use tf.Session with tf.train.Saver, or tensorstream_jax.train.fit"
_INSTEAD = {
    "estimator feature_column": f"Estimators are left out; build with tf.layers, and {_LOOP}",
    "keras": "Keras is left out; use tf.layers, tf.nn.rnn_cell, tf.losses and tf.initializers",
    "contrib": "contrib is left out; use tf.nn.rnn_cell for contrib.rnn, tf.layers for "
    "contrib.layers and slim, and tf.glorot_uniform_initializer for xavier_initializer",
    "queue FIFOQueue PaddingFIFOQueue PriorityQueue RandomShuffleQueue QueueBase TextLineReader "
    "TFRecordReader WholeFileReader FixedLengthRecordReader train.Coordinator train.QueueRunner "
    "train.queue_runner train.add_queue_runner train.start_queue_runners train.batch "
    "train.batch_join train.shuffle_batch train.shuffle_batch_join train.input_producer "
    "train.range_input_producer train.slice_input_producer train.string_input_producer "
    "data.TFRecordDataset data.TextLineDataset data.FixedLengthRecordDataset python_io": _DATA,
    "train.Supervisor train.MonitoredSession train.MonitoredTrainingSession "
    "train.SingularMonitoredSession train.SessionRunHook train.Scaffold": _LOOP,
    "distribute train.Server train.ClusterSpec train.replica_device_setter "
    "train.SyncReplicasOptimizer": "use tensorstream_jax.session(devices='all')",
    "Session.partial_run Session.partial_run_setup": "fetch the intermediate tensors, and feed "
    "them to a second run",
    "saved_model train.Checkpoint train.CheckpointManager": "use tf.train.Saver, or freeze the "
    "graph with tf.graph_util.convert_variables_to_constants",
    "sparse SparseTensor sparse_placeholder ragged RaggedTensor": "all tensors are dense; use "
    "tf.gather, tf.unsorted_segment_sum or tf.sequence_mask",
    "complex complex64 complex128 signal spectral fft": "there are no complex dtypes; write that "
    "part in JAX, with tensorstream_jax.from_jax",
}
_ADVICE = {name: advice for names, advice in _INSTEAD.items() for name in names.split()}


def _message(path: str, known: Iterable[str]) -> str:
    advice = _ADVICE.get(path)
    if advice is None:
        near = difflib.get_close_matches(path.rpartition(".")[2], known, cutoff=0.7)
        advice = f"the nearest names are {', '.join(near)}; or " if near else ""
        advice += _OWN_PIPELINE if path.startswith("data.") else _OWN_OP
    return f"tf.{path} is not in tensorstream_jax.compat.v1: {advice}"


def attribute_error(path: str, known: Iterable[str]) -> AttributeError:
    """For a name under `tf`, beside which there are the `known` ones."""
    return AttributeError(_message(path, known))


def import_error(path: str) -> Exception:
    return errors.ImportError(_message(path, ()))


def refusal(module: str, deferred: Container[str] = ()) -> Callable[[str], Any]:
    """The `__getattr__` of one of the public modules. It imports the `deferred` submodules."""

    def refuse(name: str) -> Any:
        if name in deferred:
            return importlib.import_module(f"{module}.{name}")
        if name.startswith("_"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        path = f"{module}.{name}".partition(".compat.v1.")[2]
        raise attribute_error(path, sys.modules[module].__all__)

    return refuse
