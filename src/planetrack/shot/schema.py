"""The track file, as described in docs/track-file.md.

Files of every released version must keep opening: add fields with defaults and raise VERSION, and never change what
an existing field means.
"""

import base64
import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from planetrack.geometry.lens import Lens
from planetrack.shot.fingerprint import THUMBNAIL_SIZE
from planetrack.shot.marks import DrawnHoldout, MatteClick, Point, PointKey, Setting, Shape, check_name
from planetrack.trackers.base import Status

FORMAT = "planetrack"
VERSION = 2

Corners = tuple[Point, Point, Point, Point]
Row = tuple[float, float, float]
Six = tuple[float, float, float, float, float, float]
Ratio = tuple[PositiveInt, PositiveInt]


class Record(BaseModel):
    # A field that was passed over would be lost at the next save, and a mistyped one would go unnoticed.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class FootageRecord(Record):
    path: str
    width: PositiveInt
    height: PositiveInt
    rate: Ratio | None = None
    pixel_aspect: Ratio
    first_frame: int


def _check_thumbnail(text: str) -> str:
    if len(base64.b64decode(text, validate=True)) != math.prod(THUMBNAIL_SIZE):
        raise ValueError("a thumbnail must be {} x {} bytes".format(*THUMBNAIL_SIZE))
    return text


class FingerprintRecord(Record):
    digest: str
    thumbnails: dict[int, Annotated[str, AfterValidator(_check_thumbnail)]] = Field(max_length=64)


class PoseRecord(Record):
    rvec: Row
    translation: Row
    covariance: tuple[Six, Six, Six, Six, Six, Six]
    reprojection_error_px: float | None = Field(None, ge=0)


class HoldoutRecord(Record):
    kind: Literal["file", "plane"]
    name: str


class KeyRecord(Record):
    frame: int
    corners: Corners


class MeasuredRecord(Record):
    status: Status
    confidence: float = Field(ge=0, le=1)
    corners: Corners | None

    @model_validator(mode="after")
    def _check_lost(self) -> Self:
        if (self.corners is None) != (self.status is Status.LOST):
            raise ValueError("corners must be null exactly when the status is lost")
        return self


class FrameRecord(Record):
    frame: int
    time: float | None = None
    status: Status
    confidence: float = Field(ge=0, le=1)
    in_view: float | None = Field(None, ge=0, le=1)
    revised: bool = False
    corners: Corners | None = None
    homography: tuple[Row, Row, Row] | None = None
    filled: bool = False
    pose: PoseRecord | None = None
    from_key: int | None = None
    measured: MeasuredRecord | None = None

    @model_validator(mode="after")
    def _check_lost(self) -> Self:
        lost = self.status is Status.LOST
        if (self.corners is None, self.homography is None) != (lost, lost):
            raise ValueError("corners and homography must be null exactly when the status is lost")
        return self


class PlaneRecord(Record):
    name: Annotated[str, AfterValidator(check_name)]
    settings: dict[str, Setting]
    reference_frame: int
    lens: Lens | None = None
    plane_size: tuple[PositiveFloat, PositiveFloat] | None = None
    region: Annotated[list[Point], Field(min_length=3)] | None = None
    holdouts: list[HoldoutRecord] = []
    partial: bool = False
    point_keys: tuple[PointKey, ...] = ()
    marked_lost: tuple[tuple[int, int], ...] = ()
    drawn_holdouts: tuple[DrawnHoldout, ...] = ()
    smoothing: float | None = Field(None, ge=0)
    matte_clicks: tuple[MatteClick, ...] = ()
    shapes: tuple[Shape, ...] = ()
    render_settings: dict[str, Setting] = {}
    colour: str | None = Field(None, pattern="^#[0-9a-fA-F]{6}$")
    hidden: bool = False
    locked: bool = False
    fingerprint: FingerprintRecord | None = None
    keys: list[KeyRecord]
    frames: list[FrameRecord] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_frames(self) -> Self:
        for expected, record in enumerate(self.frames, self.frames[0].frame):
            if record.frame != expected:
                raise ValueError(f"frame {record.frame} stands where frame {expected} should")
        keyed = {key.frame for key in self.keys}
        if self.reference_frame not in keyed or len(keyed) != len(self.keys):
            raise ValueError("the reference frame must have a key, and no frame may have two")
        if any(first > last for first, last in self.marked_lost):
            raise ValueError("a stretch that is marked lost runs backwards")
        polygons = [*(shape.places for shape in self.shapes), *(each.positions for each in self.drawn_holdouts)]
        if any(len(polygon) < 3 for polygon in polygons):
            raise ValueError("a shape or a drawn holdout must have 3 points or more")
        return self


class FileRecord(Record):
    format: str
    version: PositiveInt
    footage: FootageRecord
    planes: list[PlaneRecord] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if len({plane.name for plane in self.planes}) != len(self.planes):
            raise ValueError("two planes have the same name")
        return self
