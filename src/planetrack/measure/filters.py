"""The small filters that make two views of a plane comparable."""

import cv2
import numpy as np

# Band-passed grey levels under which a patch is flat.
FLAT = 0.35
# The furthest that a kernel reaches from its middle, in pixels.
MAX_REACH = 17.0


def blur_kernel(xx: float, xy: float, yy: float, motion: np.ndarray) -> np.ndarray:
    """A Gaussian of this covariance, drawn out along a (2,) motion blur."""
    reach = np.minimum(np.abs(motion) / 2, MAX_REACH) + 2 * np.sqrt([xx + 0.15, yy + 0.15])
    x, y = (np.arange(-int(each + 0.5), int(each + 0.5) + 1) for each in reach)
    information = cv2.invert(np.array([[xx + 0.15, xy], [xy, yy + 0.15]]))[1]
    offsets = np.stack(np.broadcast_arrays(x, y[:, None]), axis=-1)
    # The distance to the nearest point of the path, in standard deviations.
    gradient = information @ motion
    # Its ends fall off by the Gaussian, which lengthens it: take that off first.
    half = max(0.5 - 1.25 / np.sqrt(motion @ gradient + 1e-9), 0.0)
    offsets = offsets - np.clip(offsets @ gradient / (motion @ gradient + 1e-9), -half, half)[..., None] * motion
    kernel = np.exp(-0.5 * np.vecdot(offsets @ information, offsets))
    # filter2D skips exact zeros.
    kernel[kernel < 0.03] = 0
    return (kernel / kernel.sum()).astype(np.float32)


def band_pass(view: np.ndarray, motion: np.ndarray | None = None) -> np.ndarray:
    """Without the noise of single pixels, or the slow changes of light.

    `motion` is a kernel that also removes the ripples which motion leaves along itself: they mislead unless its length
    is known exactly.
    """
    smooth = cv2.GaussianBlur(view.astype(np.float32), (5, 5), 0.8)
    if motion is not None:
        smooth = cv2.filter2D(smooth, -1, motion)
    return smooth - cv2.blur(smooth, (7, 7))


def levelled(detail: np.ndarray) -> np.ndarray:
    """Band-passed detail with the same contrast everywhere, so that no bright spot outvotes the rest."""
    return detail / cv2.sqrt(cv2.blur(detail * detail, (9, 9)) + (2 * FLAT) ** 2)
