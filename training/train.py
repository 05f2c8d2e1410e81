"""Train the model that weighs flow vectors. The only loss is the corner error of the homography that they give.

With its defaults this writes the weights that planetrack ships. It uses one core.
"""

import argparse
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from pairs import shots
from pictures import picture
from safetensors.numpy import save
from tqdm import tqdm

from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.support.extras import how_to_install
from planetrack.trackers.woft.flow import dis_flow
from planetrack.trackers.woft.flow_model import PARAMETERS_FILE, Equations, corner_moves, layer_shapes, solve, weigh
from planetrack.trackers.woft.flow_vectors import FlowSampler, Vectors

try:
    import torch
except ModuleNotFoundError:
    raise SystemExit(how_to_install("torch", "training")) from None
from planetrack.support.outputs import atomic_output

PAIRS_PER_PICTURE = 25
BATCH = 8
LEARNING_RATE = 4e-3
# The loss is the error's logarithm, so that hopeless pairs do not drown the rest. Under this, it flattens.
ERROR_FLOOR_PX = 0.03


def smooth_flow(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A second flow, so that the model does not lean on the habits of one. It fills in flat parts, as networks do."""
    greys = [cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) for view in (source, target)]
    return cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(*greys, None)  # type: ignore[call-overload]


def example(sampler: FlowSampler, vectors: Vectors, truth: np.ndarray) -> list[np.ndarray]:
    """The fields of the equations, the quad's half size, and the (4, 2) true moves of its corners in the crop."""
    in_square = warp_points(np.linalg.inv(quad_from_square(vectors.prewarp)), truth)
    return [*vectors.equations, sampler.half_size, (in_square - UNIT_SQUARE) * 2 * sampler.half_size]


def measured_pairs(rng: np.random.Generator, picture_count: int) -> Iterator[list[np.ndarray]]:
    """Examples without end, measured just as the tracker would."""
    pictures = [picture(rng) for _ in range(picture_count)]
    while True:
        reference, later = shots(rng, pictures)
        sampler = FlowSampler(reference.quad, smooth_flow if rng.random() < 0.12 else dis_flow)
        template = sampler.template(reference.frame, reference.quad)
        for shot in later:
            yield example(sampler, sampler.vectors(template, shot.frame, shot.prewarp), shot.quad)


def make_table(rng: np.random.Generator, count: int) -> list[torch.Tensor]:
    """Each field of that many examples, stacked."""
    pairs, table = islice(measured_pairs(rng, count // PAIRS_PER_PICTURE + 4), count), list[torch.Tensor]()
    for index, fields in enumerate(tqdm(pairs, "pairs", count, disable=None)):
        table = table or [torch.empty(count, *field.shape) for field in fields]
        for column, field in zip(table, fields, strict=True):
            column[index] = torch.from_numpy(field)
    return table


def corner_errors(parameters: Mapping[str, torch.Tensor], table: list[torch.Tensor]) -> torch.Tensor:
    """(rounds, B) root mean square distances of the fitted corners from the true ones, in the crop's pixels."""
    *fields, half_size, true_moves = table
    equations = Equations(*fields)
    fits = torch.stack([solve(equations, weights, torch) for weights in weigh(parameters, equations, torch)])
    return ((corner_moves(fits, half_size, torch) - true_moves).square().sum((-2, -1)) / 4 + 1e-9).sqrt()


def train(rng: np.random.Generator, table: list[torch.Tensor], epochs: int) -> dict[str, np.ndarray]:
    parameters = {}
    for name, (inputs, outputs) in layer_shapes(Equations(*table[:-2]).features.shape[-1]).items():
        matrix = rng.normal(0, 0.5 / np.sqrt(inputs), (inputs + 1, outputs))
        parameters[name] = torch.tensor(matrix, dtype=torch.float32, requires_grad=True)
    count = len(table[0])
    optimiser = torch.optim.AdamW(parameters.values(), betas=(0.9, 0.98), weight_decay=0.02)
    steps = epochs * len(range(0, count, BATCH))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.1, cycle_momentum=False)
    for epoch in range(epochs):
        last = []
        for batch in torch.from_numpy(rng.permutation(count)).split(BATCH):
            errors = corner_errors(parameters, [column[batch] for column in table])
            losses = (errors + ERROR_FLOOR_PX).log().mean(1)
            optimiser.zero_grad()
            # The earlier rounds count a little, or the first would learn nothing until the others had.
            (losses[-1] + 0.15 * losses[:-1].sum()).backward()
            torch.nn.utils.clip_grad_norm_(parameters.values(), 1.0, error_if_nonfinite=True)
            optimiser.step()
            schedule.step()
            last.append(errors[-1].detach())
        print(f"epoch {epoch + 1}: median corner error {torch.cat(last).median():.3f} px", flush=True)
    return {name: matrix.detach().numpy() for name, matrix in parameters.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="for the pictures, the pairs and the training")
    parser.add_argument("--pairs", type=int, default=7600, help="how many to make; each takes 160 kB of memory")
    parser.add_argument("--epochs", type=int, default=10, help="passes over them")
    parser.add_argument("-o", "--output", type=Path, default=PARAMETERS_FILE, help="the file to write")
    arguments = parser.parse_args()
    if min(arguments.pairs, arguments.epochs) < 1 or arguments.seed < 0:
        parser.error("--pairs and --epochs must be 1 or more, and --seed 0 or more")
    if arguments.output.suffix != PARAMETERS_FILE.suffix:
        parser.error(f"the output's name must end in {PARAMETERS_FILE.suffix}")
    # Sums over several threads come out in no fixed order.
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(arguments.seed)
    with atomic_output(arguments.output) as scratch:
        scratch.write_bytes(save(train(rng, make_table(rng, arguments.pairs), arguments.epochs)))


if __name__ == "__main__":
    main()
