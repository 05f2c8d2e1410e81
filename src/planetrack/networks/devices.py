"""Choosing the device that the networks run on."""

import ctypes
import re
import sys
from functools import cache

from planetrack.support.errors import InputError, ModelError
from planetrack.support.extras import has_extra, require_extra


def check_device(device: str) -> None:
    """Fail now if a named device cannot be used. "auto" always can, and may take seconds to resolve."""
    if device != "auto":
        resolve_device(device)


@cache
def resolve_device(device: str) -> str:
    """Check a device's name, and turn "auto" into a real one.

    "auto" takes only NVIDIA's GPUs and the CPU. Apple's and AMD's GPUs have never been run, so they must be named.
    """
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d*))?", device):
        raise InputError(f"unknown device {device!r}: choose auto, cpu, cuda, cuda:N or mps")
    if device == "auto":
        return "cuda" if _has_nvidia_driver() and has_extra("torch") and _has_nvidia_gpu() else "cpu"
    if device != "cpu":
        require_extra("torch", f"the device {device}", ModelError)
        if not _available(device):
            raise ModelError(f"the device {device} is not available to PyTorch on this machine: use cpu")
    return device


def _available(device: str) -> bool:
    import torch

    kind, _, number = device.partition(":")
    return int(number or 0) < torch.cuda.device_count() if kind == "cuda" else torch.backends.mps.is_available()


def _has_nvidia_gpu() -> bool:
    import torch

    return torch.version.cuda is not None and _available("cuda")  # PyTorch calls AMD's cards "cuda" too.


def _has_nvidia_driver() -> bool:
    """A test that spares other machines the seconds that PyTorch takes to import."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
