"""Decoded frames of any pixel format as upright RGB: in 8 bits for tracking, or at full precision for rendering."""

from collections.abc import Callable, Sequence

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, ColorTrc, Interpolation, VideoReformatter

from planetrack.footage.tone import linear_curve, pq_curve

BT709_MATRIX, UNSPECIFIED_MATRIX, BT601_MATRIX = 1, 2, 6
# Players take untagged footage of this many lines or more for BT.709, and FFmpeg takes all of it for BT.601.
HD_LINES = 720
CAREFUL = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


class RgbConverter:
    """Converts the frames of one clip, turned and mirrored as its first frame asks. It serves one thread at a time."""

    def __init__(
        self, first: av.VideoFrame, *, precise: bool = False, samples: Callable[[], Sequence[av.VideoFrame]] = list
    ) -> None:
        # Setting up the scaler costs three times as much as a conversion, so one serves the whole clip.
        self._reformatter = VideoReformatter()
        self._precise, self._samples = precise, samples
        self._has_alpha = has_alpha(first)
        self._curves: dict[str, np.ndarray] = {}
        side_data = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(side_data), np.int32)[:5].tolist() if side_data else (1, 0, 0, 0, 1)
        # The display matrix shows the stored pixel (x, y) at (ax + cy, bx + dy).
        self.swaps_axes = abs(b) > abs(a)
        across, down = (c, b) if self.swaps_axes else (a, d)
        # Stored pictures are turned anticlockwise by `rotation` degrees, and then mirrored left to right.
        self.mirrored = ((down < 0) != (across < 0)) != self.swaps_axes
        self.rotation = ((270, 90) if self.swaps_axes else (0, 180))[down < 0]
        self.size = (first.height, first.width) if self.swaps_axes else (first.width, first.height)
        depth = 4 if is_float(first) else 1 + (bit_depth(first) > 8)
        self.pixel_bytes = (3 + self._has_alpha) * depth if precise else 3

    def __copy__(self) -> "RgbConverter":
        """The same conversion and tone curve, for another thread."""
        other = object.__new__(RgbConverter)
        other.__dict__ = self.__dict__ | {"_reformatter": VideoReformatter()}
        return other

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        """A new contiguous image."""
        image = self._full(frame) if self._precise else self._eight_bit(frame)
        if self.rotation:
            turn = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}
            image = cv2.rotate(image, turn[self.rotation])
        return cv2.flip(image, 1) if self.mirrored else np.ascontiguousarray(image)

    def _eight_bit(self, frame: av.VideoFrame) -> np.ndarray:
        if is_float(frame):
            planes = _colour_planes(frame)[:3]
            curve = self._linear_curve(frame, half=planes[0].itemsize == 2)
            return cv2.merge([curve.take(_top_bits(plane)) for plane in planes])
        if frame.color_trc == ColorTrc.SMPTE2084:
            if "pq" not in self._curves:
                self._curves["pq"] = pq_curve()
            return self._curves["pq"].take(self._reformatted(frame, "rgb48le"))
        return self._reformatted(frame, "rgb24")

    def _full(self, frame: av.VideoFrame) -> np.ndarray:
        if is_float(frame):
            return cv2.merge([plane.astype(np.float32) for plane in _colour_planes(frame)])
        if bit_depth(frame) <= 8:
            return self._reformatted(frame, "rgba" if self._has_alpha else "rgb24", CAREFUL)
        return self._reformatted(frame, "rgba64le" if self._has_alpha else "rgb48le", CAREFUL)

    def _reformatted(self, frame: av.VideoFrame, layout: str, flags: Interpolation | None = None) -> np.ndarray:
        colorspace = Colorspace.ITU709 if frame.colorspace != matrix_of(frame) == BT709_MATRIX else None
        result = self._reformatter.reformat(
            frame, format=layout, src_colorspace=colorspace, interpolation=flags, threads=1
        )
        # With nothing to convert, the array would be the decoder's own, which other frames may be built from.
        return result.to_ndarray().copy() if result is frame else result.to_ndarray()

    def _linear_curve(self, frame: av.VideoFrame, *, half: bool) -> np.ndarray:
        if (name := "half" if half else "single") not in self._curves:
            samples = [sample for sample in self._samples() if is_float(sample)] or [frame]
            self._curves[name] = linear_curve([_colour_planes(sample)[:3] for sample in samples], half=half)
        return self._curves[name]


def matrix_of(frame: av.VideoFrame) -> int:
    """FFmpeg's number for the YUV matrix that the frame is read with."""
    if frame.colorspace != UNSPECIFIED_MATRIX or frame.format.is_rgb:
        return frame.colorspace
    return BT709_MATRIX if frame.height >= HD_LINES else BT601_MATRIX


def bit_depth(frame: av.VideoFrame) -> int:
    return max(component.bits for component in frame.format.components)


def is_float(frame: av.VideoFrame) -> bool:
    return "f16" in frame.format.name or "f32" in frame.format.name


def has_alpha(frame: av.VideoFrame) -> bool:
    if frame.format.has_palette:
        return bool((np.frombuffer(frame.planes[1], np.uint32) >> 24 < 255).any())
    return len(frame.format.components) in (2, 4)


def _colour_planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Views of a floating-point frame's red, green, blue and any alpha. FFmpeg's own conversions clip at 1."""
    dtype = np.dtype(f"{'>' if frame.format.is_big_endian else '<'}f{bit_depth(frame) // 8}")
    components, planes = frame.format.components, frame.planes
    views = []
    for position, component in enumerate(components):
        plane = planes[component.plane]
        rows = np.frombuffer(plane, dtype).reshape(plane.height, -1)
        offset, step = (position, len(components)) if len(planes) == 1 else (0, 1)
        views.append(rows[:, offset : frame.width * step : step])
    return views if len(views) > 2 else [views[0]] * 2 + views


def _top_bits(plane: np.ndarray) -> np.ndarray:
    codes = plane.view(plane.dtype.str.replace("f", "u"))
    return codes if codes.itemsize == 2 else codes >> 16
