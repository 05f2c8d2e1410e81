"""A pursuit as bytes. Its pictures are kept as frame numbers, and a caller's flow is left out."""

import io
import pickle

import numpy as np

from planetrack.measure.frame import Frame
from planetrack.trackers.pursuit import Pursuit
from planetrack.trackers.woft.flow import Flow


class NumberedFrame(Frame):
    """A frame that knows its place in the footage."""

    number: int


def frozen(pursuit: Pursuit | None, flow: Flow | None) -> tuple[set[int], bytes]:
    """The frames that a pursuit remembers, and the rest of it."""
    pickler = _Pickler(state := io.BytesIO(), flow)
    try:
        pickler.dump(pursuit)
    except (TypeError, AttributeError) as error:
        raise pickle.PicklingError(f"the method's state cannot be saved ({error})") from error
    return pickler.numbers, state.getvalue()


def thawed(state: bytes, images: dict[int, np.ndarray], flow: Flow | None) -> Pursuit | None:
    """`images` are the frames that `frozen` named, by number."""
    return _Unpickler(state, images, flow).load()


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, flow: Flow | None) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._flow = flow
        self.numbers: set[int] = set()
        self._packed: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def persistent_id(self, thing: object) -> object:
        if thing is self._flow and thing is not None:
            return "flow"
        if not isinstance(thing, NumberedFrame):
            return None
        self.numbers.add(thing.number)
        if (mask := thing.held_out) is not None and id(mask) not in self._packed:
            self._packed[id(mask)] = mask, np.packbits(mask)
        return thing.number, thing.index, None if mask is None else self._packed[id(mask)][1]


class _Unpickler(pickle.Unpickler):
    def __init__(self, state: bytes, images: dict[int, np.ndarray], flow: Flow | None) -> None:
        super().__init__(io.BytesIO(state))
        self._images, self._flow = images, flow

    def persistent_load(self, saved: tuple[int, int, np.ndarray | None] | str) -> Frame | Flow | None:
        if isinstance(saved, str):
            return self._flow
        number, index, packed = saved
        frame = NumberedFrame(image := self._images[number], index)
        frame.number = number
        if packed is not None:
            frame.held_out = np.unpackbits(packed, count=image[..., 0].size).reshape(image.shape[:2]).view(bool)
        return frame
