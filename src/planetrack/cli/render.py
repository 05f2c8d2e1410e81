"""`planetrack render`."""

import time
from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from planetrack.cli.report import progress_bar
from planetrack.render.options import RenderOptions, kind_named
from planetrack.render.rendering import RENDERS, render_notes, render_track
from planetrack.shot.track import Track, load_tracks
from planetrack.support.outputs import check_outputs


def run(arguments: Namespace) -> None:
    kind = kind_named(arguments.kind)
    if arguments.plane is None and kind in RENDERS and RENDERS[kind].takes_several:
        tracks = load_tracks(arguments.track, footage=arguments.moved)
    else:
        tracks = [Track.load(arguments.track, arguments.plane, footage=arguments.moved)]
    if arguments.output.exists():
        check_outputs([arguments.output], [arguments.track])
    chosen = {field.name: getattr(arguments, field.name) for field in fields(RenderOptions) if field.name in arguments}
    render_to_file(tracks, kind, arguments.output, chosen | {"keep_coarse": arguments.keep_coarse})


def render_to_file(tracks: list[Track], kind: str, path: Path, options: dict[str, Any]) -> None:
    start, (first, last) = time.perf_counter(), options.get("frames", (None, None))
    first = min(track.span[0] for track in tracks) if first is None else first
    count = (max(track.span[1] for track in tracks) if last is None else last) - first + 1
    with progress_bar(kind.capitalize(), count) as progress:
        written = render_track(tracks[0] if len(tracks) == 1 else tracks, kind, path, progress=progress, **options)
    seconds = time.perf_counter() - start
    print(f"Wrote {written}: {count} frames in {seconds:.1f} s ({count / seconds:.1f} frames/s)")
    for track in tracks:
        for note in render_notes(track, kind, keep_coarse=options.get("keep_coarse", False)):
            print(f"{track.name}: " * (len(tracks) > 1) + note)
