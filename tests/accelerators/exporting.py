"""Lowering, for other platforms, each program that the package hands to XLA."""

from contextlib import contextmanager
from typing import NamedTuple

import jax
import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._eager.context import executor_of
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._ops.nn.kernels import passes
from tensorstream_jax._runtime.compilation.programs import Program
from tensorstream_jax._runtime.devices.limits import refuse_unsupported
from tensorstream_jax._runtime.steps import stepping
from tests.ways import WAYS, moved_to

CPU = ("cpu",)
ACCELERATORS = ("cuda", "tpu")
BOTH_AT_ONCE = ("cuda tpu",)  # One module, with a branch wherever they differ, in half the time.


class Module(NamedTuple):
    """One program for one platform.

    Attributes:
        text: Its StableHLO.
        options: XLA's.
        is_refused: Whether a TPU would have refused its run.
    """

    platform: str
    text: str
    options: dict | None = None
    is_refused: bool = False


def module_text(jitted, arguments, platform):
    """JAX lowers a callback, as of a print in a loop, only for a platform that is present."""
    return jax.export.export(jitted, platforms=platform.split())(*arguments).mlir_module()


@contextmanager
def exporting(platforms=ACCELERATORS, *, computes=False):
    """A list that gets a `Module` for each of `platforms` from each program that is run within.

    Unless it `computes`, a run's last stage is not compiled, and gives zeros. The stages before it
    are, since what the host makes of their results decides the next.
    """
    exporter = _Exporter(platforms, computes)
    with pytest.MonkeyPatch.context() as patch:
        if platforms != CPU:
            for setting in WAYS["accelerator"]:
                if setting[0] is not passes:  # Lowering for an accelerator must pick by itself.
                    patch.setattr(*setting)
        if not computes:  # A fused loop must tell how many steps it has taken.
            patch.setattr(stepping, "may_fuse", lambda _: False)
        patch.setattr(Program, "stage", lambda *arguments: exporter.stage(*arguments))
        patch.setattr(jax, "jit", exporter.jit)
        _forget_eager_code()
        try:
            yield exporter.modules
        finally:
            _forget_eager_code()


def _forget_eager_code():
    """It outlives a graph, so it would pass the exporter by, or give zeros to a later test."""
    executor_of().forget_code()


class _Exporter:
    def __init__(self, platforms, computes):
        self.platforms, self.computes, self.modules = platforms, computes, []
        self._stage, self._jit = Program.stage, jax.jit
        self._is_cut = self._is_refused = False

    def stage(self, program, *arguments):
        compiled = self._stage(program, *arguments)
        on_tpu = moved_to("tpu", program.placement)
        if self.platforms != CPU:  # The stage was traced for a GPU, and serves a TPU too.
            assert (on_tpu.options, on_tpu.varies_effort) == (program.spec.options, False)
        self._is_cut, self._is_refused = compiled.stage.request is not None, False
        try:
            refuse_unsupported(program.spec.plan, (), on_tpu)
        except ts.NotImplementedError:
            self._is_refused = True
        return compiled

    def jit(self, *function, **settings):
        jitted = self._jit(*function, **settings)
        if "compiler_options" not in settings:  # It is not from `compilation/jit.py`.
            return jitted
        computes, is_refused, shapes = self.computes or self._is_cut, self._is_refused, None

        def call(*arguments):
            nonlocal shapes
            if shapes is None:
                shapes = jitted.trace(*arguments).out_info
                for platform in self.platforms:
                    text = module_text(jitted, arguments, platform)
                    options = settings["compiler_options"]
                    self.modules.append(Module(platform, text, options, is_refused))
            if computes:
                return jitted(*arguments)
            zeros = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
            return jax.device_put(zeros, settings["out_shardings"])

        call.trace = jitted.trace
        return call


def lowered(fetches, feed=None, platforms=ACCELERATORS, **settings):
    """The modules of one run, in a session with these settings."""
    if ts.global_variables():
        ts.session().run(ts.global_variables_initializer())
    builder_of(ts.get_default_graph()).programs = None  # They may be for another platform.
    with exporting(platforms) as modules, ts.session(**settings) as sess:
        sess.run(fetches, feed_dict=feed)
    return modules
