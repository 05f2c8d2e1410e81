"""The standard transfer curves, from OpenColorIO. Light is 1 at the white of paper."""

from functools import cache
from importlib import import_module
from typing import Any, Literal

import numpy as np

from planetrack.support.errors import PlanetrackError

Curve = Literal["srgb", "gamma", "pq", "hlg"]

# ITU-R BT.2408 puts paper white at 203 cd/m2, and at 75% of an HLG signal. These are that white in OpenColorIO's units.
WHITES = {"pq": 2.03, "hlg": 0.795}
DISPLAY_GAMMA = 2.2


def colour_library() -> Any:
    """OpenColorIO, which is slow to import."""
    try:
        return import_module("PyOpenColorIO")
    except ImportError as error:
        hint = "it has no build for Windows on Arm, so use an x86-64 Python there"
        raise PlanetrackError(f"renders and HDR footage need OpenColorIO, which is missing: {hint}") from error


def decoded(signal: np.ndarray, curve: Curve) -> np.ndarray:
    """float32 light."""
    return on_greys(_processor(curve, inverse=False), signal) / np.float32(WHITES.get(curve, 1))


def encoded(light: np.ndarray, curve: Curve) -> np.ndarray:
    return on_greys(_processor(curve, inverse=True), light * WHITES.get(curve, 1))


def on_colours(processor: Any, colours: np.ndarray) -> np.ndarray:
    """What an OpenColorIO processor makes of (..., 3) colours, with none of its approximations."""
    ocio = colour_library()

    result = np.array(colours, np.float32, order="C")
    processor.getOptimizedCPUProcessor(ocio.OPTIMIZATION_NONE).applyRGB(result)
    return result


def on_greys(processor: Any, values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(on_colours(processor, np.stack([values] * 3, -1))[..., 1])


@cache
def _processor(curve: Curve, *, inverse: bool) -> Any:
    ocio = colour_library()

    transform = {
        "srgb": ocio.ExponentWithLinearTransform(gamma=[2.4] * 4, offset=[0.055] * 4),
        "gamma": ocio.ExponentTransform([DISPLAY_GAMMA] * 4),
        "pq": ocio.BuiltinTransform("CURVE - ST-2084_to_LINEAR"),
        "hlg": ocio.BuiltinTransform("CURVE - HLG-OETF-INVERSE"),
    }[curve]
    direction = ocio.TRANSFORM_DIR_INVERSE if inverse else ocio.TRANSFORM_DIR_FORWARD
    return ocio.Config.CreateRaw().getProcessor(transform, direction)
