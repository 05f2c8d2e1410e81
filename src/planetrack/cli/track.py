"""`planetrack track`."""

import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from planetrack.cli.arguments import chosen_options
from planetrack.cli.report import print_summary, progress_bar
from planetrack.footage.reader import Footage
from planetrack.outputs import check_outputs, check_suffix
from planetrack.render.movie import CONTAINERS
from planetrack.render.preview import write_preview
from planetrack.shot.run import IncompleteTrackError, track
from planetrack.shot.track import SUFFIXES, Track


def run(arguments: Namespace) -> None:
    track_to_files(arguments.footage, arguments.quad, arguments.output, arguments.preview, chosen_options(arguments))


def track_to_files(
    path: Path, quad: ArrayLike, outputs: Sequence[Path], preview: Path | None, options: dict[str, Any]
) -> Track:
    """Check everything, track, write the files and print the summary. Broken footage still leaves its good frames."""
    for output in outputs:
        check_suffix(output, SUFFIXES)
    if preview:
        check_suffix(preview, CONTAINERS)
    written = [*outputs, preview] if preview else outputs

    start, failure = time.perf_counter(), None
    with Footage(path) as footage:
        check_outputs(written, footage.info.files())
        try:
            with progress_bar("Tracking", footage.expected_frames) as progress:
                result = track(footage, quad, progress=progress, **options)
        except IncompleteTrackError as error:
            result, failure = error.track, error
    print_summary(result, time.perf_counter() - start)

    for output in outputs:
        result.save(output)
    if preview:
        with progress_bar("Preview", len(result)) as progress:
            write_preview(result, preview, progress=progress)
    print(f"Wrote {', '.join(map(str, written))}")
    if failure:
        raise failure
    return result
