"""The settings of a track. The command line takes its defaults from here, so this module imports nothing heavy."""

from dataclasses import dataclass, replace
from pathlib import Path

from planetrack.support.errors import InputError

METHODS = ("auto", "woftsam", "woft", "sam-h")
MODES = ("file", "causal", "live")
MOTIONS = ("translation", "similarity", "affine", "homography")
# The segmenter's coarsest features are 1/32 of its input.
MASK_SIZE_STEP_PX = 32
MASK_SIZE_RANGE_PX = (128, 1024)
MASK_SIZES_PX = range(MASK_SIZE_RANGE_PX[0], MASK_SIZE_RANGE_PX[1] + 1, MASK_SIZE_STEP_PX)


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to track. The defaults suit most shots."""

    method: str = METHODS[0]
    # "file" may look back and revise earlier frames. "causal" answers frame by frame and never revises. "live" is
    # causal, and searches for a lost target in the background, so its results depend on timing.
    mode: str = MODES[0]
    # How the plane may move in the picture. Less freedom is steadier, where the shot allows it.
    motion: str = MOTIONS[-1]
    # On a whole clip, lost stretches of up to this many frames are bridged from the motion on both sides.
    fill_gaps: int = 0
    # Side of the segmenter's square input in pixels: larger is sharper and slower, and 1024 is the published
    # setting. None takes the method's own default.
    mask_size: int | None = None
    # Where the networks run: "auto", "cpu", "cuda", "cuda:N" or "mps".
    device: str = "auto"
    # Each is a Hugging Face name, or a folder holding config.json and model.safetensors.
    sam_model: str = "facebook/sam2.1-hiera-tiny"
    dino_model: str = "facebook/dinov2-with-registers-small"

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"unknown method {self.method!r}: choose one of {', '.join(METHODS)}")
        if self.mode not in MODES:
            raise InputError(f"unknown mode {self.mode!r}: choose one of {', '.join(MODES)}")
        if self.motion not in MOTIONS:
            raise InputError(f"unknown motion {self.motion!r}: choose one of {', '.join(MOTIONS)}")
        if not isinstance(self.fill_gaps, int) or self.fill_gaps < 0:
            raise InputError(f"the longest gap to fill must be a number of frames, 0 or more, not {self.fill_gaps}")
        low, high = MASK_SIZE_RANGE_PX
        if self.mask_size is not None and self.mask_size not in MASK_SIZES_PX:
            raise InputError(
                f"the mask size must be a multiple of {MASK_SIZE_STEP_PX} from {low} to {high}, not {self.mask_size}"
            )

    def portable(self) -> "Options":
        """With models' folders as whole paths, for a worker that has another working folder."""

        def whole(model: str) -> str:
            return str(folder.resolve()) if (folder := Path(model).expanduser()).is_dir() else model

        return replace(self, sam_model=whole(self.sam_model), dino_model=whole(self.dino_model))
