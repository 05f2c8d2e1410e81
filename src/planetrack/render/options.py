"""What can be rendered, and its settings. The command line reads them, so this imports nothing heavy."""

from dataclasses import dataclass
from fractions import Fraction

from planetrack.errors import InputError
from planetrack.footage.limits import check_size, checked_rate
from planetrack.options import Options
from planetrack.outputs import PathLike
from planetrack.texts import loosely

KINDS = {
    "insert": "a picture or a movie on the plane, behind whatever covers it",
    "stabilize": "the shot with the plane held still",
    "unwarp": "the plane seen from the front, at its true shape",
    "matte": "the plane's visible area, white on black",
    "stmap": "the warp as float EXR ST maps",
    "overlay": "outline, grid and status, for review",
    "plot": "confidence and corner paths over time, as one picture",
}
# As the docs and the web page write them.
SPELLINGS = {"stabilise": "stabilize", "st-map": "stmap"}
WARPS = ("insert", "stabilize", "unwarp")
MAX_SHUTTER = 1.0
MAX_GROW_PX = 20.0


def kind_named(text: str) -> str:
    """A render's or a warp's name as `KINDS` has it. One that is unknown stays as it is."""
    return next((SPELLINGS.get(name, name) for name in (*KINDS, *SPELLINGS) if loosely(name) == loosely(text)), text)


@dataclass(frozen=True, kw_only=True)
class RenderOptions:
    # The insert: a still, a movie, or a sequence given as a folder or a pattern.
    image: PathLike | None = None
    # White where the insert may show: a still, a movie or a sequence. It takes the place of the automatic matte.
    matte: PathLike | None = None
    # Whether to look for things in front of the plane.
    occlusion: bool = True
    # A frame where nothing covers the plane, to learn its look from. None takes the track's reference frame.
    clear_frame: int | None = None
    # How many pixels the insert reaches past the quad, to cover a fringe of what was there.
    grow: float = 0.0
    # The share of a frame's time that the shutter is open, for motion blur: 0.5 is 180 degrees, and 0 is none.
    shutter: float = 0.5
    # The frame whose view `stabilize` holds. None takes the track's reference frame.
    hold: int | None = None
    # (width, height) of `unwarp`. None takes the plane's true shape, at the most detail that the footage has.
    size: tuple[int, int] | None = None
    # Which render an ST map describes.
    warp: str = WARPS[0]
    # The footage's and the insert's colour spaces, by their names in OpenColorIO. None goes by the files.
    colorspace: str | None = None
    image_colorspace: str | None = None
    # Frames a second, for a sequence. None takes the track's, or else 24.
    rate: Fraction | float | None = None
    # For the segmenter, as in `Options`. None takes the matte's own default.
    mask_size: int | None = None
    device: str = Options.device
    sam_model: str = Options.sam_model

    def __post_init__(self) -> None:
        if not 0 <= self.shutter <= MAX_SHUTTER:
            raise InputError(f"the shutter must be from 0 to {MAX_SHUTTER:g} of a frame, not {self.shutter:g}")
        if not 0 <= self.grow <= MAX_GROW_PX:
            raise InputError(f"the insert can grow by 0 to {MAX_GROW_PX:g} px, not {self.grow:g}")
        object.__setattr__(self, "warp", kind_named(self.warp))
        if self.warp not in WARPS:
            raise InputError(f"unknown warp {self.warp!r}: choose one of {', '.join(WARPS)}")
        if self.size is not None:
            check_size(self.size, "the size asked for", InputError)
        if self.rate is not None:
            checked_rate(self.rate)
        self.for_segmenter()

    def for_segmenter(self) -> Options:
        return Options(mask_size=self.mask_size, device=self.device, sam_model=self.sam_model)
