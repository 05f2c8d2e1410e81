"""Between a picture's stored values and linear light, in which 1 is the white of paper."""

import os
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache, cached_property, partial
from typing import Any

import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc

from planetrack.footage.curves import Curve, colour_library, decoded, on_colours, on_greys
from planetrack.footage.reader import Footage
from planetrack.support.errors import InputError

STEPS = 2**16
# `take` copies its indices to 64 bits. Those of this many rows stay in the processor's cache.
BAND_ROWS = 16
BUILT_IN_CONFIG = "ocio://studio-config-latest"
LINEAR_BT709 = "lin_rec709_srgb"
CURVES: dict[int, Curve] = {ColorTrc.SMPTE2084: "pq", ColorTrc.ARIB_STD_B67: "hlg"}
GAMUTS = {ColorPrimaries.BT2020: "lin_rec2020", ColorPrimaries.SMPTE432: "lin_p3d65"}
# By the x and y of the red primary, which an EXR states.
EXR_GAMUTS = {(0.735, 0.265): "aces2065_1", (0.713, 0.293): "acescg", (0.708, 0.292): "lin_rec2020"}
# A DPX's transfer byte says that it holds printing density, or is logarithmic.
DPX_TRANSFER_AT, DPX_LOG_TRANSFERS = 801, (b"\x01", b"\x03")
MIDDLE_GREY = 0.18
# Floats under a curve may lie outside 0 to 1.
FLOAT_SIGNAL_RANGE = (-0.5, 1.5)


class Space:
    """A colour space as a curve, which is None for linear light, and primaries. Light is in those primaries."""

    def __init__(
        self, curve: Callable[[np.ndarray], np.ndarray] | None, bt709_from_own: np.ndarray, *, is_standard: bool = False
    ) -> None:
        self._curve, self.bt709_from_own, self.is_standard = curve, bt709_from_own, is_standard
        self._codes: dict[np.dtype, np.ndarray] = {}

    @cached_property
    def working(self) -> "Space":
        """For blending. Standard-range pictures get a display's pure power, under which a shadow is a plain gain."""
        if not self.is_standard:
            return self
        return Space(partial(decoded, curve="gamma"), self.bt709_from_own, is_standard=True)

    def light(self, image: np.ndarray) -> np.ndarray:
        """New float32 light, all of it finite."""
        if not image.size:
            return image.astype(np.float32)
        if image.dtype == np.uint8:
            return cv2.LUT(image, self._table[::257].copy()).reshape(image.shape)
        if image.dtype != np.float32:
            return self._table.take(image)
        finite = np.nan_to_num(image, posinf=float(np.finfo(np.float16).max), neginf=0)
        return finite if self._curve is None else self._curve(finite)

    def tone(self, image: np.ndarray) -> np.ndarray:
        """The square root of that light, where it is above 0."""
        if image.dtype == np.uint8:
            return cv2.LUT(image, np.sqrt(self._table[::257].clip(0))).reshape(image.shape)
        return np.sqrt(np.maximum(self.light(image), 0))

    def stored(self, light: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """The reverse, clipped to what integers can hold."""
        if dtype != np.float32:
            return self.stored_from_root(np.sqrt(np.maximum(light, 0)), dtype)
        if self._curve is None:
            return light
        signal = np.linspace(*FLOAT_SIGNAL_RANGE, STEPS, dtype=np.float32)
        return np.interp(light, np.maximum.accumulate(self._curve(signal)), signal).astype(np.float32)

    def stored_from_root(self, root: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """From the square root of light, whose even steps are fine enough in the shadows."""
        if dtype == np.float32:
            return self.stored(root * np.abs(root), dtype)
        peak = float(self._table[-1])
        if dtype not in self._codes:
            signal = np.interp(np.linspace(0, 1, STEPS) ** 2 * peak, self._table, np.linspace(0, 1, STEPS))
            self._codes[dtype] = from_fraction(signal, dtype)
        codes = np.empty(root.shape, dtype)
        for top in range(0, len(root), BAND_ROWS):
            rows = root[top : top + BAND_ROWS].reshape(-1, root[0].size)
            steps: np.ndarray = cv2.addWeighted(rows, (STEPS - 1) / peak**0.5, rows, 0, 0, dtype=cv2.CV_16U)
            self._codes[dtype].take(steps, out=codes[top : top + BAND_ROWS].reshape(rows.shape), mode="clip")
        return codes

    @cached_property
    def _table(self) -> np.ndarray:
        signal = np.linspace(0, 1, STEPS, dtype=np.float32)
        return signal if self._curve is None else np.maximum.accumulate(self._curve(signal))


SRGB = Space(partial(decoded, curve="srgb"), np.eye(3), is_standard=True)


def space_of(footage: Footage, name: str | None = None) -> Space:
    """The named space; or else the one that a file rule of `$OCIO` gives; or else what the file's own tags say."""
    ocio = colour_library()
    encoding, file, own = footage.encoding, footage.file(footage.info.first_frame), os.environ.get("OCIO")
    assert file is not None
    try:
        if name is None and own and not _config(own).filepathOnlyMatchesDefaultRule(str(file)):
            name = _config(own).getColorSpaceFromFilepath(str(file))[0]
        if name is not None:
            return _named(name, own or BUILT_IN_CONFIG)
    except (ocio.Exception, ocio.ExceptionMissingFile) as error:
        raise InputError(f"cannot use the OpenColorIO config {own or BUILT_IN_CONFIG}: {error}") from error
    if encoding.codec == "exr":
        from planetrack.footage.exr import read_header

        header = read_header(file)
        red = tuple(round(value, 3) for value in header.get("chromaticities", ())[:2])
        stated = header.get("colorInteropID")
        if not isinstance(stated, str) or _config(BUILT_IN_CONFIG).getColorSpace(stated) is None:
            stated = EXR_GAMUTS.get(red, LINEAR_BT709)
        return _named(stated, BUILT_IN_CONFIG)
    if encoding.codec == "dpx" and file.read_bytes()[DPX_TRANSFER_AT:][:1] in DPX_LOG_TRANSFERS:
        return _named("ADX10", BUILT_IN_CONFIG)
    gamut = GAMUTS.get(ColorPrimaries(encoding.color_primaries))
    primaries = np.eye(3) if gamut is None else _named(gamut, BUILT_IN_CONFIG).bt709_from_own
    if encoding.is_float or encoding.color_trc == ColorTrc.LINEAR:
        return Space(None, primaries)
    if encoding.color_trc in CURVES:
        return Space(partial(decoded, curve=CURVES[encoding.color_trc]), primaries)
    # One curve for all standard-range pictures, so that an sRGB still keeps its values in BT.709 video.
    return SRGB if gamut is None else Space(partial(decoded, curve="srgb"), primaries, is_standard=True)


def as_fraction(values: np.ndarray) -> np.ndarray:
    """float32 from 0 to 1, for values that are not light, such as alpha."""
    return values if values.dtype == np.float32 else values * np.float32(1 / np.iinfo(values.dtype).max)


def from_fraction(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return values if dtype == np.float32 else (np.clip(values, 0, 1) * np.iinfo(dtype).max + 0.5).astype(dtype)


def premultiplied_light(image: np.ndarray, source: Space, target: Space) -> np.ndarray:
    """An RGB or RGBA picture as light to blend with another's. By custom, only floats come premultiplied."""
    light = (source.working if target.is_standard else source).light(image)
    if image.shape[2] == 4:
        light[..., 3] = np.nan_to_num(as_fraction(image[..., 3]))
        if image.dtype != np.float32:
            light[..., :3] *= light[..., 3:]
    return in_primaries(light, source, target)


def for_display(image: np.ndarray, space: Space, dtype: np.dtype) -> np.ndarray:
    """RGB or RGBA as sRGB integers with straight alpha. What is brighter than white is clipped."""
    light, alpha = space.light(np.ascontiguousarray(image[..., :3])), as_fraction(image[..., 3:])
    if alpha.size and image.dtype == np.float32:
        light /= np.where(alpha > 0, alpha, 1)
    return np.dstack([SRGB.stored(in_primaries(light, space, SRGB), dtype), from_fraction(alpha, dtype)])


def in_primaries(light: np.ndarray, source: Space, target: Space) -> np.ndarray:
    if np.abs(source.bt709_from_own - target.bt709_from_own).max() < 1e-3:
        return light
    matrix = np.eye(light.shape[2])
    matrix[:3, :3] = np.linalg.solve(target.bt709_from_own, source.bt709_from_own)
    return cv2.transform(light, matrix)


@cache
def _config(place: str) -> Any:
    return colour_library().Config.CreateFromFile(place)


@cache
def _named(name: str, place: str) -> Space:
    """The curve is what the space does to greys, and the primaries are what it then does to colours near grey."""
    ocio = colour_library()
    config = _config(place)
    if config.getColorSpace(name) is None:
        near = get_close_matches(name, list(config.getColorSpaceNames()), 4, 0.3)
        raise InputError(f"there is no colour space {name!r} in {place}" + f": try {', '.join(near)}" * bool(near))
    try:
        processor = ocio.Config.GetProcessorToBuiltinColorSpace(config, name, LINEAR_BT709)
    except ocio.Exception:  # The config has no space that OpenColorIO knows, so its own linear one must serve.
        processor = config.getProcessor(name, ocio.ROLE_SCENE_LINEAR)
    greys = np.array([0.01, MIDDLE_GREY, 1])
    curve = None if np.allclose(on_greys(processor, greys), greys, 1e-3) else partial(on_greys, processor)
    near_grey = MIDDLE_GREY * (1 + np.eye(3, dtype=np.float32) / 2)
    made = on_colours(processor, Space(curve, np.eye(3)).stored(near_grey, np.dtype(np.float32)))
    return Space(curve, np.linalg.solve(near_grey, made).T.astype(float))
