"""Choosing the device that the networks run on."""

import ctypes
import platform
import re
import sys
from functools import cache
from pathlib import Path

from planetrack.errors import InputError, ModelError


@cache
def resolve_device(device: str) -> str:
    """Check a device's name, and turn "auto" into a real one. PyTorch is imported only if there may be a GPU."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d*))?", device):
        raise InputError(f"unknown device {device!r}: choose auto, cpu, cuda, cuda:N or mps")
    if device == "auto":
        return next((gpu for gpu in ("cuda", "mps") if _available(gpu)), "cpu")
    if device != "cpu" and not _available(device):
        raise ModelError(f"the device {device} is not available to PyTorch on this machine: use cpu")
    return device


def _available(device: str) -> bool:
    kind, _, number = device.partition(":")
    if not (_has_gpu_driver() if kind == "cuda" else (sys.platform, platform.machine()) == ("darwin", "arm64")):
        return False
    import torch

    return int(number or 0) < torch.cuda.device_count() if kind == "cuda" else torch.backends.mps.is_available()


def _has_gpu_driver() -> bool:
    """Whether NVIDIA's driver loads, or AMD's is present: PyTorch calls the cards of both "cuda"."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()
    return True
