"""Transfer curves from OpenColorIO, and the tone curves that bring linear light and HDR into the 8 bits tracked.

Light is 1 at the white of paper. A tone curve is a look-up table.
"""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any, Literal

import numpy as np

from planetrack.support.errors import PlanetrackError

Curve = Literal["srgb", "gamma", "pq", "hlg"]
# ITU-R BT.2408 puts paper white at 203 cd/m2, and at 75% of an HLG signal. These are that white in OpenColorIO's units.
WHITES = {"pq": 2.03, "hlg": 0.795}
DISPLAY_GAMMA = 2.2
# The level that a shot's bright surfaces reach. Its exposure is changed only to bring that level into this range.
BRIGHT_PERCENTILE = 90
BRIGHT_RANGE = (0.1, 1.0)
PEAK_PERCENTILE = 99.9
MAX_WHITE = 64.0
SAMPLE_STEP_PX = 8
CODES = np.arange(2**16, dtype=np.uint32)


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


def linear_curve(samples: Sequence[Sequence[np.ndarray]], *, half: bool) -> np.ndarray:
    """One curve for a shot in linear light, over the bits of a half float or the top 16 bits of a single.

    Each sample is the red, green and blue planes of a frame.
    """
    # The median passes over a flash, or a fade from black.
    levels = [found for planes in samples if (found := _bright_and_peak(planes)) is not None]
    bright, peak = np.median(levels or [np.ones(2)], axis=0)
    gain = np.clip(bright, *BRIGHT_RANGE) / bright
    values = CODES.astype(np.uint16).view(np.float16) if half else (CODES << 16 | 0x8000).view(np.float32)
    with np.errstate(invalid="ignore"):
        light = np.nan_to_num(values.astype(np.float64), nan=0, posinf=1e30, neginf=0)
    light[0x7C00 if half else 0x7F80] = 1e30  # Infinity is white.
    return _displayed(light * gain, float(np.clip(peak * gain, 1, MAX_WHITE)))


@cache
def pq_curve() -> np.ndarray:
    """For SMPTE ST 2084, over 8-bit codes."""
    light = decoded(np.linspace(0, 1, 256), "pq")
    return _displayed(light, float(light[-1]))


def _bright_and_peak(planes: Sequence[np.ndarray]) -> np.ndarray | None:
    levels = np.max([plane[::SAMPLE_STEP_PX, ::SAMPLE_STEP_PX] for plane in planes], axis=0).astype(np.float64)
    levels = levels[np.isfinite(levels) & (levels > 0)]
    return np.percentile(levels, (BRIGHT_PERCENTILE, PEAK_PERCENTILE)) if levels.size else None


def _displayed(light: np.ndarray, white: float) -> np.ndarray:
    """Reinhard's roll-off, which reaches 1 at `white` and changes nothing if that is 1, and then sRGB."""
    light = np.clip(light, 0, white)
    shown = light * (1 + light / white**2) / (1 + light)
    return np.rint(255 * encoded(shown, "srgb")).astype(np.uint8)
