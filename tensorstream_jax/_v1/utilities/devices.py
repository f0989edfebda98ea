"""Asking for a GPU."""

from typing import Any

from tensorstream_jax._runtime.devices.lookup import local_devices

__all__ = ["gpu_device_name", "is_gpu_available"]


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    gpus = [device for device in local_devices() if device.platform == "gpu"]
    if not cuda_only and min_cuda_compute_capability is None:
        return bool(gpus)
    # Only CUDA's capabilities read like "8.6".
    versions = (str(getattr(gpu, "compute_capability", "")).split(".") for gpu in gpus)
    least = tuple(min_cuda_compute_capability or ())
    return any(len(parts) == 2 and tuple(map(int, parts)) >= least for parts in versions)


def gpu_device_name() -> str:
    return "/device:GPU:0" if is_gpu_available() else ""
