"""What is known about a clip."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from planetrack.footage.fields import Field
from planetrack.footage.sequence import images_beside, is_sequence

# Frames a second, where a sequence must be given a rate.
SEQUENCE_RATE = Fraction(24)


@dataclass(frozen=True, kw_only=True)
class FootageInfo:
    """What a track file records."""

    path: Path  # Absolute. For a sequence it is the folder, the pattern or the image that was named.
    size: tuple[int, int]  # (width, height), upright, in stored pixels.
    rate: Fraction | None  # Frames a second. A sequence has none, unless it states one or was given one.
    pixel_aspect: Fraction  # A pixel's width over its height.
    first_frame: int

    def files(self) -> list[Path]:
        """The files that no output may replace."""
        return images_beside(self.path) if is_sequence(self.path) and self.path.parent.is_dir() else [self.path]


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """How the frames are stored: what a writer needs, beside `FootageInfo`, to make its output match."""

    codec: str  # FFmpeg's name, such as "h264", "prores" or "exr".
    pixel_format: str  # FFmpeg's name, such as "yuv422p10le".
    bit_depth: int  # Of one channel. 16 or 32 for floats.
    is_float: bool
    has_alpha: bool
    # FFmpeg's numbers for the tags, ready for a PyAV codec context. Unspecified is 2, but 0 for the range.
    colorspace: int  # Untagged YUV gets the matrix that it is read with: BT.709 from 720 lines, else BT.601.
    color_range: int
    color_primaries: int
    color_trc: int
    time_base: Fraction | None  # A picture's time is a whole number of these. A sequence has none.
    start_time: float  # Seconds on the file's clock at the first frame, for keeping audio in step.
    has_audio: bool
    first_field: Field | None  # The earlier one of the stored picture, as its flags say. None if it is progressive.
    rotation: int  # Degrees anticlockwise by which stored frames were turned to stand upright.
    mirrored: bool  # Whether they were then flipped left to right.

    @property
    def interlaced(self) -> bool:
        return self.first_field is not None
