"""Interlaced frames, whose even and odd lines are two fields that were filmed half a frame apart."""

from contextlib import suppress
from typing import Literal

import av
import av.filter
import cv2
import numpy as np

Field = Literal["top", "bottom"]

# A line differs from the next by 0.5 to 0.75 of what it does from the next but one in progressive footage, and by the
# same in pure noise. Only two moments woven together give more.
COMBED_RATIO = 1.2
# Below this mean difference between lines, in levels, dither or a codec's rounding could give any ratio.
MIN_COMB_LEVELS = 1.0
SAMPLED_COLUMNS = 32
# The cubic through four lines of a field, halfway between the middle two.
HALFWAY = np.array([[-1], [9], [9], [-1]], np.float32) / 16


def first_field(frame: av.VideoFrame) -> Field | None:
    """The earlier field, by the frame's flags. None if they say that it is progressive."""
    if not frame.interlaced_frame:
        return None
    # PyAV does not give the order of the fields, but a filter can see it.
    return "bottom" if _filtered(frame, "select", "eq(interlace_type,TOPFIRST)") is None else "top"


def is_combed(image: np.ndarray) -> bool:
    """Whether a uint8 grey image plainly holds two moments, whatever its flags say."""
    return comb_ratio(image[:, :: max(1, image.shape[1] // SAMPLED_COLUMNS)]) > COMBED_RATIO


def comb_ratio(image: np.ndarray) -> float:
    """How much a uint8 image's lines differ from the next, beside the next but one."""
    image = np.ascontiguousarray(image)
    across, within = (cv2.norm(lines, image[2:], cv2.NORM_L1) / lines.size for lines in (image[1:-1], image[:-2]))
    return across / max(within, MIN_COMB_LEVELS / COMBED_RATIO)


def field_of(frame: av.VideoFrame, field: Field) -> av.VideoFrame:
    """Every other line of each plane, so that subsampled colour is that field's own too. Nothing is copied."""
    half = _filtered(frame, "field", field)
    assert half is not None
    return half


def flagged(frame: av.VideoFrame, first: Field) -> av.VideoFrame:
    """The same picture, marked as interlaced."""
    marked = _filtered(frame, "setfield", f"{first[0]}ff")
    assert marked is not None
    return marked


def line_doubled(lines: np.ndarray, field: Field, height: int) -> np.ndarray:
    """A whole image in which one field's lines keep their places, and those between are interpolated."""
    own = int(field == "bottom")
    image = np.empty((2 * len(lines) + 1, *lines.shape[1:]), lines.dtype)
    image[own : 2 * len(lines) : 2] = lines
    between = cv2.filter2D(lines, -1, HALFWAY, anchor=(0, 1 + own), borderType=cv2.BORDER_REPLICATE)
    image[1 - own : 2 * len(lines) : 2] = between
    image[-1] = lines[-1]
    return image[:height]


def _filtered(frame: av.VideoFrame, name: str, arguments: str) -> av.VideoFrame | None:
    graph = av.filter.Graph()
    graph.threads = 1
    shape = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1"
    source = graph.add("buffer", f"{shape}:colorspace={frame.colorspace}:range={frame.color_range}")
    graph.link_nodes(source, graph.add(name, f"'{arguments}'"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    with suppress(av.BlockingIOError):
        return graph.vpull()
    return None
