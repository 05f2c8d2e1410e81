"""H.264 with each field as a picture of its own, as AVCHD cameras record. No encoder that we have writes that."""

import re
from pathlib import Path

import numpy as np

GROUP_FRAMES = 6
SPS, PPS, IDR, SLICE = 7, 8, 5, 1
ALL_INTRA, RAW_MACROBLOCK = 7, 25


def write_field_pictures(path: Path, images: list[np.ndarray]) -> Path:
    """Grey images, with sides that are multiples of 16 and 32, stored raw. Nothing refers to the odd frames."""
    height, width = images[0].shape
    # Main profile, level 3; 4 bits of frame number, and 8 of picture order; one reference; fields allowed.
    size = _golomb(width // 16 - 1, height // 32 - 1)
    headers = _unit(SPS, 3, f"{77:08b}{0:08b}{30:08b}{_golomb(0, 0, 0, 4, 1)}0{size}00100")
    headers += _unit(PPS, 3, f"{_golomb(0, 0)}00{_golomb(0, 0, 0)}000{_golomb(0, 0, 0)}000")
    data = b""
    for number, image in enumerate(images):
        place = number % GROUP_FRAMES
        data += headers * (place == 0)
        for bottom in (0, 1):
            is_idr, is_reference = place == bottom == 0, place % 2 == 0
            bits = f"{_golomb(0, ALL_INTRA, 0)}{(place + 1) // 2:04b}1{bottom}{_golomb(number) * is_idr}"
            bits += f"{2 * place + bottom:08b}{'0' * (is_idr + is_reference)}{_golomb(0)}"
            for block in image[bottom::2].reshape(-1, 16, width // 16, 16).swapaxes(1, 2).reshape(-1, 256):
                bits += _golomb(RAW_MACROBLOCK)
                bits += "0" * (-len(bits) % 8) + "".join(f"{value:08b}" for value in [*block, *[128] * 128])
            data += _unit(IDR if is_idr else SLICE, 3 * is_reference, bits)
    path.write_bytes(data)
    return path


def _golomb(*values: int) -> str:
    return "".join(f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1) for value in values)


def _unit(kind: int, importance: int, bits: str) -> bytes:
    bits += "1" + "0" * (-(len(bits) + 1) % 8)
    payload = re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", int(bits, 2).to_bytes(len(bits) // 8))
    return b"\0\0\0\1" + bytes([importance << 5 | kind]) + payload
