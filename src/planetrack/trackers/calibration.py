"""Reading a lens from the calibration files that OpenCV and ROS write."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from planetrack.errors import InputError
from planetrack.geometry.lens import Lens
from planetrack.outputs import PathLike
from planetrack.texts import read_text

# Names are compared in lower case, without underscores.
MATRIX_NAMES = ("cameramatrix", "k", "mtx", "intrinsics", "intrinsicmatrix")
COEFFICIENT_NAMES = ("distortioncoefficients", "distcoeffs", "distcoeff", "distortion", "dist", "d")
MODEL_NAMES = {"plumbbob": "opencv", "rationalpolynomial": "opencv", "radtan": "opencv", "opencv": "opencv"}
MODEL_NAMES |= {"equidistant": "fisheye", "fisheye": "fisheye", "": "opencv"}
# A file that states no size is taken to fit pictures whose middle is within this share of its principal point.
MAX_OFF_CENTRE = 0.12
# Skew, as a share of the focal length, that is only rounding.
MAX_SKEW = 1e-4


def lens_for(lens: Lens | PathLike | None, size: tuple[int, int]) -> Lens | None:
    """A lens, or the one in a calibration file, fitted to pictures of (width, height)."""
    if lens is None:
        return None
    return (lens if isinstance(lens, Lens) else load_lens(lens, size)).resized(size)


def load_lens(path: PathLike, size: tuple[int, int] | None = None) -> Lens:
    """Read OpenCV's or ROS's YAML. `size` is the (width, height) of the pictures, for a file that does not say."""
    fields = _fields(Path(path))
    try:
        return _lens(fields, size)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (TypeError, ValueError, KeyError, OverflowError) as error:
        raise InputError(f"{path}: the camera matrix, the distortion and the size must be numbers") from error


def _fields(path: Path) -> dict[str, Any]:
    import yaml

    # OpenCV's directive is not valid YAML. The base loader keeps every value as text, and ignores its tags.
    text = re.sub(r"\A\s*%YAML.*", "", read_text(path))
    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):  # A few can stand for gigabytes.
            raise InputError(f"{path} is not a calibration: it holds YAML aliases")
        document = next(yaml.load_all(text, yaml.BaseLoader), None)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{path} is not YAML" + (f": see line {mark.line + 1}" if mark else "")) from error
    return {_plain(name): value for name, value in document.items()} if isinstance(document, dict) else {}


def _lens(fields: dict[str, Any], size: tuple[int, int] | None) -> Lens:
    matrix, coefficients = _numbers(fields, MATRIX_NAMES), _numbers(fields, COEFFICIENT_NAMES)
    if matrix is None or matrix.size != 9:
        raise InputError("it has no camera_matrix of 9 numbers")
    if coefficients is None:
        raise InputError("it has no distortion_coefficients: give zeros for a lens without distortion")
    fx, skew, cx, zero, fy, cy, *last_row = matrix.tolist()
    if abs(skew) > MAX_SKEW * abs(fx) or zero or last_row != [0, 0, 1]:
        raise InputError("the camera matrix must read fx, 0, cx, 0, fy, cy, 0, 0, 1")
    name = fields.get("distortionmodel", "fisheye" if fields.get("fisheyemodel") == "1" else "")
    if _plain(name) not in MODEL_NAMES:
        raise InputError(f"unknown distortion_model {name!r}: use plumb_bob, rational_polynomial or equidistant")
    stated = [_numbers(fields, (f"image{side}", side)) for side in ("width", "height")]
    if stated[0] is not None and stated[1] is not None:
        size = int(stated[0].item()), int(stated[1].item())
    elif size is None or np.abs(np.divide((cx, cy), size) - 0.5).max() > MAX_OFF_CENTRE:
        raise InputError("it does not say what size of picture it is for: add image_width and image_height")
    model = MODEL_NAMES[_plain(name)]
    return Lens(size=size, focal=(fx, fy), centre=(cx, cy), model=model, coefficients=tuple(coefficients))


def _numbers(fields: dict[str, Any], names: tuple[str, ...]) -> np.ndarray | None:
    value = next((fields[name] for name in names if name in fields), None)
    return None if value is None else np.array(value["data"] if isinstance(value, dict) else value, float).ravel()


def _plain(name: object) -> str:
    return re.sub(r"[\s_]", "", str(name)).lower()
