"""Failures of the process or the device end in one of our errors, never in an abort or a hang."""

import contextlib
import os
import signal
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._graph.variable import cell_of

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and RLIMIT_DATA")

OUT_OF_MEMORY = """
import re, resource, sys
import jax, numpy as np, pytest
import tensorstream_jax as ts

jax.config.update("jax_cpu_enable_async_dispatch", sys.argv[1] == "async")
x, size = ts.placeholder("float32", [None]), 2**13
v = ts.variable(np.zeros(size, "f"), name="v")
square = x[:, None] * x
step = v.assign_add(ts.reduce_sum(ts.tanh(square) @ x[:, None], 1))
sess, feed = ts.session(), {x: np.ones(size, "f")}
sess.run(v.initializer)


def eager_square():
    with ts.eager.Context.default().as_default():
        ones = ts.constant(feed[x])
        return ones[:, None] * ones


def limited(work):
    for _ in range(2):
        work()
    used = int(re.search(r"VmData:\\s+(\\d+)", open("/proc/self/status").read())[1]) << 10
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (used + (64 << 20), before[1]))
    with pytest.raises(ts.ResourceExhaustedError) as caught:
        work()
    resource.setrlimit(resource.RLIMIT_DATA, before)
    return str(caught.value)


assert "No variable was lost" in limited(lambda: sess.run(square, feed))
limited(lambda: eager_square().numpy())
once = {"feed_dict": feed, "steps": 1}
for work in (lambda: sess.run(step, square, feed), lambda: sess.run_steps(step, square, **once)):
    message = limited(work)
    assert ("could not be kept: v" in message) == (v.read_value() is None), message
    assert sess.run(v.initializer).sum() == 0
"""


@linux_only
@pytest.mark.parametrize("dispatch", ["async", pytest.param("sync", marks=pytest.mark.slow)])
@pytest.mark.cpu_only("RLIMIT_DATA limits only the host's memory")
def test_running_out_of_memory_in_a_warm_run_is_an_error(dispatch):
    result = subprocess.run(
        [sys.executable, "-c", OUT_OF_MEMORY, dispatch], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-2000:]


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.cpu_only("a forked child cannot read an accelerator's memory")
def test_a_forked_child_is_told_to_spawn_and_can_still_read(sess):
    v = ts.variable(1.0)
    sess.run(v.initializer)
    step = v.assign_add(1.0)
    sess.run(step)

    def eagerly():
        with ts.eager.Context.default().as_default():
            ts.tanh(1.0)

    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.alarm(20)
            for work in (
                lambda: sess.run(step),
                lambda: ts.session().run(v * 2),
                lambda: sess.run_steps(step, steps=2),
                eagerly,
            ):
                with pytest.raises(ts.FailedPreconditionError, match="spawn"):
                    work()
            status = int(v.read_value() != 2)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert sess.run(step) == 3


@contextlib.contextmanager
def after_clearing_caches():
    jax.clear_caches()
    yield


SETTINGS = {
    "cleared caches": after_clearing_caches,
    "precision": lambda: jax.default_matmul_precision("highest"),
    "x64": lambda: jax.enable_x64(True),
    "default device": lambda: jax.default_device(jax.devices()[0]),
    "promotion": lambda: jax.numpy_rank_promotion("raise"),
    "no jit": jax.disable_jit,
    "transfer guard": lambda: jax.transfer_guard("allow"),
    "logging": lambda: jax.log_compiles(True),
    "callback": contextlib.nullcontext,
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_no_python_runs_while_a_variable_is_donated_but_not_yet_replaced(sess, setting):
    """Any function that starts in that time could be where a Ctrl-C strikes."""

    def noisy(array):
        jax.debug.callback(lambda: None)
        return array

    v = ts.variable(np.ones(100, "f"))
    step = v.assign_add(ts.from_jax(noisy)(v) if setting == "callback" else v)
    sess.run(v.initializer)
    for _ in range(3):
        sess.run(step)
    cell, exposed = cell_of(v), []

    def watch(frame, event, _):
        if event == "call" and cell.value.is_deleted():
            exposed.append(frame.f_code.co_name)

    with SETTINGS[setting]():
        sys.setprofile(watch)
        try:
            values = [sess.run(step)[0] for _ in range(2)]
        finally:
            sys.setprofile(None)
    assert (values, exposed) == ([16, 32], [])


def test_jaxs_search_for_nan_loses_no_variable(sess):
    v, x = ts.variable(1.0), ts.placeholder("float32", [])
    step = v.assign_add(ts.log(x))
    with jax.debug_nans(True):
        sess.run(v.initializer)
        sess.run(step, {x: 1.0})
        with pytest.raises(ts.TensorStreamError, match=r"nan.*in log"):
            sess.run(step, {x: -1.0})
    assert v.read_value() == 1


def test_a_deleted_array_cannot_be_fed(sess):
    x, array = ts.placeholder("float32", name="x"), jnp.ones(2)
    array.delete()
    with pytest.raises(ts.ValueError, match=r"deleted.*placeholder 'x'"):
        sess.run(x + 1, {x: array})
    with pytest.raises(ts.ValueError, match="deleted"):
        ts.constant(array)
