"""Writing EXR and DPX, with whatever else the footage's own file of that frame holds."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR  # type: ignore[import-not-found]

from planetrack.footage.exr import DEEP_STORAGE, picture_channels, read_header

# Saving with any other would change the pixels outside an insert.
LOSSLESS = [getattr(OpenEXR, f"{name}_COMPRESSION") for name in ("NO", "RLE", "ZIPS", "ZIP", "PIZ")]
# Attributes that say how a file's own pixels are laid out, or that show them.
LAYOUT = ("channels", "chunkCount", "tiles", "type", "lineOrder", "preview", "version", "maxSamplesPerPixel")
# Where a DPX's header says how its pixels are laid out: orientation to height, channels, and depth to encoding.
DPX_LAYOUT = np.r_[0:4, 768:780, 800, 803:808]
DPX_TRANSFER, DPX_BT709 = np.s_[801:803], b"\x06\x06"


def write_exr(
    path: Path, image: np.ndarray, original: Path | None, *, retouched: bool, half: bool, pixel_aspect: Fraction
) -> None:
    """Keep the original's attributes. If the image is that file `retouched`, keep its other pixels and parts too."""
    header = {} if original is None else read_header(original)
    names = {channel.name for channel in header.get("channels", ())}
    if (
        retouched
        and names
        and header.get("type") not in DEEP_STORAGE
        and picture_channels(names)[:2] not in ([], ["Y"] * 2)
    ):
        file = OpenEXR.File(str(original), separate_channels=True)
        parts = [
            (_attributes(part.header), {name: channel.pixels for name, channel in part.channels.items()})
            for part in file.parts
            if part.type() not in DEEP_STORAGE
        ]
        _replace_picture(*parts[0], image)
    else:
        header = {key: value for key, value in _attributes(header).items() if not key.endswith("Window")}
        planes = {"Y": image} if image.ndim == 2 else dict(zip("RGBA", np.moveaxis(image, 2, 0), strict=False))
        with np.errstate(over="ignore"):
            planes = {name: plane.astype(np.float16 if half else np.float32, "C") for name, plane in planes.items()}
        parts = [(header | {"pixelAspectRatio": float(pixel_aspect)}, planes)]
    try:
        OpenEXR.File([OpenEXR.Part(own, planes, own.get("name", "")) for own, planes in parts]).write(str(path))
    except RuntimeError as error:
        raise OSError(0, str(error)) from error


def dpx_like(encoded: bytes, original: Path | None) -> bytes:
    """FFmpeg's DPX under the original's header if that fits, with its timecode and key code. FFmpeg's says "linear"."""
    old, new = original.read_bytes() if original else b"", bytearray(encoded)
    new[DPX_TRANSFER] = old[DPX_TRANSFER] or DPX_BT709
    if old and all(old[at] == new[at] for at in DPX_LAYOUT):
        start, new_start = (int.from_bytes(it[4:8], "big" if it[:1] == b"S" else "little") for it in (old, new))
        if len(old) - start == len(new) - new_start:
            return old[:start] + new[new_start:]
    return bytes(new)


def _attributes(header: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in header.items() if key not in LAYOUT and value is not None}
    lossless = kept.get("compression") in LOSSLESS
    return kept | {"type": OpenEXR.scanlineimage} | ({} if lossless else {"compression": OpenEXR.ZIP_COMPRESSION})


def _replace_picture(header: dict[str, Any], planes: dict[str, np.ndarray], image: np.ndarray) -> None:
    """The data window grows if the new picture has anything outside it."""
    display, data = np.array([header["displayWindow"], header["dataWindow"]])
    drawn = [np.flatnonzero(image.any((axis, 2))) for axis in (0, 1)]
    used = display[0] + np.array([each[[0, -1]] for each in drawn]).T if len(drawn[0]) else data
    start, end = np.minimum(data[0], used[0]), np.maximum(data[1], used[1])
    header["dataWindow"] = start.astype(np.int32), end.astype(np.int32)
    for name, plane in planes.items():
        planes[name] = np.pad(plane, np.array([data[0] - start, end - data[1]]).T[::-1])
    low = np.maximum(start, display[0])
    high = np.maximum(np.minimum(end, display[1]) + 1, low)
    shown, stored = (tuple(map(slice, (low - origin)[::-1], (high - origin)[::-1])) for origin in (display[0], start))
    for index, name in enumerate(picture_channels(planes)):
        planes[name][stored] = image[..., index][shown]
