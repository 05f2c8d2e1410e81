"""TIFF images. No one decoder that we have reads every layout rightly, so the file's tags choose among three."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from planetrack.footage.limits import check_size
from planetrack.footage.pixels import RgbConverter
from planetrack.footage.planes import frame_from
from planetrack.support.errors import FootageError

LOSSLESS = {COMPRESSION[name] for name in ("NONE", "LZW", "PACKBITS", "DEFLATE", "ADOBE_DEFLATE")}
JPEG = {COMPRESSION.JPEG, COMPRESSION.OJPEG}
FAX = {COMPRESSION(number) for number in (2, 3, 4)}  # Their names differ between versions of tifffile.
UPRIGHT, UNSIGNED = 1, 2  # Values of the tags Orientation and DataType.
DAMAGED = "it is damaged or cut short"


def read_tiff(path: Path, by_ffmpeg: Callable[[], av.VideoFrame]) -> tuple[av.VideoFrame, Fraction]:
    """The first picture and its pixel aspect. Integers come with straight alpha, and floats premultiplied."""
    try:
        with TiffFile(path) as file:
            page = file.pages.first
            check_size((page.imagewidth, page.imagelength), str(path), FootageError)
            if max(np.add(page.dataoffsets, page.databytecounts)) > file.filehandle.size:
                raise ValueError("a strip is missing")
            across, down = page.resolution
            aspect = Fraction(down / across).limit_denominator(10_000) if across and down else Fraction(1)
            return _picture(path, page, by_ffmpeg), aspect
    except FootageError:
        raise
    except Exception as error:  # tifffile raises what its parsing happens to meet.
        raise FootageError(f"cannot read {path}: {DAMAGED}") from error


def _picture(path: Path, page: TiffPage, by_ffmpeg: Callable[[], av.VideoFrame]) -> av.VideoFrame:
    bits, kind = page.bitspersample, _kind(page)
    alpha = page.extrasamples[0] if page.extrasamples else None
    premultiplied = alpha == EXTRASAMPLE.ASSOCALPHA
    if _suits_ffmpeg(page):
        picture = by_ffmpeg()
        if not premultiplied:
            return picture
        image, bits = RgbConverter(picture, precise=True)(picture), max(bits, 8)
    elif _suits_opencv(page):
        image = _upright(_by_opencv(path, page), page)
        if bits <= 8:  # libtiff gives these as RGBA, which it premultiplies.
            premultiplied, bits = True, 8
        elif kind == "u":
            image >>= 16 - bits
    else:
        image = _upright(_by_tifffile(path, page), page)
    if image.shape[2] == 4 and kind == "f" and alpha == EXTRASAMPLE.UNASSALPHA:
        image[..., :3] *= image[..., 3:]
    elif image.shape[2] == 4 and kind != "f" and premultiplied:
        top = 2**bits - 1
        image[..., :3] = np.minimum(image[..., :3] * (np.float32(top) / np.maximum(image[..., 3:], 1)) + 0.5, top)
    return frame_from(list(np.moveaxis(image, 2, 0)), bits if kind != "f" else min(bits, 32))


def _upright(image: np.ndarray, page: TiffPage) -> np.ndarray:
    """Orientations 1 to 4 put the first pixel in each corner, clockwise. So do 5 to 8, with rows for columns."""
    swapped, corner = divmod(page.tags.valueof("Orientation", UPRIGHT) - 1, 4)
    if swapped not in (0, 1):
        return image
    return (image.swapaxes(0, 1) if swapped else image)[:: -1 if corner > 1 else 1, :: -1 if corner in (1, 2) else 1]


def _kind(page: TiffPage) -> str:
    """NumPy's letter for the samples, with single bits as unsigned."""
    return page.dtype.kind.replace("b", "u") if page.dtype else "unknown"


def _suits_ffmpeg(page: TiffPage) -> bool:
    """The usual files. Without an error, it garbles tiles and half floats, and takes YCbCr for limited range."""
    return (
        not (page.is_tiled or page.parent.is_bigtiff)
        and page.compression in LOSSLESS | FAX
        and page.photometric not in (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB)
        and _kind(page) == "u"
        and page.bitspersample in (1, 2, 4, 8, 16)
        and page.samplesperpixel in ((1, 3, 4) if page.planarconfig == PLANARCONFIG.SEPARATE else (1, 2, 3, 4))
    )


def _suits_opencv(page: TiffPage) -> bool:
    """Tiles, JPEG, 10 to 14 bits and floats. It garbles deep planes, drops grey's alpha, and fails on raw tiles."""
    bits = page.bitspersample
    return (
        page.compression in LOSSLESS | FAX | JPEG
        and not (page.is_tiled and page.compression == COMPRESSION.NONE and bits == 8)
        and _kind(page) == ("f" if bits > 16 else "u")
        and page.samplesperpixel in ((1,) if page.planarconfig == PLANARCONFIG.SEPARATE and bits > 8 else (1, 3, 4))
    )


def _by_opencv(path: Path, page: TiffPage) -> np.ndarray:
    data = np.fromfile(path, np.uint8)

    def retag(name: str, value: int) -> None:
        if tag := page.tags.get(name):
            np.frombuffer(data, page.parent.byteorder + tag.dataformat[-1], tag.count, tag.valueoffset)[:] = value

    retag("Orientation", UPRIGHT)  # OpenCV would mirror each tile in its place.
    if not np.any(page.tags.valueof("DataType")):
        retag("DataType", UNSIGNED)  # SGI's programs call their samples untyped, which OpenCV refuses.
    image = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    if image is None:
        raise FootageError(f"cannot read {path}: {DAMAGED}")
    return np.dstack([image] * 3) if image.ndim == 2 else image[..., [2, 1, 0, 3][: image.shape[2]]]


def _by_tifffile(path: Path, page: TiffPage) -> np.ndarray:
    """For any layout of plain samples. It needs imagecodecs for most compressions, which is too large to require."""
    is_plain = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK)
    if not is_plain or page.dtype is None or not (page.dtype.kind == "f" or page.dtype in (np.uint8, np.uint16)):
        raise FootageError(f"cannot read {path}: save it as RGB or grey, in floats or in 8 to 16 bits")
    try:
        stored = page.asarray(squeeze=False)[:, 0]
    except (ValueError, NotImplementedError, ImportError) as error:
        if "imagecodecs" not in str(error):
            raise
        raise FootageError(f"cannot read {path}: this rare kind of TIFF needs `pip install imagecodecs`") from error
    samples = np.concatenate(list(stored), axis=2)
    colours = [0, 1, 2, 3] if page.photometric == PHOTOMETRIC.RGB else [0, 0, 0, 1]
    return samples[..., [index for index in colours if index < samples.shape[2]]]
