"""Small shots with exact truth, for what the demo's scene cannot show: blur, twins, boxes and bare sheets."""

import cv2
import numpy as np

from planetrack.geometry import rigid
from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, resizing, translation
from planetrack.geometry.quad import corner_error
from planetrack.measure.frame import Frame
from planetrack.support.options import Options
from planetrack.trackers.methods import start_method

SIZE = (640, 360)


def picture(seed, size=(320, 240)):
    """Coloured blobs at three scales."""
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(rng.normal(0, 1, (n, n * 4 // 3, 3)), size, interpolation=cv2.INTER_CUBIC) for n in (6, 18, 54)
    ]
    mixed = sum(layers) @ (np.eye(3) * 0.4 + 0.25)
    return np.clip(120 + 34 * mixed, 0, 255).astype(np.uint8)


def flat(colour, size=(320, 240)):
    return np.full((*size[::-1], 3), colour, np.uint8)


def quad_at(x=0.0, y=0.0, size=170.0, roll=0.0, tilt=(0.0, 0.0), aspect=4 / 3):
    """A rigid rectangle through a 600 px lens."""
    view = np.array([x, y, np.log(size), roll, *tilt, np.log(600), np.log(aspect), 0, 0, 0])
    return rigid.project_with_jacobian(view)[0].reshape(4, 2) + (np.array(SIZE) - 1) / 2


def draw(*layers, backdrop=None):
    """Each layer is a picture and the quad on which its outer edges land."""
    image = (picture(99, SIZE) // 2 if backdrop is None else backdrop).astype(np.float32)
    image = cv2.resize(image, None, fx=2, fy=2)
    for face, quad in layers:
        height, width = face.shape[:2]
        warp = resizing(2) @ quad_from_square(quad) @ np.diag([1 / width, 1 / height, 1]) @ translation(0.5, 0.5)
        size = image.shape[1::-1]
        colour = cv2.warpPerspective(face.astype(np.float32), warp, size, borderMode=cv2.BORDER_REPLICATE)
        alpha = cv2.warpPerspective(np.ones((height, width), np.float32), warp, size)
        image = cv2.blendLinear(colour, image, alpha, 1 - alpha)
    return cv2.GaussianBlur(cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA), (0, 0), 0.5).round().astype(np.uint8)


def part(quad, left, top, right, bottom):
    """A rectangle in the quad's plane, in its unit square."""
    corners = UNIT_SQUARE * [right - left, bottom - top] + [left, top]
    return cv2.perspectiveTransform(corners[None], quad_from_square(quad))[0]


def follow(images, quad, **options):
    """The final estimate for each frame after the first."""
    images = iter(images)
    method, estimates = start_method(Frame(next(images)), quad, Options(**options)), {}
    for index, image in enumerate(images, 1):
        estimates[index] = method.update(Frame(image, index))
        estimates |= method.revisions()
    method.close()
    return list((estimates | method.revisions()).values())


def errors(estimates, quads):
    """Corner errors against the quads of all frames, the first included; infinite where lost."""
    pairs = zip(estimates, quads[1:], strict=True)
    return np.array(
        [np.inf if estimate.quad is None else corner_error(estimate.quad, quad) for estimate, quad in pairs]
    )
