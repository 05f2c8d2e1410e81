"""The model that weighs flow vectors: its fit, what the shipped one does, and its training."""

import importlib
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from safetensors.numpy import load_file

from planetrack.geometry.homography import UNIT_SQUARE, homography_between, quad_from_square, warp_points
from planetrack.geometry.quad import corner_error
from planetrack.measure.frame import Frame
from planetrack.trackers.woft.flow import dis_flow
from planetrack.trackers.woft.flow_model import (
    PARAMETERS_FILE,
    PLACES,
    Equations,
    corner_moves,
    equation_rows,
    layer_shapes,
    shipped_parameters,
    solve,
    weigh,
)
from planetrack.trackers.woft.flow_vectors import FlowSampler
from planetrack.trackers.woft.tracker import MIN_WEIGHT
from shots import draw, flat, part, picture, quad_at

ROOT = Path(__file__).parents[3]
POSTER, FIRST, LATER = picture(1), quad_at(), quad_at(20, -10, 160, 0.2, (0.3, 0.1))
PREWARP = LATER + np.array([[3, -2], [1, 2], [4, 0], [2, -3]])


def measured(image):
    sampler = FlowSampler(FIRST, dis_flow)
    vectors = sampler.vectors(sampler.template(Frame(draw((POSTER, FIRST))), FIRST), Frame(image), PREWARP)
    return sampler, vectors, weigh(shipped_parameters(), vectors.equations)[-1]


def error_with(weights, sampler, vectors):
    return corner_error(sampler.quad(vectors, solve(vectors.equations, weights)), LATER)


@given(arrays(float, (4, 2), elements=st.floats(-15, 15)), st.floats(0, 7), st.floats(45, 300), st.floats(45, 300))
def test_the_fit_recovers_a_homography_from_the_vectors_that_have_weight(moves, turn, half_width, half_height):
    half_size, places, rng = np.array([half_width, half_height]), 2 * PLACES - 1, np.random.default_rng(0)
    corners, starts = (2 * UNIT_SQUARE - 1) * half_size, places * half_size
    offsets = warp_points(homography_between(corners, corners + moves), starts) - starts
    angles = turn * np.arange(len(places))[:, None] + [0, np.pi / 2]
    axes, weights = np.stack([np.cos(angles), np.sin(angles)], -1), rng.uniform(0.5, 1, offsets.shape)
    offsets[::3], weights[::3] = 50, 0
    rows = equation_rows(places, offsets, axes, half_size)

    unknowns = solve(Equations(rows, np.vecdot(axes, offsets[:, None]), None, None, None), weights)

    np.testing.assert_allclose(corner_moves(unknowns, half_size), moves, atol=0.01)


@pytest.mark.parametrize(
    "cover",
    [
        lambda: (picture(5), part(LATER, -0.1, -0.1, 0.4, 1.1)),
        lambda: (flat((255, 255, 255)), part(LATER, -0.1, -0.1, 0.4, 1.1)),
        lambda: (POSTER[:, :80], part(LATER, 0.025, 0.02, 0.275, 1.02)),
    ],
    ids=["occluder", "glare", "content that has moved"],
)
def test_a_part_that_is_not_the_plane_gets_no_weight(cover):
    sampler, vectors, weights = measured(draw((POSTER, LATER), cover()))
    across = sampler.plane[:, 0]
    assert weights[across < 0.23].mean() < 0.02 * weights[across > 0.55].mean()
    assert error_with(weights, sampler, vectors) < 0.6 < 1.5 < error_with(np.ones_like(weights), sampler, vectors)


def test_another_picture_gets_no_weight():
    assert np.mean(measured(picture(7, (640, 360)))[2].max(1) > MIN_WEIGHT) < 0.05


def test_blur_takes_more_weight_along_the_streak_than_across_it():
    sampler, vectors, weights = measured(cv2.blur(draw((POSTER, LATER)), (15, 1)))
    along, across = (weights[..., None] * vectors.equations.axes**2).sum((0, 1))
    assert along < across
    assert error_with(weights, sampler, vectors) < 1


def test_the_shipped_file_is_small_and_fits_the_model():
    features = measured(draw((POSTER, LATER)))[1].equations.features.shape[1]
    shapes = {name: (inputs + 1, outputs) for name, (inputs, outputs) in layer_shapes(features).items()}
    assert {name: matrix.shape for name, matrix in shipped_parameters().items()} == shapes
    assert PARAMETERS_FILE.stat().st_size < 1e6


def test_tracking_does_not_import_torch(poster, poster_movie):
    call = f"planetrack.track(sys.argv[1], {poster.quad(0).tolist()}, method='woft').count('tracked')"
    program = f"import sys, planetrack; print({call}, 'torch' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", program, poster_movie], capture_output=True, text=True, check=True)
    assert printed.stdout == "6 False\n"


@pytest.fixture
def training(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "training")
    return importlib.import_module("train")


@pytest.mark.torch
def test_the_loss_in_training_is_the_error_of_the_quad_in_tracking(training):
    import torch

    parameters = {name: torch.tensor(matrix) for name, matrix in shipped_parameters().items()}
    examples, expected = [], []
    for image in (draw((POSTER, LATER)), draw((POSTER, LATER), (picture(5), part(LATER, 0, 0, 0.5, 1)))):
        sampler, vectors, weights = measured(image)
        examples.append(training.example(sampler, vectors, LATER))
        quads = np.array([sampler.quad(vectors, solve(vectors.equations, weights)), LATER])
        expected.append(
            corner_error(*warp_points(np.linalg.inv(quad_from_square(PREWARP)), quads) * 2 * sampler.half_size)
        )
    table = [torch.tensor(np.stack(column), dtype=torch.float32) for column in zip(*examples, strict=True)]

    np.testing.assert_allclose(training.corner_errors(parameters, table)[-1], expected, atol=1e-3)
    np.testing.assert_allclose(weigh(parameters, Equations(*table[:-2]), torch)[-1][-1], weights, atol=1e-3)


@pytest.mark.torch
def test_the_corner_error_alone_teaches_it_to_ignore_an_occluder(training):
    import torch

    covers = [(picture(10 + step), part(LATER, 0.12 * step, -0.1, 0.12 * step + 0.4, 1.1)) for step in range(6)]
    examples = [training.example(*measured(draw((POSTER, LATER), cover))[:2], LATER) for cover in covers]
    table = [torch.tensor(np.stack(column), dtype=torch.float32) for column in zip(*examples, strict=True)]

    def unseen_error(epochs):
        learned = training.train(np.random.default_rng(0), [column[1:] for column in table], epochs)
        return training.corner_errors({name: torch.tensor(matrix) for name, matrix in learned.items()}, table)[-1, 0]

    assert unseen_error(40) < 0.3 * unseen_error(1)


@pytest.mark.torch
def test_the_script_gives_the_same_file_again(tmp_path):
    one, other = tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    for file in (one, other):
        command = [sys.executable, ROOT / "training/train.py", "--pairs", "12", "--epochs", "2", "-o", file]
        subprocess.run(command, capture_output=True, check=True)
    assert load_file(one).keys() == shipped_parameters().keys()
    assert one.read_bytes() == other.read_bytes()


def test_the_benchmark_compares_both_weights_under_both_fits(poster, workdir):
    (workdir / "shot.mp4").rename("video.mp4")
    np.savetxt("truth.txt", [poster.quad(index).ravel() for index in range(poster.frames)])
    np.savetxt("visible.txt", np.ones(poster.frames))

    command = [sys.executable, ROOT / "benchmarks/flow_weights.py", ".", "--each"]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    rows = [line.split(" | ") for line in table.splitlines() if workdir.name in line]
    assert [row[1:3] for row in rows] == 2 * [[f, w] for f in ("plain", "robust") for w in ("hand-made", "learned")]
    assert max(float(row[4]) for row in rows) < 1
