"""What a movie says of itself besides its pictures: timecode, reel name and HDR mastering data."""

import re
import struct
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from planetrack.footage.reader import Footage
from planetrack.footage.sequence import is_sequence

TIMECODE = re.compile(r"(\d\d):(\d\d):(\d\d)([:;.])(\d\d+)")
# The boxes that lead to the first track's description of its pictures, with the bytes that precede their children.
BOXES_TO_DESCRIPTION = {b"moov": 8, b"trak": 8, b"mdia": 8, b"minf": 8, b"stbl": 8, b"stsd": 16}


@dataclass(frozen=True, kw_only=True)
class Metadata:
    tags: dict[str, str] = field(default_factory=dict)  # FFmpeg's `timecode` and `reel_name`.
    # SMPTE ST 2086: x and y of green, blue, red and white in 1/50,000, then most and least light in 1/10,000 cd/m2.
    mastering: tuple[int, ...] = ()
    light_levels: tuple[int, ...] = ()  # MaxCLL and MaxFALL.

    @classmethod
    def of(cls, footage: Footage, frame: int, rate: Fraction, *, same_light: bool) -> "Metadata":
        """For a movie that starts at one of the footage's frames."""
        if is_sequence(footage.info.path):
            return cls(tags=_sequence_tags(footage, frame))
        with av.open(footage.info.path) as container:
            places = [container.metadata, *(stream.metadata for stream in container.streams)]
        tags = {key.lower(): value for place in places for key, value in place.items()}
        tags = {key: tags[key] for key in ("timecode", "reel_name") if key in tags}
        if start := TIMECODE.fullmatch(tags.pop("timecode", "")):
            tags["timecode"] = _later(start, frame, rate)
        stored = footage.frame(0).stored
        if stored is None or not same_light:
            return cls(tags=tags)
        levels, display = map(stored.side_data.get, ("CONTENT_LIGHT_LEVEL", "MASTERING_DISPLAY_METADATA"))
        return cls(
            tags=tags,
            mastering=_mastering(bytes(display)) if display else (),
            light_levels=struct.unpack_from("2I", bytes(levels)) if levels else (),
        )

    def x264_parameters(self) -> list[str]:
        forms = {
            "mastering-display=G({},{})B({},{})R({},{})WP({},{})L({},{})": self.mastering,
            "cll={},{}": self.light_levels,
        }
        return [form.format(*values) for form, values in forms.items() if values]

    def add_boxes(self, path: Path) -> None:
        """Put the HDR data in a QuickTime or MP4 file whose index is at its end. PyAV has no way to pass it on."""
        contents = {b"mdcv": (">8H2I", self.mastering), b"clli": (">2H", self.light_levels)}
        boxes = b"".join(
            struct.pack(">I4s", 8 + struct.calcsize(form), name) + struct.pack(form, *values)
            for name, (form, values) in contents.items()
            if values
        )
        if not boxes:
            return
        with path.open("r+b") as file:

            def box_at(place: int) -> tuple[int, bytes]:
                file.seek(place)
                size, name, long_size = struct.unpack(">I4sQ", file.read(16))
                return long_size if size == 1 else size, name

            place, parents = 0, []
            for wanted, header_bytes in BOXES_TO_DESCRIPTION.items():
                while (box := box_at(place))[1] != wanted:
                    place += box[0]
                parents.append(place)
                place += header_bytes
            for parent in (*parents, place):
                size = box_at(parent)[0]
                file.seek(parent)
                file.write(struct.pack(">I", size + len(boxes)))
            file.seek(children := place + 86)  # The fixed part of a picture's description is this long.
            rest = file.read()
            file.seek(children)
            file.write(boxes + rest)


def _sequence_tags(footage: Footage, frame: int) -> dict[str, str]:
    if footage.encoding.codec != "exr" or (file := footage.file(frame)) is None:
        return {}
    from planetrack.footage.exr import read_header

    header, tags = read_header(file), {}
    if (code := header.get("timeCode")) is not None:
        tags["timecode"] = f"{code.hours:02}:{code.minutes:02}:{code.seconds:02}{':;'[code.dropFrame]}{code.frame:02}"
    return tags | ({"reel_name": str(header["reelName"])} if "reelName" in header else {})


def _mastering(data: bytes) -> tuple[int, ...]:
    """From FFmpeg's AVMasteringDisplayMetadata: ten ratios, for red, green, blue, white, least and most light."""
    above, below = np.frombuffer(data, np.int32, 20).reshape(10, 2).T
    if not below.all():
        return ()
    values = (above / below)[[2, 3, 4, 5, 0, 1, 6, 7, 9, 8]] * ([50_000] * 8 + [10_000] * 2)
    return tuple(np.rint(values).astype(int).tolist())


def _later(start: re.Match[str], frames: int, rate: Fraction) -> str:
    """Drop-frame timecode skips the first numbers of every minute but each tenth."""
    hours, minutes, seconds, frame = (int(start[group]) for group in (1, 2, 3, 5))
    per_second, minutes = max(round(rate), 1), 60 * hours + minutes
    dropped = 0 if start[4] == ":" else per_second // 15
    count = (60 * minutes + seconds) * per_second + frame - dropped * (minutes - minutes // 10) + frames
    tens, rest = divmod(count, 600 * per_second - 9 * dropped)
    count += dropped * (9 * tens + max(rest - dropped, 0) // (60 * per_second - dropped))
    seconds, frame = divmod(count, per_second)
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{start[4]}{frame:02}"
