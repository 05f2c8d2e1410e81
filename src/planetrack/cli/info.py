"""`planetrack info`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from enum import IntEnum
from typing import TYPE_CHECKING

import planetrack
from planetrack.cli.arguments import add_footage_arguments
from planetrack.footage.address import is_live
from planetrack.support.errors import FootageError
from planetrack.support.ranges import describe_ranges

if TYPE_CHECKING:
    from planetrack.footage.description import Encoding

MATRICES = {0: "RGB", 1: "BT709", 5: "BT601", 6: "BT601", 7: "SMPTE240M", 9: "BT2020"}
NAMES = {"SMPTE2084": "PQ (HDR)", "ARIB_STD_B67": "HLG (HDR)", "IEC61966_2_1": "sRGB"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "footage", metavar="FOOTAGE", help="a movie, numbered images, a camera's index or a stream's URL"
    )
    add_footage_arguments(parser)


def run(arguments: Namespace) -> None:
    if is_live(arguments.footage):
        with planetrack.LiveFootage(arguments.footage, timeout_s=arguments.timeout) as source:
            height, width = next(source).image.shape[:2]
        print(f"{'Live source':13} {source.name}\n{'Size':13} {width} x {height}")
        return
    with planetrack.Footage(arguments.footage, pixel_aspect=arguments.pixel_aspect, rate=arguments.rate) as footage:
        for label, text in _facts(footage):
            print(f"{label:13} {text}")
        if damage := footage.damage():
            raise FootageError(f"{arguments.footage} breaks at frame {footage.last_frame + 1}: {damage}")


def _facts(footage: planetrack.Footage) -> Iterator[tuple[str, str]]:
    from planetrack.footage.limits import is_mistimed

    info, encoding, times = footage.info, footage.encoding, footage.times()
    width, height = info.size
    yield "Movie" if encoding.time_base else "Sequence", str(info.path)
    yield "Frames", f"{info.first_frame}-{footage.last_frame} ({footage.last_frame - info.first_frame + 1})"
    if missing := footage.missing_frames():
        yield "Missing", describe_ranges(missing)
    yield "Size", f"{width} x {height}"
    if encoding.rotation or encoding.mirrored:
        steps = [f"turned {-encoding.rotation % 360} degrees clockwise"] * bool(encoding.rotation)
        yield "Orientation", " and ".join(steps + ["mirrored"] * encoding.mirrored)
    shown = "" if info.pixel_aspect == 1 else f" (shown as {round(width * info.pixel_aspect)} x {height})"
    yield "Pixel aspect", f"{float(info.pixel_aspect):.5g}{shown}"
    if times is not None and any(is_mistimed(frame, time, info.rate) for frame, time in enumerate(times.tolist())):
        yield "Rate", f"variable, {(len(times) - 1) / max(times.max(), 1e-6):.5g} frames/s on average"
    elif info.rate:
        yield "Rate", f"{float(info.rate):.5g} frames/s"
    if encoding.interlaced:
        yield "Scan", f"interlaced, {encoding.first_field} field first"
    kind = f"{encoding.bit_depth}-bit{' float' * encoding.is_float}{' with alpha' * encoding.has_alpha}"
    yield "Encoding", f"{encoding.codec}, {kind} ({encoding.pixel_format})"
    yield "Colour", _colour(encoding)
    if encoding.time_base:
        yield "Audio", "yes" if encoding.has_audio else "no"


def _colour(encoding: Encoding) -> str:
    from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

    def name(tags: type[IntEnum], value: int) -> str:
        known = next((tag.name for tag in tags if tag == value), "UNSPECIFIED")
        return "untagged" if known == "UNSPECIFIED" else NAMES.get(known, known)

    transfer = "linear" if encoding.is_float else name(ColorTrc, encoding.color_trc)
    parts = [f"transfer {transfer}", f"primaries {name(ColorPrimaries, encoding.color_primaries)}"]
    if "yuv" in encoding.pixel_format:
        span = "full" if encoding.color_range == ColorRange.JPEG else "limited"
        parts += [f"matrix {MATRICES.get(encoding.colorspace, encoding.colorspace)}", f"{span} range"]
    return ", ".join(parts)
