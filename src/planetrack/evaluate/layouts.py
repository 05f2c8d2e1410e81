"""Reading each benchmark's folder layout. Each `_read_*` function gives None for a folder that is not its own."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from planetrack.evaluate.dataset import Dataset, Labels, Quads, Rules, Sequence, Start, has_quad, listed
from planetrack.evaluate.number_files import read_column, read_corners, read_rows, whole_numbers
from planetrack.support.errors import InputError
from planetrack.support.outputs import PathLike
from planetrack.support.texts import read_text

KNOWN_FILES = "annotation/V01_1_gt_points.txt or annos/Seq_00001.txt or test/VIDEO/gt/gt_obj.txt or CLIP/truth.txt"
MOVIE_SUFFIXES = (".avi", ".mp4", ".mov", ".mkv")

POT_LABELS = re.compile(r"(?P<name>(?P<object>V[0-9]+)_(?P<challenge>[1-7]))_gt_points\.txt")
POT_CHALLENGES = ("scale", "rotation", "perspective", "blur", "occlusion", "out of view", "unconstrained")
POT_210_OBJECTS = 30

PLANARTRACK_NAME = re.compile(r"Seq_[0-9]+")
# By the labels' folder: the challenges' folder and the list of test sequences, as downloaded and as its kit has them.
PLANARTRACK_FOLDERS = {
    "annos": ("challenging_factor", "training-test-splits/test_seq.txt"),
    "annotation": ("annotation/challenging_factor", "test_split/test_seq.txt"),
}
PLANARTRACK_CHALLENGES = (
    *("occlusion", "motion blur", "rotation", "scale variation"),
    *("perspective distortion", "out of view", "low resolution", "background clutter"),
)

# Columns of `frame,instance,x1,y1,..,x4,y4,class,object`.
MPOT_INSTANCE, MPOT_OBJECT = 1, 11
MPOT_CHALLENGES = (
    *("far-near movement", "in-plane rotation", "out-of-plane rotation", "in-plane movement", "motion blur"),
    *("camera occlusion", "unconstrained", "moving objects", "moving occlusions"),
)

CLIP_RULES = Rules(limits_px=(1, 5, 15), curve_px=15, has_status=True)
# Deep enough for seed/group/clip, and shallow enough that a home folder given by mistake is refused at once.
MAX_CLIP_DEPTH = 3
# A clip's frame is scored if this share of the target shows.
MIN_VISIBLE = 0.5


def open_dataset(folder: PathLike, split: str | None = None, sequences: Collection[str] = ()) -> Dataset:
    """`split` is by default the one that papers report. `sequences` are names, or patterns such as `V0*_7`."""
    try:
        root, readers = Path(folder).resolve(strict=True), (_read_pot, _read_planartrack, _read_mpot, _read_clips)
        dataset = next(filter(None, (read(root, split) for read in readers)), None)
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
    if dataset is None:
        raise InputError(f"{folder} is not a known data set: give the folder that holds {KNOWN_FILES}")
    if not dataset.sequences:
        raise InputError(f"{folder} has no sequences of {dataset.name}: choose another split")
    [(name, count)] = Counter(each.name for each in dataset.sequences).most_common(1)
    if count > 1:
        raise InputError(f"{count} sequences in {folder} are called {name!r}: rename one, or choose a split")
    return _chosen(dataset, sequences) if sequences else dataset


def _chosen(dataset: Dataset, patterns: Collection[str]) -> Dataset:
    names: set[str] = set()
    for pattern in patterns:
        found = {each.name for each in dataset.sequences if each.name == pattern or fnmatchcase(each.name, pattern)}
        if not found:
            raise InputError(f"{dataset.name} has no sequence {pattern!r}: its first is {dataset.sequences[0].name!r}")
        names |= found
    chosen = tuple(each for each in dataset.sequences if each.name in names)
    notes = (f"{len(chosen)} of {len(dataset.sequences)} sequences were chosen.",) * (chosen != dataset.sequences)
    return replace(dataset, sequences=chosen, notes=dataset.notes + notes)


def _read_pot(root: Path, split: str | None) -> Dataset | None:
    """POT-210 and POT-280: seven sequences of each of 30 or 40 objects. A name's last digit is its challenge."""
    folder = root / "annotation"
    files = [match for path in sorted(folder.glob("V*_gt_points.txt")) if (match := POT_LABELS.fullmatch(path.name))]
    if not files:
        return None
    early = [file for file in files if int(file["object"][1:]) <= POT_210_OBJECTS]
    size = _checked_split(split, "210" if early == files else "280", ["210", "280"])
    sequences = []
    for file in early if size == "210" else files:
        name, challenge = file["name"], POT_CHALLENGES[int(file["challenge"]) - 1]
        footage = _find_footage(root / name, root / file["object"] / name)
        sequences.append(Sequence(name, folder / file.string, _flagged_labels, footage, (challenge,)))
    notes = (f"There are labels for only {len(sequences)} of the {size} sequences.",) * (len(sequences) < int(size))
    return Dataset(f"POT-{size}", Rules(holds_lost=True), tuple(sequences), POT_CHALLENGES, notes)


def _read_planartrack(root: Path, split: str | None) -> Dataset | None:
    for labels in PLANARTRACK_FOLDERS:
        stems = (path.stem for path in (root / labels).glob("Seq_*.txt"))
        if names := sorted(filter(PLANARTRACK_NAME.fullmatch, stems)):
            break
    else:
        return None
    factors, test_list = (root / name for name in PLANARTRACK_FOLDERS[labels])
    split = _checked_split(split, "test" if test_list.exists() else "all", ["test", "train", "all"])
    notes, sequences = [], []
    if split != "all":
        tested = set(PLANARTRACK_NAME.findall(read_text(test_list)))
        if split == "test" and (absent := sorted(tested.difference(names))):
            notes.append(f"Left out for want of labels: {listed(absent)}.")
        names = [name for name in names if (name in tested) == (split == "test")]
    for name in names:
        challenges = _marked_challenges(factors / f"{name}_challenging_factor.txt") if factors.is_dir() else ()
        footage = _find_footage(root / "sequences" / name)
        sequences.append(Sequence(name, root / labels / f"{name}.txt", _flagged_labels, footage, challenges))
    return Dataset(f"PlanarTrack, {split}", Rules(holds_lost=True), (*sequences,), PLANARTRACK_CHALLENGES, (*notes,))


def _marked_challenges(path: Path) -> tuple[str, ...]:
    marks = read_rows(path, [len(PLANARTRACK_CHALLENGES)])
    if len(marks) != 1:
        raise InputError(f"{path} must be one line of {len(PLANARTRACK_CHALLENGES)} numbers")
    return tuple(challenge for challenge, mark in zip(PLANARTRACK_CHALLENGES, marks[0], strict=True) if mark)


def _flagged_labels(path: Path) -> Labels:
    """Labels with a `_flag.txt` beside them, in which 0 marks the frames to score."""
    numbers = read_corners(path)
    flags = path.with_name(f"{path.stem.removesuffix('_gt_points')}_flag.txt")
    return Labels.of_one_plane(numbers, read_column(flags, len(numbers)) == 0)


def _read_mpot(root: Path, split: str | None) -> Dataset | None:
    """MPOT-3K: several planes a video. `root` holds the splits, or is one. A name's last digit is its challenge."""
    files = sorted(root.glob("*/*/gt/gt_obj.txt")) or sorted(root.glob("*/gt/gt_obj.txt"))
    if not files:
        return None
    splits = sorted({file.parents[2].name.lower() for file in files})
    split = _checked_split(split, "test" if "test" in splits else "all" if splits[1:] else splits[0], [*splits, "all"])
    by_digit = {str(digit): (challenge,) for digit, challenge in enumerate(MPOT_CHALLENGES, 1)}
    sequences = []
    for file in files:
        if split in ("all", (video := file.parents[1]).parent.name.lower()):
            challenges = by_digit.get(video.name.rpartition("-")[2], ())
            sequences.append(Sequence(video.name, file, _mpot_labels, _find_footage(video / "seq1"), challenges))
    rules = Rules(limits_px=(5, 15, 50), several_planes=True)
    return Dataset(f"MPOT-3K, {split}", rules, tuple(sequences), MPOT_CHALLENGES)


def _mpot_labels(path: Path) -> Labels:
    start_file, kit_file = path.with_name("gt_obj_init.txt"), path.with_name("gt.txt")
    truth, given = _mpot_rows(path, MPOT_OBJECT), _mpot_rows(start_file, MPOT_OBJECT)
    # Each plane is given twice: where it first appears, and where it is largest. A causal tracker gets the first.
    planes, firsts = np.unique(given.planes, return_index=True)
    if unknown := np.setdiff1d(truth.planes, planes).tolist():
        raise InputError(f"{start_file} has no row for object {listed(map(str, unknown))}")
    starts = given.where(firsts)
    return Labels(
        length=int(max(truth.frames.max(), starts.frames.max())) + 1,
        starts=dict(zip(planes.tolist(), map(Start, starts.frames.tolist(), starts.corners), strict=True)),
        truth=truth,
        scored=truth.frames > starts.frames[np.searchsorted(planes, truth.planes)],
        # The kit reads gt.txt, which the set's own list of files lacks.
        instances=_mpot_rows(kit_file if kit_file.exists() else path, MPOT_INSTANCE),
    )


def _mpot_rows(path: Path, column: int) -> Quads:
    """In order of frame, with the numbers in one column as their planes."""
    rows = read_rows(path, [12] if column == MPOT_OBJECT else [10, 11, 12])
    rows = rows[has_quad(rows[:, 2:10])]
    if not len(rows):
        raise InputError(f"{path} holds no quads")
    planes = whole_numbers(rows[:, column], 0, "an object" if column == MPOT_OBJECT else "an instance", path)
    quads = Quads.from_rows(whole_numbers(rows[:, 0], 1, "a frame", path) - 1, planes, rows[:, 2:10])
    return quads.where(np.unique(quads.keys, return_index=True)[1])


def _read_clips(root: Path, split: str | None) -> Dataset | None:
    """Folders that each hold `video.mp4`, `truth.txt` and perhaps `visible.txt`. A clip's parent is its challenge."""
    clips = sorted(file.parent for depth in range(MAX_CLIP_DEPTH + 1) for file in root.glob("*/" * depth + "truth.txt"))
    if not clips:
        return None
    groups = tuple(sorted({clip.parent.name for clip in clips}))
    split = _checked_split(split, "all", [*(group.lower() for group in groups), "all"])
    names_repeat, sequences = len({clip.name for clip in clips}) < len(clips), []
    for clip in clips:
        if split in ("all", clip.parent.name.lower()):
            name = "-".join(clip.relative_to(root).parts) if names_repeat else clip.name
            group = (clip.parent.name,) if groups[1:] else ()
            sequences.append(Sequence(name, clip / "truth.txt", _clip_labels, _find_footage(clip / "video"), group))
    return Dataset(root.name if split == "all" else f"{root.name}, {split}", CLIP_RULES, tuple(sequences), groups)


def _clip_labels(path: Path) -> Labels:
    numbers, shares = read_corners(path), path.with_name("visible.txt")
    visible = read_column(shares, len(numbers)) if shares.exists() else np.ones(len(numbers))
    labels = Labels.of_one_plane(numbers, visible >= MIN_VISIBLE)
    return replace(labels, visible=np.where(has_quad(numbers) | (visible == 0), visible, np.nan))


def _find_footage(*stems: Path) -> Path | None:
    """The first that is a folder of frames or, with a suffix, a movie."""
    for stem in stems:
        if stem.is_dir():
            return stem
        for suffix in MOVIE_SUFFIXES:
            if (movie := Path(f"{stem}{suffix}")).is_file():
                return movie
    return None


def _checked_split(split: str | None, default: str, choices: Collection[str]) -> str:
    if split is not None and split.lower() not in choices:
        raise InputError(f"this data set has no split {split!r}: choose {' or '.join(choices)}")
    return default if split is None else split.lower()
