"""The processes that the package itself starts leave a GPU's memory to others."""

import os
import runpy
from unittest import mock

import pytest
from jaxlib.xla_client import generate_pjrt_gpu_plugin_options

from tensorstream_jax._cli.main import main


def command():
    assert main(["ruby", "--lib"]) == 0


def child_of_ruby():
    with (
        mock.patch("threading.Thread"),
        mock.patch("tensorstream_jax._ruby.channel.Channel"),
        mock.patch("tensorstream_jax._ruby.server.Server"),
    ):
        runpy.run_module("tensorstream_jax._ruby", run_name="__main__")


@pytest.mark.parametrize("start", [command, child_of_ruby])
@pytest.mark.parametrize("given", [{}, {"XLA_PYTHON_CLIENT_PREALLOCATE": "true"}])
def test_jax_preallocates_only_if_the_user_asks(start, given):
    with mock.patch.dict(os.environ, given, clear=True):
        start()
        assert generate_pjrt_gpu_plugin_options()["preallocate"] is bool(given)
