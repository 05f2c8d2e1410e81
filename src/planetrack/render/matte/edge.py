"""From a mask on the canvas to a soft matte on the occluder's real edge, at the footage's own resolution."""

import cv2
import numpy as np

from planetrack.render.canvas import Canvas, blurred
from planetrack.render.placement import Moment
from planetrack.render.warp import Window
from planetrack.support.compiled import compiled_nogil

# In pixels of the canvas: the smoothing of the mask's outline, how far it may be off, and the most that it moves.
SMOOTH_PX, DOUBT_PX, MAX_SPEED_PX = 1.5, 1.5, 14.0
# The width of an edge that is still and in focus, in pixels of the footage.
SHARP_PX = 2.0
# The matte reaches this much further over the occluder, so that none of the old surface shows beside it.
CHOKE_PX = 0.25
# Tones this far apart say as much about the edge's place as the mask does.
CLEAR_CONTRAST = 0.12
# Samples on each side of the edge.
STEPS = 4


def visible_share(
    depth: np.ndarray, before: np.ndarray | None, canvas: Canvas, moment: Moment, window: Window, shutter: float
) -> np.ndarray:
    """float32 over a window of the footage: 0 where the plane is covered, and 1 where it shows.

    `depth` is the signed distance of the occluder's mask on the canvas. `before` is the previous frame's, which gives
    the motion blur.
    """
    assert moment.image is not None
    step_px = canvas.step_px(moment.quad)
    speed = cv2.blur(np.minimum(cv2.absdiff(depth, depth if before is None else before), MAX_SPEED_PX), (11, 11))
    depth = blurred(depth, SMOOTH_PX)
    width = cv2.magnitude(shutter * step_px * speed, np.full_like(depth, max(SHARP_PX, step_px)))
    depth, width = (canvas.onto(each, moment.quad, window) for each in (step_px * depth, width))
    visible = (depth < 0).astype(np.float32)
    doubt_px = DOUBT_PX * max(step_px, 1)
    edge = cv2.findNonZero((np.abs(depth) < width / 2 + doubt_px).view(np.uint8))
    if edge is None or (part := Window.around(edge.reshape(-1, 2), 3 * doubt_px, window.size)) is None:
        return visible
    tone = canvas.space.tone(part.of(window.of(moment.image))[..., :3])
    depth, width = (np.ascontiguousarray(part.of(each)) for each in (depth, width))
    shift, weight = (blurred(each, doubt_px) for each in _offsets(tone, depth, width, doubt_px))
    depth = depth + shift / (weight + 0.05) - CHOKE_PX
    share = np.clip(0.5 - depth / (1.3 * width), 0, 1)
    part.of(visible)[:] = share * share * (3 - 2 * share)
    return visible


@compiled_nogil
def _offsets(tone: np.ndarray, depth: np.ndarray, width: np.ndarray, doubt_px: float) -> tuple[np.ndarray, np.ndarray]:
    """At the mask's edge, how far outside it the colours change over, times a weight from 0 to 1; and that weight.

    The place is the centroid of the squared gradient along the normal. A finger's shaded side hardly moves it.
    """
    rows, columns = depth.shape
    shift, weight = np.zeros_like(depth), np.zeros_like(depth)
    for y in range(1, rows - 1):
        for x in range(1, columns - 1):
            if abs(depth[y, x]) > doubt_px:
                continue
            down, across = depth[y + 1, x] - depth[y - 1, x], depth[y, x + 1] - depth[y, x - 1]
            slope, reach = np.hypot(down, across) + 1e-6, width[y, x] / 2 + doubt_px
            total = moment = 0.0
            for index in range(-STEPS, STEPS + 1):
                along = (reach * index / STEPS - depth[y, x]) / slope
                v, u = int(y + along * down + 0.5), int(x + along * across + 0.5)
                if 0 < v < rows - 1 and 0 < u < columns - 1:
                    energy = 0.0
                    for channel in range(3):
                        vertical = tone[v + 1, u, channel] - tone[v - 1, u, channel]
                        energy += (vertical * down + (tone[v, u + 1, channel] - tone[v, u - 1, channel]) * across) ** 2
                    energy *= (reach / slope) ** 2 / (2 * STEPS + 1)
                    total += energy
                    moment -= energy * (depth[y, x] + ((v - y) * down + (u - x) * across) / slope)
            weight[y, x] = total / (total + CLEAR_CONTRAST**2)
            shift[y, x] = weight[y, x] * min(max(moment / (total + 1e-9), -doubt_px), doubt_px)
    return shift, weight
