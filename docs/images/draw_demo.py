"""Makes demo.webp from what `planetrack demo` tracks: python docs/images/draw_demo.py [FOLDER]. Needs Pillow."""

import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import planetrack

FRAMES, SIZE, FRAME_MS = range(0, 84, 2), (390, 260), 66
CROP = np.s_[30:520, 112:847]

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "planetrack-demo")
track = planetrack.Track.load(folder / "demo-track.json")
with (
    planetrack.open_render(track, "overlay") as overlay,
    planetrack.open_render(track, "insert", image=folder / "demo-card.png") as insert,
):
    pairs = ([render.preview(frame)[CROP] for render in (overlay, insert)] for frame in FRAMES)
    first, *rest = (
        Image.fromarray(np.hstack([cv2.resize(each, SIZE, interpolation=cv2.INTER_AREA) for each in pair]))
        for pair in pairs
    )
first.save(Path(__file__).with_name("demo.webp"), save_all=True, append_images=rest, duration=FRAME_MS, quality=55)
