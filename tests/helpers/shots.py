"""Small shots with exact truth, for what the demo's scene cannot show: blur, twins, boxes and bare sheets."""

import cv2
import numpy as np

from planetrack.demo.film import SQUARE, Camera, blurred, paint, project, rotation, scaling, square_from_texels
from planetrack.geometry.quad import corner_error
from planetrack.measure.frame import Frame
from planetrack.support.options import Options
from planetrack.trackers.methods import start_method

SIZE, FOCAL_PX = (640, 360), 600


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
    """A rigid rectangle whose centre is (x, y) px from the picture's, tilted against the line of sight."""
    sight, tilt = np.array([x, y]) / FOCAL_PX, np.divide(tilt, 2)
    turn = rotation(turn_of(sight, 1), (0, 0, roll), turn_of(-tilt, 2))
    centre = np.array([*sight, 1]) / np.hypot(1, np.linalg.norm(sight)) * FOCAL_PX / size
    corners = (SQUARE - 0.5) * np.sqrt([aspect, 1 / aspect])
    return project(Camera(SIZE, FOCAL_PX, turn, -centre @ turn).homography(), corners)


def turn_of(slope, times):
    """The rotation vector that leans the z axis towards an (x, y) slope, so many times over."""
    return np.array([-slope[1], slope[0], 0]) * times * np.arctan(length := np.hypot(*slope)) / (length or 1)


def from_square(quad):
    """The homography from SQUARE. OpenCV's own solver takes only float32."""
    corners = np.c_[quad, np.ones(4)].T
    origin, across, down = (corners[:, [0, 1, 3]] * np.linalg.solve(corners[:, [0, 1, 3]], corners[:, 2])).T
    return np.column_stack([across + origin, down + origin, -origin])


def draw(*layers, backdrop=None):
    """Each layer is a picture and the quad on which its outer edges land. It is drawn at twice the size."""
    image = cv2.resize((picture(99, SIZE) // 2 if backdrop is None else backdrop).astype(np.float32), None, fx=2, fy=2)
    for face, quad in layers:
        opaque = np.dstack([face, np.full(face.shape[:2], 255)]).astype(np.float32)
        paint(image, opaque, scaling(2, 0.5) @ from_square(quad) @ square_from_texels(face))
    return blurred(cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA), 0.5).round().astype(np.uint8)


def part(quad, left, top, right, bottom):
    """A rectangle in the quad's plane, in its unit square."""
    return project(from_square(quad), SQUARE * [right - left, bottom - top] + [left, top])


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
