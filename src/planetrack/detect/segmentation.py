"""The target's mask in each frame, from SAM 2.1 with a bounded memory."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from planetrack.measure.frame import Frame
from planetrack.networks.devices import check_device
from planetrack.networks.files import SAM
from planetrack.networks.loading import Network, load_network
from planetrack.networks.positions import CELL_PX
from planetrack.support.errors import InputError
from planetrack.support.options import Options

# The network has a time code for each of seven memories, the last being the reference's.
MAX_MEMORIES = 7
REFERENCE_SLOT = MAX_MEMORIES - 1
OLDER_TOKEN_STEP = 2
PUBLISHED_SIZE_PX = 1024
# The default input for a prompt of points. At 224, fingertips are cut off.
PROMPTED_SIZE_PX = 448
# Besides the latest frame, memories are this many frames apart, so that they reach further back.
MEMORY_STRIDE = 5
# A pointer is a short summary of the target in one frame. The network reads the reference's and this many more.
RECENT_POINTERS = 15


@dataclass(frozen=True, eq=False)
class Segment:
    mask: np.ndarray | None  # (height, width) boolean, as large as the frame; None when the target is absent.
    score: float  # 0 to 1: the network's belief that the target is there, times the overlap that it expects.


ABSENT = Segment(None, 0.0)


class _Memory:
    """A frame that showed the target. It is encoded when first read, and then lets go of the picture."""

    def __init__(self, index: int, encode: Callable[[], tuple[np.ndarray, np.ndarray]]) -> None:
        self.index = index
        self._content: Callable[[], tuple[np.ndarray, np.ndarray]] | tuple[np.ndarray, np.ndarray] = encode

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The encoded frame and mask, and the pointer."""
        content = self._content
        self._content = content = content() if callable(content) else content
        return content


class Segmenter:
    """Follows the region that a mask marks in a reference frame.

    Nothing is loaded or computed before the first `segment`. That may run in a background thread while another
    calls `remember` or `forget`.

    Args:
        size: Side of the network's input in pixels, a multiple of 32. Multiples of 224 waste least.
        memories: How many frames are remembered, from 1 to 7: the reference, the latest, and earlier ones.
    """

    def __init__(
        self, reference: Frame, mask: np.ndarray, options: Options, *, size: int, memories: int = MAX_MEMORIES
    ) -> None:
        if not 1 <= memories <= MAX_MEMORIES:
            raise InputError(f"the segmenter holds from 1 to {MAX_MEMORIES} memories, not {memories}")
        check_device(options.device)
        self._options = options
        self._size = size
        self._reference = self._prompted(reference, mask)
        self._lock = threading.Lock()
        self._recent: deque[_Memory] = deque(maxlen=memories - 1)  # Newest first.
        self._pointers: deque[np.ndarray] = deque(maxlen=RECENT_POINTERS)  # Newest first, of frames already read.

    def remember(self, frame: Frame, mask: np.ndarray) -> None:
        """Write a frame whose mask is known. This costs nothing until a later `segment` reads it."""
        if mask.any():
            self._write(self._prompted(frame, mask))

    def forget(self) -> None:
        """Drop every memory but the reference."""
        with self._lock:
            self._recent.clear()
            self._pointers.clear()

    def segment(self, frame: Frame, *, remember: bool = True) -> Segment:
        """Find the target. With `remember`, its mask is written to memory, unless it is absent."""
        fine, middle, features = self._features(frame)
        (prompted,) = self._network.run("recall", features=features, **self._past(frame.index))
        logits, quality, presence, pointer = self._network.run("decode", fine=fine, middle=middle, prompted=prompted)
        if presence <= 0 or not (mask := cv2.resize(logits, frame.size) > 0).any():
            return ABSENT
        if remember:
            soft_mask = _sigmoid(cv2.resize(logits, (self._size, self._size)))
            self._write(_Memory(frame.index, lambda: (self._memorise(features, soft_mask), pointer)), pointer)
        return Segment(mask, float(quality * _sigmoid(presence)))

    @cached_property
    def _network(self) -> Network:
        return load_network(self._options.sam_model, SAM, self._size, self._options.device)

    def _features(self, frame: Frame) -> list[np.ndarray]:
        return _encoded(frame, self._network, self._options, self._size)

    def _memorise(self, features: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return self._network.run("memorise", features=features, mask=mask)[0]

    def _prompted(self, frame: Frame, mask: np.ndarray) -> _Memory:
        if mask.shape != frame.image.shape[:2]:
            raise InputError(f"the mask must have the frame's shape, {frame.image.shape[:2]}, not {mask.shape}")

        def encode() -> tuple[np.ndarray, np.ndarray]:
            coverage = square_image(mask.astype(bool).astype(np.float32), self._size)
            # Measured against the greatest coverage, so that a target thinner than an input pixel does not vanish.
            small = (coverage > coverage.max() / 2).astype(np.float32)
            fine, middle, features = self._features(frame)
            (prompted,) = self._network.run("prompt", features=features, mask=small)
            *_, pointer = self._network.run("decode", fine=fine, middle=middle, prompted=prompted)
            return self._memorise(features, small), pointer

        return _Memory(frame.index, encode)

    def _write(self, memory: _Memory, pointer: np.ndarray | None = None) -> None:
        with self._lock:
            recent = self._recent
            # The latest memory gives way to the new one, unless it is a full stride on from the one before it.
            if recent:
                before = recent[1] if len(recent) > 1 else self._reference
                if recent[0].index == memory.index or abs(recent[0].index - before.index) < MEMORY_STRIDE:
                    recent.popleft()
            recent.appendleft(memory)
            if pointer is None:
                self._pointers.clear()  # A known mask outranks the guesses that led up to it.
            else:
                self._pointers.appendleft(pointer)

    def _past(self, index: int) -> dict[str, np.ndarray]:
        """The memory as the network reads it. Time stands still while nothing is written, except for the reference."""
        with self._lock:
            recent, pointers = list(self._recent), list(self._pointers)
        contents = [memory.read() for memory in (self._reference, *recent)]
        pointers = pointers or [pointer for _, pointer in contents[1:]]
        places = [_places(slot, self._size) for slot in (REFERENCE_SLOT, *range(len(recent)))]
        return {
            "tokens": np.concatenate([tokens[at[:, 0]] for (tokens, _), at in zip(contents, places, strict=True)]),
            "places": np.concatenate(places),
            "pointers": np.stack([contents[0][1], *pointers]),
            "ages": np.array([abs(index - self._reference.index), *range(1, len(pointers) + 1)], np.float32),
        }


def masks_holding(frame: Frame, points: np.ndarray, options: Options) -> list[tuple[np.ndarray, float]]:
    """Three guesses at what (5, 2) points of a frame lie on, each a boolean mask with its quality from 0 to 1."""
    size = options.mask_size or PROMPTED_SIZE_PX
    network = load_network(options.sam_model, SAM, size, options.device)
    fine, middle, features = _encoded(frame, network, options, size)
    places = (2 * (points + 0.5) / frame.size - 1).clip(-1, 1).astype(np.float32)
    logits, qualities = network.run("points", fine=fine, middle=middle, features=features, places=places)
    return [(cv2.resize(logits[..., index], frame.size) > 0, float(quality)) for index, quality in enumerate(qualities)]


def _encoded(frame: Frame, network: Network, options: Options, size: int) -> list[np.ndarray]:
    key = (options.sam_model, size, options.device)
    return frame.derived(key, lambda: network.run("encode", image=square_image(frame.image, size)))


def _places(slot: int, size: int) -> np.ndarray:
    """Which of a memory's tokens are read, as rows of (token, slot, tokens that it stands for).

    The reference and the latest memory are read whole. The others look much alike, so each gives one token of
    every 2 x 2, a different one from its neighbours in time. That halves the cost of attending to them all.
    The published setting is left as published.
    """
    side = size // CELL_PX
    step = 1 if slot in (0, REFERENCE_SLOT) or size == PUBLISHED_SIZE_PX else OLDER_TOKEN_STEP
    tokens = np.arange(side * side, dtype=np.int64).reshape(side, side)[
        slot % step :: step, slot // step % step :: step
    ]
    return np.stack(np.broadcast_arrays(tokens.ravel(), slot, step * step), 1)


def square_image(image: np.ndarray, size: int) -> np.ndarray:
    """An image or a mask stretched to the network's input."""
    return cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
