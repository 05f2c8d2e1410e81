"""What can be rendered, and its settings. The command line reads them, so this imports nothing heavy."""

from dataclasses import dataclass
from fractions import Fraction

from planetrack.footage.limits import check_size, checked_rate
from planetrack.support.errors import InputError
from planetrack.support.options import Options
from planetrack.support.outputs import PathLike
from planetrack.support.texts import loosely

KINDS = {
    "insert": "a picture or a movie on the plane, behind whatever covers it",
    "remove": "the plane or a shape painted out, in the light of what surrounds it",
    "blur": "every plane blurred past reading, and more widely where the track is in doubt",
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
FITS = ("stretch", "contain", "cover")
SURFACES = ("auto", "print", "screen", "green", "blue")
MATTE_MODES = ("replace", "limit", "add")
CHOICES = {"warp": WARPS, "fit": FITS, "surface": SURFACES, "matte_mode": MATTE_MODES}
LIMITS = {
    **dict.fromkeys(("shutter", "opacity", "black"), (0, 1)),
    **dict.fromkeys(("feather", "corner_radius"), (0, 0.5)),
    "grow": (0, 20),
    "white": (0, 100),
    "defocus": (0, 50),
    "grain": (0, 10),
    "smooth": (0.5, 1000),
    "strength": (0.2, 10),
}


def kind_named(text: str) -> str:
    """A render's or a warp's name as `KINDS` has it. One that is unknown stays as it is."""
    return next((SPELLINGS.get(name, name) for name in (*KINDS, *SPELLINGS) if loosely(name) == loosely(text)), text)


@dataclass(frozen=True, kw_only=True)
class RenderOptions:
    # The insert: a still, a movie, or a sequence given as a folder or a pattern. For `remove`, a painted frame.
    image: PathLike | None = None
    # How it is fitted to the plane's true shape: one of `FITS`.
    fit: str = FITS[0]
    opacity: float = 1.0
    # How far in its edge fades, and its corners' radius, as shares of the shorter side. None finds a screen's own.
    feather: float = 0.0
    corner_radius: float | None = None
    # How many pixels it reaches past the quad.
    grow: float = 0.0
    # One of the track's shapes, to use in place of the quad.
    shape: str | None = None
    # Give the insert alone, with alpha, and not over the footage.
    alone: bool = False
    # Whether to measure the look from the footage at all. Without it, only what is given below is applied.
    match: bool = True
    surface: str = SURFACES[0]
    # Whether the insert takes the plane's black and white, shadows, exposure and reflections.
    light: bool = True
    # The light of its black and of its white, where 1 is the footage's white. None measures it.
    black: float | None = None
    white: float | None = None
    # The width of a Gaussian blur, in pixels. None measures it in each frame.
    defocus: float | None = None
    # The share of a frame's time that the shutter is open: 0.5 is 180 degrees, and 0 is no blur. None measures it.
    shutter: float | None = None
    # As a multiple of the footage's own.
    grain: float = 1.0
    # Whether each field gets the insert at its own moment. None looks for combing.
    fields: bool | None = None
    # Whether to key the screen, or look for things in front of the plane.
    occlusion: bool = True
    # White where the insert may show: a still, a movie or a sequence.
    matte: PathLike | None = None
    # Whether that replaces the automatic matte, limits it, or adds to it.
    matte_mode: str = MATTE_MODES[0]
    # A frame where nothing covers the plane, to measure light from. None takes the track's reference frame.
    clear_frame: int | None = None
    # The first and last frame to render. None is the track's own.
    frames: tuple[int | None, int | None] = (None, None)
    # The frame whose view `stabilize` holds. None takes the track's reference frame.
    hold: int | None = None
    # With this, `stabilize` keeps the camera's move, and takes out only what is quicker than so many frames.
    smooth: float | None = None
    # Whether it zooms in until no edge of the footage shows. None does with `smooth`.
    crop: bool | None = None
    # Of `blur`. At 1, a plane is reduced to two cells across.
    strength: float = 1.0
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
        for name, (low, high) in LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"the {name.replace('_', ' ')} must be from {low:g} to {high:g}, not {value:g}")
        object.__setattr__(self, "warp", kind_named(self.warp))
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"unknown {name.replace('_', ' ')} {value!r}: choose one of {', '.join(choices)}")
        if self.size is not None:
            check_size(self.size, "the size asked for", InputError)
        if self.rate is not None:
            checked_rate(self.rate)
        self.for_segmenter()

    def for_segmenter(self) -> Options:
        return Options(mask_size=self.mask_size, device=self.device, sam_model=self.sam_model)
