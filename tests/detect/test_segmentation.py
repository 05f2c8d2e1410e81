import gc
import runpy
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

from planetrack.demo.scene import Scene
from planetrack.detect import segmentation
from planetrack.detect.segmentation import Segmenter
from planetrack.geometry.quad import quad_mask
from planetrack.measure.frame import Frame
from planetrack.networks.files import SAM
from planetrack.networks.loading import load_network
from planetrack.support.errors import InputError
from planetrack.support.options import Options

SIZE = 224
OPTIONS = Options(device="cpu")
SCENE = Scene("poster", size=(480, 270))


class Recorder:
    """A real network that notes what it is asked, and what it last answered."""

    def __init__(self, network):
        self.network, self.graphs, self.inputs, self.outputs = network, [], {}, {}

    def run(self, graph, **inputs):
        self.graphs.append(graph)
        self.inputs[graph], self.outputs[graph] = inputs, self.network.run(graph, **inputs)
        return self.outputs[graph]

    @property
    def slots(self):
        return set(self.inputs["recall"]["places"][:, 1].tolist())


@pytest.fixture
def network(monkeypatch):
    recorder = Recorder(load_network(OPTIONS.sam_model, SAM, SIZE, "cpu"))
    monkeypatch.setattr(segmentation, "load_network", lambda *_: recorder)
    return recorder


def frame(index):
    return Frame(SCENE.image(index), index)


def true_mask(index):
    return quad_mask(SCENE.quad(index), SCENE.size)


def segmenter(size=SIZE, **keywords):
    return Segmenter(frame(0), true_mask(0), OPTIONS, size=size, **keywords)


def overlap(mask, other):
    return (mask & other).sum() / (mask | other).sum()


@pytest.mark.torch
def test_the_masks_are_those_of_the_transformers_model(network):
    size = 160  # Not a multiple of the encoder's windows, so that their padding is tested too.
    stock_sam = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/stock_sam.py"))["StockSam"]
    stock = stock_sam(SCENE.image(0), true_mask(0), size)
    network.network = load_network(OPTIONS.sam_model, SAM, size, "cpu")
    ours = segmenter(size)
    for index in (1, 2):  # After these, the two remember different frames.
        assert ours.segment(frame(index)).mask is not None
        # Logits span about 30. The stock model rounds its memories to 16 bits.
        np.testing.assert_allclose(network.outputs["decode"][0], stock.logits(SCENE.image(index)), atol=0.2)


def test_the_mask_follows_the_target():
    follower = segmenter()
    assert min(overlap(follower.segment(frame(index)).mask, true_mask(index)) for index in (5, 10, 15)) > 0.85


def test_memory_takes_every_fifth_frame_and_is_bounded(network):
    follower, counts = segmenter(memories=4), []
    picture = frame(0)  # The same picture each time, so that it is encoded once.
    for picture.index in range(1, 24):
        follower.segment(picture)
        counts.append(len(network.slots))
    assert counts == [1] + [2] * 5 + [3] * 5 + [4] * 12
    assert len(network.inputs["recall"]["pointers"]) == 16


def test_nothing_is_written_while_absent_or_when_declined(network):
    follower = segmenter()
    absent = follower.segment(Frame(np.zeros_like(SCENE.image(1)), 1))
    assert absent.mask is None and absent.score == 0
    assert follower.segment(frame(2), remember=False).score > 0.5
    follower.segment(frame(3))
    assert len(network.slots) == 1


def test_known_masks_cost_nothing_until_read_and_can_be_forgotten(network):
    follower, pictures = segmenter(memories=3), []
    for index in range(1, 14):
        known = frame(index)
        pictures.append(weakref.ref(known))
        follower.remember(known, true_mask(index))
    del known
    gc.collect()
    assert network.graphs == [] and sum(picture() is not None for picture in pictures) == 2

    assert overlap(follower.segment(frame(14)).mask, true_mask(14)) > 0.85
    assert len(network.slots) == 3 and all(picture() is None for picture in pictures)

    follower.forget()
    follower.segment(frame(15))
    assert len(network.slots) == len(network.inputs["recall"]["pointers"]) == 1


def test_planes_share_a_frames_features(network):
    reference, later = frame(0), frame(1)
    for mask in (true_mask(0), ~true_mask(0)):
        Segmenter(reference, mask, OPTIONS, size=SIZE).segment(later)
    assert network.graphs.count("encode") == 2


def test_threads_get_the_same_mask():
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda follower: follower.segment(frame(1)).mask, [segmenter(), segmenter()])
    np.testing.assert_array_equal(first, second)


def test_a_target_thinner_than_an_input_pixel_is_still_prompted(network):
    mask = np.zeros((2160, 3840), bool)
    mask[1000:1008, 2000:2008] = True
    large = Frame(cv2.resize(SCENE.image(0), (3840, 2160)))
    Segmenter(large, mask, OPTIONS, size=SIZE).segment(large)
    assert network.inputs["prompt"]["mask"].any()


def test_bad_arguments_are_refused():
    with pytest.raises(InputError, match="from 1 to 7 memories"):
        segmenter(memories=8)
    with pytest.raises(InputError, match="the frame's shape"):
        segmenter().remember(frame(1), true_mask(1).T)
