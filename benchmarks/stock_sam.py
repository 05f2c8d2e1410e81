"""Time `sam-h` against the stock `transformers` video model, on the CPU and at the same mask size.

    python benchmarks/stock_sam.py VIDEO --quad x1,y1,x2,y2,x3,y3,x4,y4 [--mask-size 512] [--frames 45]

The two take each frame in turn, so a busy machine slows both alike. Only frames on which both memories are full are
timed. `sam-h` is timed whole; the stock model is timed to its mask alone. Their masks then go through the same
geometry, and with --truth both are scored. Set OMP_NUM_THREADS to choose the number of threads. It needs the
`dev-torch` extra.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel

from planetrack.detect.segmentation import MAX_MEMORIES, MEMORY_STRIDE, square_image
from planetrack.footage.reader import Footage
from planetrack.geometry.mask_outline import mask_within
from planetrack.geometry.quad import checked_quad, corner_error
from planetrack.measure.frame import Frame
from planetrack.networks.definitions.layers import IMAGENET_DEVIATION, IMAGENET_MEAN
from planetrack.networks.files import SAM, model_folder
from planetrack.support.options import Options
from planetrack.trackers.sam_h import SamH

FRAMES_TO_FILL_MEMORY = (MAX_MEMORIES - 2) * MEMORY_STRIDE + 2


class StockSam:
    """`Sam2VideoModel` as it comes, but for its input size."""

    def __init__(self, image: np.ndarray, mask: np.ndarray, size: int) -> None:
        folder = model_folder(Options().sam_model, SAM)
        config: Any = Sam2VideoConfig.from_pretrained(folder)
        config.image_size = config.prompt_encoder_config.image_size = size
        config.memory_attention_rope_feat_sizes = [size // 16] * 2
        config.vision_config.backbone_feature_sizes = [[size // step] * 2 for step in (4, 8, 16)]
        self._size = size
        self._model = Sam2VideoModel.from_pretrained(folder, config=config).eval()
        self._session = Sam2VideoInferenceSession(video_height=size, video_width=size, dtype=torch.float32)
        prompt = torch.tensor(square_image(mask.astype(np.float32), size) > 0.5).float()
        self._session.add_mask_inputs(self._session.obj_id_to_idx(1), 0, prompt[None, None])
        self._session.obj_with_new_inputs = [1]
        self.logits(image)

    @torch.inference_mode()
    def logits(self, image: np.ndarray) -> np.ndarray:
        """The next frame's mask, at a quarter of the input's size."""
        pixels = (square_image(image, self._size) - np.array(IMAGENET_MEAN)) / IMAGENET_DEVIATION
        return self._model(self._session, frame=torch.tensor(pixels).float().permute(2, 0, 1)).pred_masks[0, 0].numpy()


def read_frames(path: Path, count: int) -> list[Frame]:
    with Footage(path) as footage:
        images = (picture.image for picture in footage if picture.image is not None)
        return [Frame(image, index) for index, image in enumerate(islice(images, count))]


@contextmanager
def timed(times: list[tuple[float, float]]) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    times.append((time.perf_counter() - wall, time.process_time() - cpu))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--quad", help="the target in the first frame; by default the first row of --truth")
    parser.add_argument("--truth", type=Path, help="a text file with the true quad's 8 numbers for each frame")
    parser.add_argument("--mask-size", type=int, default=512)
    parser.add_argument("--frames", type=int, default=45, help="how many frames to track")
    args = parser.parse_args()
    if not (args.quad or args.truth):
        parser.error("give --quad or --truth")
    truth = np.loadtxt(args.truth).reshape(-1, 4, 2) if args.truth else np.empty((0, 4, 2))
    frames = read_frames(args.video, args.frames)
    if len(frames) <= FRAMES_TO_FILL_MEMORY:
        parser.error(f"more than {FRAMES_TO_FILL_MEMORY} frames are needed to fill the memory, not {len(frames)}")
    reference = frames.pop(0)
    quad = checked_quad(args.quad.split(",") if args.quad else truth[0], reference.size)
    options = Options(mask_size=args.mask_size, device="cpu")
    ours, stock_geometry = SamH(reference, quad, options), SamH(reference, quad, options)
    stock = StockSam(reference.image, mask_within(quad, reference.size), args.mask_size)

    times: dict[str, list[tuple[float, float]]] = {"stock": [], "sam-h": []}
    quads: dict[str, list[np.ndarray | None]] = {"stock": [], "sam-h": []}
    for frame in frames:
        with timed(times["stock"]):
            mask = cv2.resize(stock.logits(frame.image), frame.size) > 0
        quads["stock"].append(stock_geometry.update_from_mask(frame, mask).quad)
        with timed(times["sam-h"]):
            quads["sam-h"].append(ours.update(frame).quad)

    print(f"{'':8}{'wall ms':>9}{'CPU ms':>9}" + ("" if not args.truth else f"{'median px':>11}{'p@5':>7}{'p@15':>7}"))
    medians = {name: 1000 * np.median(values[FRAMES_TO_FILL_MEMORY - 1 :], 0) for name, values in times.items()}
    for name, (wall, cpu) in medians.items():
        print(f"{name:8}{wall:9.0f}{cpu:9.0f}" + ("" if not args.truth else scores(quads[name], truth[1:])))
    print("{:8}{:9.2f}{:9.2f}".format("ratio", *medians["stock"] / medians["sam-h"]))


def scores(quads: list[np.ndarray | None], truth: np.ndarray) -> str:
    labelled = [(quad, true) for quad, true in zip(quads, truth, strict=False) if np.isfinite(true).all()]
    errors = np.array([np.inf if quad is None else corner_error(quad, true) for quad, true in labelled])
    return f"{np.median(errors):11.2f}{100 * np.mean(errors <= 5):7.1f}{100 * np.mean(errors <= 15):7.1f}"


if __name__ == "__main__":
    main()
