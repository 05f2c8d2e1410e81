"""`planetrack track`."""

import time
from argparse import Namespace
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from planetrack.cli.arguments import chosen_options
from planetrack.cli.planes import asked_planes, new_planes
from planetrack.cli.report import print_summary, progress_bar, tracking_bar
from planetrack.errors import InputError
from planetrack.footage.address import is_live
from planetrack.footage.reader import Footage
from planetrack.outputs import check_outputs, check_suffix
from planetrack.shot.holdout import holdout_files
from planetrack.shot.plane import Plane
from planetrack.shot.run import IncompleteTrackError, retrack, track_planes
from planetrack.shot.track import SUFFIXES, Track, load_tracks, save_tracks, saved_options


def run(arguments: Namespace) -> None:
    if arguments.moved and Path(arguments.footage).suffix.lower() != ".json":
        raise InputError("--footage is for a saved track whose footage has moved: give its .json file as well")
    if is_live(arguments.footage):
        from planetrack.cli import live

        live.run(arguments)
        return
    path = Path(arguments.footage)
    if path.suffix.lower() == ".json":
        _correct(path, arguments)
        return
    planes = new_planes(arguments)
    track_to_files(
        path,
        planes,
        arguments.output,
        arguments.preview,
        {"frames": arguments.range or (None, None), "lens": arguments.lens, "resume": not arguments.no_resume}
        | chosen_options(arguments),
        pixel_aspect=arguments.pixel_aspect,
        rate=arguments.rate,
        inputs=[
            arguments.lens,
            arguments.quads,
            *(plane.picture for plane in planes if isinstance(plane.picture, Path)),
        ],
    )


def track_to_files(
    path: Path,
    planes: Sequence[Plane],
    outputs: Sequence[Path],
    preview: Path | None,
    settings: dict[str, Any],
    inputs: Collection[Path | None] = (),
    pixel_aspect: Fraction | None = None,
    rate: Fraction | None = None,
) -> list[Track]:
    """`settings` are for `track_planes`. `inputs` are the files that it reads, besides the footage and the holdouts."""
    names, start = [plane.name for plane in planes], time.perf_counter()
    with Footage(path, pixel_aspect=pixel_aspect, rate=rate) as footage:
        holdouts = holdout_files(holdout for plane in planes for holdout in plane.holdouts(names))
        _check(outputs, preview, [*footage.info.files(), *holdouts, *inputs])
        return _write(partial(track_planes, footage, planes, **settings), outputs, preview, start)


def _correct(path: Path, arguments: Namespace) -> None:
    """Add and delete the keys of a saved track."""
    start, planes = time.perf_counter(), asked_planes(arguments)
    tracks = {track.name: track for track in load_tracks(path, footage=arguments.moved)}
    options = chosen_options(arguments)
    refill = {"fill_gaps": options.pop("fill_gaps")} if "fill_gaps" in options else {}
    if (
        any(value is not None for value in (arguments.frame, arguments.range, arguments.lens, arguments.pixel_aspect))
        or arguments.rate
        or any(None in it.quads or it.picture or it.region or it.holdout or it.plane_size for it in planes.values())
        or any(not options.items() <= asdict(saved_options(track)).items() for track in tracks.values())
    ):
        raise InputError(
            "a saved track keeps its settings, and takes only --key, --delete-key, --fill-gaps and --footage"
        )
    if None in planes and (len(tracks) == 1 or not (planes[None].quads or planes[None].delete_key)):
        common = planes.pop(None)
        planes = {name: planes.get(name, common) for name in tracks} | planes
    if not planes.keys() <= tracks.keys():
        raise InputError(f"choose with --plane among the planes in {path}: {', '.join(map(repr, tracks))}")
    inputs = holdout_files(holdout for track in tracks.values() for holdout in track.holdouts)
    footage = next(iter(tracks.values())).footage
    _check(arguments.output, arguments.preview, [path, arguments.quads, *footage.files(), *inputs])

    def work(**details: Any) -> list[Track]:
        for name, track in tracks.items():
            if plane := planes.get(name):
                track = replace(track, settings={**track.settings, **refill})
                details |= {"others": tracks.values(), "resume": not arguments.no_resume}
                try:
                    tracks[name] = retrack(track, add=plane.keys, remove=plane.delete_key, **details)
                except IncompleteTrackError as error:
                    raise IncompleteTrackError(str(error), list((tracks | {name: error.track}).values())) from error
        return list(tracks.values())

    _write(work, arguments.output, arguments.preview, start)


def _check(outputs: Sequence[Path], preview: Path | None, inputs: Collection[Path | None]) -> None:
    for output in outputs:
        check_suffix(output, SUFFIXES)
    if preview:
        from planetrack.render.movie import CONTAINERS

        check_suffix(preview, CONTAINERS)
    check_outputs(filter(None, [*outputs, preview]), list(filter(None, inputs)))


def _write(
    work: Callable[..., list[Track]], outputs: Sequence[Path], preview: Path | None, start: float
) -> list[Track]:
    """Track, write the files and print the summary. Broken footage still leaves its good frames."""
    failure, visited = None, set[int]()
    try:
        with tracking_bar(visited) as progress:
            tracks = work(progress=progress)
    except IncompleteTrackError as error:
        tracks, failure = error.tracks, error
    print_summary(tracks, len(visited), time.perf_counter() - start)

    for output in outputs:
        save_tracks(tracks, output)
    if preview:
        from planetrack.render.rendering import write_preview

        with progress_bar("Preview", len(tracks[0])) as drawn:
            write_preview(tracks, preview, progress=drawn)
    print(f"Wrote {', '.join(str(path) for path in (*outputs, preview) if path)}")
    if failure:
        raise failure
    return tracks
