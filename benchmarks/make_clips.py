"""Make clips with exact truth, as OUT/FAMILY/KIND_SEED/, for `planetrack eval OUT`.

  walls  32 small shots: long moves, lookalikes, repeats, burn-ins, light and focus
  rooms  18 hand-held shots at 720p: nine of posters (`textured`), and nine of screens, mirrors and the like (`hard`)

The same seed and photographs give the same clips.
"""

import argparse
from functools import partial
from pathlib import Path

from planetrack import PlanetrackError
from planetrack.demo import rooms, walls
from planetrack.demo.film import write_clip
from planetrack.demo.photos import Photos
from planetrack.support.texts import parse_size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", choices=("walls", "rooms"))
    parser.add_argument("out", type=Path)
    parser.add_argument("--photos", type=Path, metavar="FOLDER", help="default: drawn pictures")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], metavar="N", help="default: 1")
    parser.add_argument("--only", nargs="+", metavar="KIND")
    group = parser.add_argument_group("rooms")
    group.add_argument("--varied", action="store_true", help="also draw the lens, a slow zoom and the starting angle")
    group.add_argument("--size", type=parse_size, default=(1280, 720), metavar="WxH", help="default: 1280x720")
    group.add_argument("--frames", type=int, default=120, help="more make the same move slower (default: 120)")
    arguments = parser.parse_args()
    module = walls if arguments.set == "walls" else rooms
    families = {kind: family for family, kinds in module.FAMILIES.items() for kind in kinds}
    if not set(arguments.only or ()) <= set(families):
        parser.error(f"the kinds are {', '.join(families)}")
    if arguments.frames < 2:
        parser.error("a clip needs two frames or more")
    room_shot = partial(rooms.room_shot, frames=arguments.frames, size=arguments.size, varied=arguments.varied)
    try:
        photos = Photos(arguments.photos)
        for seed in arguments.seeds:
            for kind in arguments.only or families:
                frames = walls.wall_shot(kind, photos, seed) if module is walls else room_shot(kind, photos, seed)
                write_clip(folder := arguments.out / families[kind] / f"{kind}_{seed}", frames, module.CRF)
                print(folder, flush=True)
    except PlanetrackError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
