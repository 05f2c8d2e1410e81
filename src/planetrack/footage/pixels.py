"""Decoded frames of any pixel format as upright RGB: in 8 bits for tracking, or at full precision for rendering."""

from collections.abc import Callable, Sequence

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, ColorTrc, Interpolation, VideoReformatter

from planetrack.footage import planes
from planetrack.footage.curves import linear_curve, pq_curve
from planetrack.footage.fields import Field, field_of, first_field, is_combed, line_doubled

CAREFUL = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}


class RgbConverter:
    """Converts the frames of one clip, turned and mirrored as its first frame asks. It serves one thread at a time.

    With `deinterlace`, the 8-bit image of an interlaced frame is made from its first field alone.
    """

    def __init__(
        self,
        first: av.VideoFrame,
        *,
        precise: bool = False,
        deinterlace: bool = False,
        samples: Callable[[], Sequence[av.VideoFrame]] = list,
    ) -> None:
        # Setting up the scaler costs three times as much as a conversion, so one serves the whole clip.
        self._reformatter, self._resampler = VideoReformatter(), VideoReformatter()
        self._precise, self._deinterlace, self._samples = precise, deinterlace, samples
        self._has_alpha = planes.has_alpha(first)
        self._curves: dict[int, np.ndarray] = {}
        side_data = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(side_data), np.int32)[:5].tolist() if side_data else (1, 0, 0, 0, 1)
        # The display matrix shows the stored pixel (x, y) at (ax + cy, bx + dy).
        self.swaps_axes = abs(b) > abs(a)
        across, down = (c, b) if self.swaps_axes else (a, d)
        # Stored pictures are turned anticlockwise by `rotation` degrees, and then mirrored left to right.
        self.mirrored = ((down < 0) != (across < 0)) != self.swaps_axes
        self.rotation = ((270, 90) if self.swaps_axes else (0, 180))[down < 0]
        self.size = self.size_of(first)
        depth = 4 if planes.is_float(first) else 1 + (planes.bit_depth(first) > 8)
        self.pixel_bytes = (3 + self._has_alpha) * depth if precise else 3

    def __copy__(self) -> "RgbConverter":
        """The same conversion and tone curve, for another thread."""
        other = object.__new__(RgbConverter)
        other.__dict__ = self.__dict__ | {"_reformatter": VideoReformatter(), "_resampler": VideoReformatter()}
        return other

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        """A new contiguous image."""
        if self._precise:
            image = self._full(frame)
        else:
            image = self._one_moment(frame) if self._deinterlace else self._eight_bit(frame)
        return self._upright(image)

    def size_of(self, frame: av.VideoFrame) -> tuple[int, int]:
        return (frame.height, frame.width) if self.swaps_axes else (frame.width, frame.height)

    def planes(self, frame: av.VideoFrame) -> tuple[np.ndarray, ...] | None:
        """Upright Y, Cr and Cb, if the frame is plain progressive 8-bit 4:2:0 video."""
        if frame.format.name not in planes.YUV420 or frame.interlaced_frame or frame.color_trc == ColorTrc.SMPTE2084:
            return None
        found = planes.full_range_planes(frame)
        return None if is_combed(found[0]) else tuple(map(self._upright, found))

    def _upright(self, image: np.ndarray) -> np.ndarray:
        if self.rotation:
            image = cv2.rotate(image, TURNS[self.rotation])
        return cv2.flip(image, 1) if self.mirrored else np.ascontiguousarray(image)

    def _one_moment(self, frame: av.VideoFrame) -> np.ndarray:
        # Flags may be wrong either way. Progressive content loses only some sharpness as one field, so a flag is
        # always obeyed. Combing with no flag is taken to be top field first, as all HD video is.
        if field := first_field(frame):
            return self._from_field(frame, field)
        image = self._eight_bit(frame)
        return self._from_field(frame, "top") if is_combed(image[..., 1]) else image

    def _from_field(self, frame: av.VideoFrame, field: Field) -> np.ndarray:
        half = field_of(frame, field)
        half.colorspace, half.color_range = planes.matrix_of(frame), frame.color_range
        return line_doubled(self._eight_bit(half), field, frame.height)

    def _eight_bit(self, frame: av.VideoFrame) -> np.ndarray:
        if planes.is_float(frame):
            curve = self._linear_curve(frame)
            return cv2.merge([curve.take(_top_bits(plane)) for plane in planes.channels(frame)[:3]])
        if planes.is_deep_rgb(frame):
            image = cv2.convertScaleAbs(planes.interleaved(frame, 3), alpha=255 / (2 ** planes.bit_depth(frame) - 1))
        elif planes.is_deep_yuv(frame):
            # Only from 8 bits has FFmpeg a quick way to RGB: two steps take a third of the time of one.
            layout = "yuv420p" if frame.format.chroma_height(2) == 1 else "yuv422p"
            image = self._rgb(self._resampled(frame, layout), "rgb24")
        else:
            image = self._rgb(frame, "rgb24")
        return cv2.LUT(image, pq_curve()) if frame.color_trc == ColorTrc.SMPTE2084 else image

    def _full(self, frame: av.VideoFrame) -> np.ndarray:
        bits, count = planes.bit_depth(frame), 3 + self._has_alpha
        if planes.is_deep_rgb(frame):
            image = planes.interleaved(frame, count)
            return image if bits >= 16 else cv2.addWeighted(image, 65535 / (2**bits - 1), image, 0, 0)
        if planes.is_deep_yuv(frame):
            full = self._resampled(frame, f"yuv{'a' * planes.has_alpha(frame)}444p{bits}le")
            return planes.rgb_from_yuv(
                planes.interleaved(full, count), bits, planes.matrix_of(frame), frame.color_range
            )
        if frame.format.name in planes.YUV420:
            return planes.rgb_from_yuv420(frame)
        layouts = ("rgb24", "rgba") if bits <= 8 else ("rgb48le", "rgba64le")
        return self._rgb(frame, layouts[self._has_alpha], CAREFUL)

    def _resampled(self, frame: av.VideoFrame, layout: str) -> av.VideoFrame:
        return self._resampler.reformat(frame, format=layout, threads=1)

    def _rgb(self, frame: av.VideoFrame, layout: str, flags: Interpolation | None = None) -> np.ndarray:
        untagged_hd = frame.colorspace != planes.matrix_of(frame) == planes.BT709_MATRIX
        result = self._reformatter.reformat(
            frame,
            format=layout,
            src_colorspace=Colorspace.ITU709 if untagged_hd else None,
            interpolation=flags,
            threads=1,
        )
        # With nothing to convert, the array would be the decoder's own, which other frames may be built from.
        return result.to_ndarray().copy() if result is frame else result.to_ndarray()

    def _linear_curve(self, frame: av.VideoFrame) -> np.ndarray:
        if (bits := planes.bit_depth(frame)) not in self._curves:
            samples = [sample for sample in self._samples() if planes.is_float(sample)] or [frame]
            self._curves[bits] = linear_curve([planes.channels(sample)[:3] for sample in samples], half=bits == 16)
        return self._curves[bits]


def _top_bits(plane: np.ndarray) -> np.ndarray:
    codes = plane.view(plane.dtype.str.replace("f", "u"))
    return codes if codes.itemsize == 2 else codes >> 16
