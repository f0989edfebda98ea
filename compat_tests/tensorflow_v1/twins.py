"""Running one source here and on TensorFlow, and comparing what it gives."""

import importlib
import inspect
import os
from typing import Any, NamedTuple

import numpy as np
import pytest

import tensorstream_jax.compat.v1 as ours

os.environ["TF_USE_LEGACY_KERAS"] = "1"
pytest.importorskip("tf_keras")
theirs = importlib.import_module("tensorflow.compat.v1")
theirs.disable_v2_behavior()

_BUILTIN = (AssertionError, AttributeError, KeyError, RuntimeError, TypeError, ValueError)


class Seen(NamedTuple):
    """What is compared of a tensor."""

    name: str | None
    dtype: str
    shape: list | None
    value: Any


class Unnamed(NamedTuple):
    """Tensors whose names are left out: the inner nodes of loops and the like."""

    tensors: Any


class Static(NamedTuple):
    """Tensors that are not run: random ones, and those that need a feed."""

    tensors: Any


def on_both(program=None, *, tolerance=1e-5):
    """Makes a test of `program(tf, ...)`, whose other parameters are pytest's.

    It may return any nesting of plain values, arrays and tensors. A tensor counts with its name,
    dtype, static shape and value, for which the variables are initialised.
    """
    if program is None:
        return lambda program: on_both(program, tolerance=tolerance)

    def test(**arguments):
        assert_same_program(lambda tf: program(tf, **arguments), tolerance)

    signature = inspect.signature(program)
    test.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    test.__dict__.update(vars(program))
    return test


def assert_same_program(program, tolerance=1e-5):
    expected = outcome(theirs, program)
    assert expected is not None, "the program returns nothing to compare"
    assert_same(outcome(ours, program), expected, tolerance)


def outcome(tf, program):
    tf.reset_default_graph()
    result, pending = program(tf), []
    described = _described(tf, result, pending)
    if pending:
        with tf.Session() as sess:
            sess.run([v.initializer for v in tf.global_variables() + tf.local_variables()])
            for box, value in zip(pending, sess.run([box[0] for box in pending])):
                box[0] = value
    return described


def _described(tf, item, pending, named=True, runs=True):
    if isinstance(item, Unnamed):
        return _described(tf, item.tensors, pending, False, runs)
    if isinstance(item, Static):
        return _described(tf, item.tensors, pending, named, False)
    if isinstance(item, tf.Operation):
        return "operation", item.name if named else None
    if isinstance(item, tf.Tensor | tf.Variable):
        box = [item] if runs else []
        pending += [box] * runs
        shape = None if item.shape.ndims is None else item.shape.as_list()
        return Seen(item.name if named else None, item.dtype.base_dtype.name, shape, box)
    if isinstance(item, dict):
        return {key: _described(tf, value, pending, named, runs) for key, value in item.items()}
    if isinstance(item, list | tuple):
        items = [_described(tf, value, pending, named, runs) for value in item]
        return type(item)(*items) if hasattr(item, "_fields") else type(item)(items)
    return item


def assert_same(got, expected, tolerance=1e-5, where="result"):
    assert type(got).__name__ == type(expected).__name__, f"{where}: {got!r} != {expected!r}"
    if isinstance(expected, dict):
        assert list(got) == list(expected), where
        for key in expected:
            assert_same(got[key], expected[key], tolerance, f"{where}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert len(got) == len(expected), f"{where}: {got!r} != {expected!r}"
        for key, *pair in zip(getattr(expected, "_fields", range(len(got))), got, expected):
            assert_same(*pair, tolerance, f"{where}[{key}]")
    elif isinstance(expected, np.ndarray | np.generic | float):
        got, expected = np.asarray(got), np.asarray(expected)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape), where
        if expected.dtype.kind == "f":
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
            np.testing.assert_allclose(got, expected, tolerance, tolerance * scale, err_msg=where)
        else:
            np.testing.assert_array_equal(got, expected, where)
    else:
        assert got == expected, f"{where}: {got!r} != {expected!r}"


def raised(tf, call, *args, **options):
    """The name of the class by which a program would catch what `call` raises."""
    with pytest.raises((tf.errors.OpError, *_BUILTIN)) as caught:
        call(*args, **options)
    if isinstance(caught.value, tf.errors.OpError):
        return type(caught.value).__name__
    return next(kind.__name__ for kind in _BUILTIN if isinstance(caught.value, kind))


def numbers(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def equal_weights(tf, sess, scale=0.3):
    """Initialise all variables, and give the trainable ones values that depend on their order."""
    sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
    for seed, variable in enumerate(tf.trainable_variables()):
        variable.load(scale * numbers(*variable.shape.as_list(), seed=seed), sess)
