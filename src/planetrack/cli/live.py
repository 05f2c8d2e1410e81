"""`planetrack track` on a camera or a stream."""

import json
import logging
from argparse import Namespace
from contextlib import closing

from planetrack.cli.arguments import chosen_options
from planetrack.cli.planes import new_planes
from planetrack.cli.report import print_line
from planetrack.shot.live import track_live
from planetrack.support.errors import InputError

log = logging.getLogger(__name__)

FOR_FILES = ("output", "preview", "range", "pixel_aspect", "rate")
MAX_PREDICTION_S = 1.0


def run(arguments: Namespace) -> None:
    for name in FOR_FILES:
        if getattr(arguments, name):
            raise InputError(f"--{name.replace('_', '-')} is for files: a live source is tracked to standard output")
    if arguments.predict is not None and not 0 <= arguments.predict <= MAX_PREDICTION_S:
        raise InputError(f"--predict takes 0 to {MAX_PREDICTION_S:g} seconds, such as 0.05")
    options = chosen_options(arguments)
    if options.get("mode") != "causal":
        options["mode"] = "live"
    results = track_live(
        arguments.footage,
        new_planes(arguments),
        lens=arguments.lens,
        timeout_s=arguments.timeout,
        reconnect_s=arguments.reconnect,
        **options,
    )
    tracked = dropped = 0
    with closing(results):
        for result in results:
            if not print_line(json.dumps(result.as_json(arguments.predict), allow_nan=False, separators=(",", ":"))):
                return
            tracked, dropped = tracked + 1, dropped + result.capture.dropped
    log.info("the stream has ended: %d frames tracked, %d dropped", tracked, dropped)
