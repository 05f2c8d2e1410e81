"""`planetrack render`."""

import time
from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from planetrack.cli.report import progress_bar
from planetrack.outputs import check_outputs
from planetrack.render.options import RenderOptions, kind_named
from planetrack.render.rendering import render_notes, render_track
from planetrack.shot.track import Track


def run(arguments: Namespace) -> None:
    track = Track.load(arguments.track, arguments.plane, footage=arguments.moved)
    if arguments.output.exists():
        check_outputs([arguments.output], [arguments.track])
    chosen = {field.name: getattr(arguments, field.name) for field in fields(RenderOptions) if field.name in arguments}
    render_to_file(track, kind_named(arguments.kind), arguments.output, chosen | {"keep_coarse": arguments.keep_coarse})


def render_to_file(track: Track, kind: str, path: Path, options: dict[str, Any]) -> None:
    start = time.perf_counter()
    with progress_bar(kind.capitalize(), len(track)) as progress:
        written = render_track(track, kind, path, progress=progress, **options)
    seconds = time.perf_counter() - start
    print(f"Wrote {written}: {len(track)} frames in {seconds:.1f} s ({len(track) / seconds:.1f} frames/s)")
    for note in render_notes(track, kind, keep_coarse=options.get("keep_coarse", False)):
        print(note)
