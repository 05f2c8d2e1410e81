"""`planetrack track`."""

from __future__ import annotations

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import planetrack
from planetrack.cli.arguments import add_footage_arguments, add_moved_footage, add_options, checked, chosen_options
from planetrack.cli.planes import PlaneArguments, add_plane_arguments, new_planes, plane_arguments
from planetrack.cli.report import progress_bar, tracking_bar
from planetrack.footage.address import is_live
from planetrack.support.errors import InputError
from planetrack.support.outputs import check_outputs, check_suffix
from planetrack.support.ranges import describe_ranges
from planetrack.support.texts import parse_frame, parse_range


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "footage",
        metavar="FOOTAGE",
        help="a movie, numbered images, a camera's index, a stream's URL, or a track file to correct",
    )
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="a table (.csv) or a track file (.json) to write; may be repeated",
    )
    parser.add_argument("--preview", type=Path, metavar="MOVIE", help="write the footage with the track drawn on")
    add_moved_footage(parser)
    add_plane_arguments(parser)

    shot = parser.add_argument_group("the shot")
    shot.add_argument(
        "--frame", type=checked(parse_frame), metavar="N", help="the frame of --quad (default: the first)"
    )
    shot.add_argument(
        "--range",
        type=checked(parse_range),
        metavar="A-B",
        help="track only these frames, or extend a saved track to them; A- is to the end",
    )
    shot.add_argument("--quads", type=Path, metavar="FILE", help="quads and keys, a line each: [name] [frame] corners")
    shot.add_argument("--lens", type=Path, metavar="FILE", help="the camera's calibration, from OpenCV, ROS or Kalibr")
    shot.add_argument("--no-resume", action="store_true", help="neither keep a checkpoint nor carry on from one")
    add_footage_arguments(parser)
    live = parser.add_argument_group("a camera or a stream")
    live.add_argument(
        "--reconnect",
        type=float,
        metavar="SECONDS",
        help="keep opening it again for this long, however it ends; 0 is never, inf for ever "
        "(default: only if it breaks, for --timeout)",
    )
    live.add_argument(
        "--predict", type=float, metavar="SECONDS", help="add each plane's corners and pose for this long after a frame"
    )
    add_options(parser)


def run(arguments: Namespace) -> None:
    if not (arguments.output or arguments.preview or is_live(arguments.footage)):
        arguments.usage_error("there is nothing to write: give -o/--output, --preview or both")
    if arguments.moved and Path(arguments.footage).suffix.lower() != ".json":
        raise InputError("--footage is for a saved track whose footage has moved: give its .json file as well")
    if is_live(arguments.footage):
        from planetrack.cli import live

        live.run(arguments)
        return
    if arguments.reconnect is not None or arguments.predict is not None:
        raise InputError("--reconnect and --predict are for a camera or a stream")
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
    planes: Sequence[planetrack.Plane],
    outputs: Sequence[Path],
    preview: Path | None,
    settings: dict[str, Any],
    inputs: Collection[Path | None] = (),
    pixel_aspect: Fraction | None = None,
    rate: Fraction | None = None,
) -> list[planetrack.Track]:
    """`settings` are for `track_planes`. `inputs` are the files that it reads, besides the footage and the holdouts."""
    from planetrack.shot.holdout import holdout_files

    names, start = [plane.name for plane in planes], time.perf_counter()
    with planetrack.Footage(path, pixel_aspect=pixel_aspect, rate=rate) as footage:
        holdouts = holdout_files(holdout for plane in planes for holdout in plane.holdouts(names))
        _check(outputs, preview, [*footage.info.files(), *holdouts, *inputs])
        return _write(partial(planetrack.track_planes, footage, planes, **settings), outputs, preview, start)


def _correct(path: Path, arguments: Namespace) -> None:
    """Correct the planes of a saved track."""
    from planetrack.shot.holdout import holdout_files

    start, planes = time.perf_counter(), plane_arguments(arguments)
    tracks = {track.name: track for track in planetrack.load_tracks(path, footage=arguments.moved)}
    if any(value is not None for value in (arguments.frame, arguments.pixel_aspect, arguments.rate)) or any(
        None in it.quads or it.picture or it.plane_size for it in planes.values()
    ):
        raise InputError("a saved track takes no --quad, --frame, --picture, --plane-size, --pixel-aspect or --rate")
    if None in planes and (len(tracks) == 1 or not planes[None].is_of_one_plane):
        common = planes.pop(None)
        planes = {name: planes.get(name, common) for name in tracks} | planes
    if not planes.keys() <= tracks.keys():
        raise InputError(f"choose with --plane among the planes in {path}: {', '.join(map(repr, tracks))}")
    inputs = holdout_files(holdout for track in tracks.values() for holdout in track.holdouts)
    inputs += holdout_files(
        it for plane in planes.values() for it in planetrack.Plane(holdout=plane.holdout).holdouts([*tracks])
    )
    footage = next(iter(tracks.values())).footage
    _check(arguments.output, arguments.preview, [path, arguments.quads, arguments.lens, *footage.files(), *inputs])

    def work(**details: Any) -> list[planetrack.Track]:
        for name, track in tracks.items():
            if plane := planes.get(name):
                details |= {"others": tracks.values(), "resume": not arguments.no_resume}
                try:
                    tracks[name] = _corrected(track, plane, arguments, details)
                except planetrack.IncompleteTrackError as error:
                    raise planetrack.IncompleteTrackError(
                        str(error), list((tracks | {name: error.track}).values())
                    ) from error
        return list(tracks.values())

    _write(work, arguments.output, arguments.preview, start)


def _corrected(
    track: planetrack.Track, asked: PlaneArguments, arguments: Namespace, details: dict[str, Any]
) -> planetrack.Track:
    """The quad is moved last, so that the other arguments refer to the saved quad."""
    from planetrack.shot.marks import stretches_without

    changes = chosen_options(arguments)
    if asked.region or "region" in asked.clear:
        changes["region"] = asked.region
    if arguments.lens or "lens" in asked.clear:
        changes["lens"] = arguments.lens
    if asked.holdout or asked.draw_holdout or "holdouts" in asked.clear:
        files, drawn = ((), ()) if "holdouts" in asked.clear else (track.holdouts, track.drawn_holdouts)
        changes |= {"holdout": [*files, *asked.holdout], "drawn_holdouts": [*drawn, *asked.drawn_holdouts]}
    if asked.lost or asked.not_lost:
        changes["marked_lost"] = [*track.marked_lost, *asked.lost]
        for stretch in asked.not_lost:
            changes["marked_lost"] = stretches_without(changes["marked_lost"], *stretch)
    if asked.smoothing is not None:
        changes["smoothing"] = asked.smoothing or None
    points = [*asked.point_keys, *(planetrack.point_key(track, frame, at[:2], at[2:]) for frame, at in asked.drag)]
    track = planetrack.retrack(
        track,
        add=asked.keys,
        remove=asked.delete_key,
        points=points,
        again=asked.again,
        frames=arguments.range,
        **changes,
        **details,
    )
    return planetrack.move_quad(track, *asked.move_quad) if asked.move_quad else track


def _check(outputs: Sequence[Path], preview: Path | None, inputs: Collection[Path | None]) -> None:
    from planetrack.shot.track import SUFFIXES

    for output in outputs:
        check_suffix(output, SUFFIXES)
    if preview:
        from planetrack.render.writers.movie import CONTAINERS

        check_suffix(preview, CONTAINERS)
    check_outputs(filter(None, [*outputs, preview]), list(filter(None, inputs)))


def _write(
    work: Callable[..., list[planetrack.Track]], outputs: Sequence[Path], preview: Path | None, start: float
) -> list[planetrack.Track]:
    """Track, write the files and print the summary. Broken footage still leaves its good frames."""
    failure, visited = None, set[int]()
    try:
        with tracking_bar(visited) as progress:
            tracks = work(progress=progress)
    except planetrack.IncompleteTrackError as error:
        tracks, failure = error.tracks, error
    _print_summary(tracks, len(visited), time.perf_counter() - start)

    for output in outputs:
        planetrack.save_tracks(tracks, output)
    if preview:
        with progress_bar("Preview", len(tracks[0])) as drawn:
            planetrack.write_preview(tracks, preview, progress=drawn)
    print(f"Wrote {', '.join(str(path) for path in (*outputs, preview) if path)}")
    if failure:
        raise failure
    return tracks


def _print_summary(tracks: Sequence[planetrack.Track], visited: int, seconds: float) -> None:
    """The speed is that of the `visited` frames. The others came from a checkpoint or a saved track."""
    frames = max(map(len, tracks))
    share = f", {visited or 'none'} of them in this run" if visited < frames else ""
    speed = f"{',' * bool(share)} in {seconds:.1f} s ({visited / seconds:.1f} frames/s)" if visited else ""
    print(f"{frames} frames{share}{speed}", end="\n" if tracks[1:] else ": ")
    for track in tracks:
        name = f"{track.name}: " if tracks[1:] else ""
        print(name + ", ".join(f"{track.count(status)} {status}" for status in planetrack.Status))
        if lost := track.lost_ranges:
            print(f"{name}Lost: {describe_ranges(lost)}")
