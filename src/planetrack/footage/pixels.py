"""Decoded frames of any pixel format as upright 8-bit RGB."""

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

UNSPECIFIED_COLORSPACE = 2
# Players take untagged footage of this many lines or more for BT.709, and FFmpeg takes all of it for BT.601.
HD_LINES = 720
DISPLAY_GAMMA = 2.2


class RgbConverter:
    """Converts the frames of one clip, turned and mirrored as its first frame asks."""

    def __init__(self, first: av.VideoFrame) -> None:
        # Setting up the scaler costs three times as much as a conversion, so one serves the whole clip.
        self._reformatter = VideoReformatter()
        side_data = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(side_data), np.int32)[:5].tolist() if side_data else (1, 0, 0, 0, 1)
        # The display matrix shows the stored pixel (x, y) at (ax + cy, bx + dy).
        self.swaps_axes = abs(b) > abs(a)
        across, down = (c, b) if self.swaps_axes else (a, d)
        self._steps = (-1 if down < 0 else 1, -1 if across < 0 else 1)

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        """A new contiguous (H, W, 3) uint8 image."""
        image = self._rgb(frame)
        if self.swaps_axes:
            image = image.swapaxes(0, 1)
        return np.ascontiguousarray(image[:: self._steps[0], :: self._steps[1]])

    def _rgb(self, frame: av.VideoFrame) -> np.ndarray:
        if "f16" in frame.format.name or "f32" in frame.format.name:
            linear = self._reformatter.reformat(frame, format="rgb48le", threads=1).to_ndarray()
            return (255 * (linear / np.float32(65535)) ** (1 / DISPLAY_GAMMA) + 0.5).astype(np.uint8)
        untagged_hd = frame.colorspace == UNSPECIFIED_COLORSPACE and frame.height >= HD_LINES
        colorspace = Colorspace.ITU709 if untagged_hd and not frame.format.is_rgb else None
        return self._reformatter.reformat(frame, format="rgb24", src_colorspace=colorspace, threads=1).to_ndarray()
