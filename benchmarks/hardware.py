"""What `--device` means, to the benchmark and to the tests."""

import importlib
import os
from importlib.metadata import version

# Only so can several processes use one GPU: each would otherwise claim most of its memory.
MEMORY_ON_DEMAND = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
_ENVIRONMENTS = {
    "cpu": {"JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": "-1"},
    # To JAX, "gpu" demands every maker's plugin at once. Left to choose, it prefers a GPU.
    "gpu": {"JAX_PLATFORMS": "", **MEMORY_ON_DEMAND},
    "tpu": {"JAX_PLATFORMS": "tpu,cpu"},
}
_CURES = {
    "cpu": "Unset JAX_DEFAULT_DEVICE and JAX_PLATFORM_NAME",
    "gpu": 'For an NVIDIA card, install its driver and `pip install ".[cuda]"`, and see that '
    "`nvidia-smi` lists the card and CUDA_VISIBLE_DEVICES does not hide it",
    "tpu": 'On a TPU machine, `pip install "jax[tpu]"`, and end any other process that uses it',
}
DEVICES = tuple(_ENVIRONMENTS)
EXCLUSIVE = "tpu"
"""The device that only one process at a time can use."""


class MissingDevice(Exception):
    def __str__(self) -> str:
        device, cause = self.args
        return f"--device {device}: JAX cannot run on a {device.upper()}: {cause}. {_CURES[device]}"


def choose(device: str) -> None:
    """Make `device` the default of every process that is started from now on."""
    os.environ.update(_ENVIRONMENTS[device])


def start(device: str) -> dict[str, str]:
    """Start JAX in this process after `choose`, and describe the device that it computes on."""
    jax = importlib.import_module("jax")  # Late, since the peers' processes do without it.
    jax.config.update("jax_platforms", os.environ["JAX_PLATFORMS"])
    try:
        default = jax.jit(abs)(0).block_until_ready().device
    except RuntimeError as error:
        # JAX's own advice, in brackets, is to fall back to the CPU.
        raise MissingDevice(device, str(error).partition(" (set JAX_PLATFORMS")[0]) from error
    if default.platform != device:
        raise MissingDevice(device, f"it would use the {default.platform.upper()}")
    return {
        "Device": f"{jax.device_count(device)} × {default.device_kind}",
        "Platform": " ".join(default.client.platform_version.split()),
        "JAX and jaxlib": f"{version('jax')} and {version('jaxlib')}",
    }
