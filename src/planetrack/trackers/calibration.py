"""Reading a lens from the calibrations that OpenCV, ROS and Kalibr make."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from planetrack.geometry.lens import Lens
from planetrack.support.errors import InputError
from planetrack.support.outputs import PathLike
from planetrack.support.texts import read_text

# Names are compared in lower case, without underscores or hyphens.
MATRIX_NAMES = ("cameramatrix", "k", "mtx", "intrinsics", "intrinsicmatrix")
COEFFICIENT_NAMES = ("distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "distortion", "dist", "d")
MODEL_NAMES = {"plumbbob": "opencv", "rationalpolynomial": "opencv", "radtan": "opencv", "opencv": "opencv"}
MODEL_NAMES |= {"radialtangential": "opencv", "none": "opencv", "": "opencv"}
MODEL_NAMES |= {"equidistant": "fisheye", "equi": "fisheye", "fisheye": "fisheye"}
SIZE_NAMES = ("resolution", "imagesize")
# A file that states no size is taken to fit pictures whose middle is within this share of its principal point.
MAX_OFF_CENTRE = 0.12
# Skew, as a share of the focal length, that is only rounding.
MAX_SKEW = 1e-4

# A calibration file, or the camera matrix and the distortion as OpenCV returns them, perhaps with the model's name.
LensLike = Lens | PathLike | tuple[ArrayLike, ArrayLike] | tuple[ArrayLike, ArrayLike, str]


def lens_for(lens: LensLike | None, size: tuple[int, int]) -> Lens | None:
    """Fitted to pictures of (width, height)."""
    if lens is None or isinstance(lens, Lens):
        return lens and lens.resized(size)
    if isinstance(lens, str | os.PathLike):
        return load_lens(lens, size).resized(size)
    if not isinstance(lens, tuple | list) or len(lens) not in (2, 3):
        raise InputError("give the lens as a Lens, a calibration file, or (camera matrix, distortion)")
    fields = dict(zip(("k", "d", "distortionmodel"), lens, strict=False))
    return _checked_lens("the lens", fields, size, 'give (K, D, "{}")', "give a Lens")


def load_lens(path: PathLike, size: tuple[int, int] | None = None) -> Lens:
    """Read YAML, XML or JSON. `size` is the (width, height) of the pictures, for a file that does not say."""
    text = read_text(path := Path(path)).lstrip()
    is_xml = text.startswith("<")
    fields = _plain_names(_xml(text, path) if is_xml else _yaml(text, path))
    if cameras := [name for name in fields if re.fullmatch("cam[0-9]+", name)]:  # Kalibr's.
        if len(cameras) > 1:
            raise InputError(f"{path} holds {' and '.join(cameras)}: keep only the camera that shot the footage")
        fields = _plain_names(fields[cameras[0]])
    line = "<distortion_model>{}</distortion_model>" if is_xml else "`distortion_model: {}`"
    return _checked_lens(str(path), fields, size, f"add {line}", "add image_width and image_height")


def _yaml(text: str, path: Path) -> object:
    import yaml

    # OpenCV's directive is not valid YAML. The base loader keeps every value as text, and ignores its tags.
    text = re.sub(r"\A%YAML.*", "", text)
    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):  # A few can stand for gigabytes.
            raise InputError(f"{path} is not a calibration: it holds YAML aliases")
        return next(yaml.load_all(text, yaml.BaseLoader), None)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{path} is not YAML" + (f": see line {mark.line + 1}" if mark else "")) from error


def _xml(text: str, path: Path) -> object:
    """`cv2.FileStorage`'s, whose values are words in an element or in its `data`."""
    from xml.etree import ElementTree

    if "<!ENTITY" in text:
        raise InputError(f"{path} is not a calibration: it holds XML entities")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not XML: see line {error.position[0]}") from error
    values = {each.tag: (each.findtext("data") or "".join(each.itertext())).replace('"', " ").split() for each in root}
    return {name: words[0] if len(words) == 1 else words for name, words in values.items()}


def _plain_names(document: object) -> dict[str, Any]:
    return {_plain(name): value for name, value in document.items()} if isinstance(document, dict) else {}


def _checked_lens(
    source: str, fields: dict[str, Any], size: tuple[int, int] | None, name_model: str, state_size: str
) -> Lens:
    """The last two say how to mend a calibration of this kind that lacks its model or its size."""
    try:
        focal, centre = _intrinsics(fields)
        model, coefficients = _distortion(fields, name_model)
        if stated := _size(fields):
            size = stated
        elif size is None or np.abs(np.divide(centre, size) - 0.5).max() > MAX_OFF_CENTRE:
            raise InputError(f"it does not say what size of picture it is for: {state_size}")
        return Lens(size=size, focal=focal, centre=centre, model=model, coefficients=tuple(coefficients))
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except (TypeError, ValueError, KeyError, OverflowError) as error:
        raise InputError(f"{source}: the camera matrix, the distortion and the size must be numbers") from error


def _intrinsics(fields: dict[str, Any]) -> tuple[tuple[float, float], tuple[float, float]]:
    """The focal lengths and the principal point."""
    if _plain(camera := fields.get("cameramodel", "pinhole")) != "pinhole":
        raise InputError(f"its camera_model is {camera!r}: calibrate it as a pinhole")
    matrix = _numbers(fields, MATRIX_NAMES)
    if matrix is not None and matrix.size == 4 and "intrinsics" in fields:  # Kalibr's.
        fx, fy, cx, cy = matrix.tolist()
    elif matrix is not None and matrix.size == 9:
        fx, skew, cx, zero, fy, cy, *last_row = matrix.tolist()
        if abs(skew) > MAX_SKEW * abs(fx) or zero or last_row != [0, 0, 1]:
            raise InputError("the camera matrix must read fx, 0, cx, 0, fy, cy, 0, 0, 1")
    else:
        raise InputError("it has no camera_matrix of 9 numbers")
    return (fx, fy), (cx, cy)


def _distortion(fields: dict[str, Any], name_model: str) -> tuple[str, np.ndarray]:
    flag = {"1": "fisheye", "true": "fisheye", "0": "opencv", "false": "opencv"}.get(_plain(fields.get("fisheyemodel")))
    name = fields.get("distortionmodel") or flag or ""
    if _plain(name) not in MODEL_NAMES:
        raise InputError(f"unknown distortion_model {name!r}: use plumb_bob, rational_polynomial or equidistant")
    if (coefficients := _numbers(fields, COEFFICIENT_NAMES)) is None:
        raise InputError("it has no distortion_coefficients: give zeros for a lens without distortion")
    if not name and len(coefficients) == 4 and coefficients.any():
        usual, fisheye = name_model.format("plumb_bob"), name_model.format("equidistant")
        raise InputError(f"four coefficients fit two lens models: {fisheye} for cv2.fisheye's, or else {usual}")
    return MODEL_NAMES[_plain(name)], coefficients


def _size(fields: dict[str, Any]) -> tuple[int, int] | None:
    width, height = (_numbers(fields, (f"image{side}", side)) for side in ("width", "height"))
    if width is not None and height is not None:
        return int(width.item()), int(height.item())
    if (pair := _numbers(fields, SIZE_NAMES)) is None:
        return None
    across, down = pair.tolist()
    return int(across), int(down)


def _numbers(fields: dict[str, Any], names: tuple[str, ...]) -> np.ndarray | None:
    value = next((fields[name] for name in names if name in fields), None)
    return None if value is None else np.array(value["data"] if isinstance(value, dict) else value, float).ravel()


def _plain(name: object) -> str:
    return re.sub(r"[-\s_]", "", str(name)).lower()
