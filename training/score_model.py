"""Fit the default method's score to clips with known truth.

    python training/score_model.py --real CLIPS... --rendered CLIPS... --work DIR --seed N

Each run tracks new cases with the present model, adds their hypotheses to DIR, fits to all that DIR holds, and replaces
the model. Run it with two or three seeds, so that the model meets its own mistakes. It needs the torch extra.
"""

import argparse
import json
from dataclasses import replace
from multiprocessing import Pool
from pathlib import Path

import cv2
import numpy as np
from score_cases import KINDS, Case

from planetrack.geometry.quad import corner_error
from planetrack.measure.frame import Frame
from planetrack.support.options import Options
from planetrack.trackers.auto import Auto
from planetrack.trackers.auto.config import Config
from planetrack.trackers.auto.scoring import CUES_FOR, MODEL_FILE, Cues, ScoreModel

FRAME, ERROR, WON, CUES = 0, 1, 2, slice(3, None)  # The columns of a case's table.
SIGNS = np.where(np.arange(len(Cues._fields)) < CUES_FOR, 1.0, -1.0)
HIDDEN, STEPS = 16, 3000
REAL_WEIGHT = 2.0
# The clips are few, and many cues go together in them. These least weights keep what is seen of the quad itself
# decisive, for the rank and for the two chances.
LEAST_RANK = {"reference": 1.0, "inside": 0.5, "pinned": 6.0, "proven": 1.0, "bare": 4.0, "hop": 6.0}
LEAST_RIGHT = {
    "reference": 5.0,
    "inside": 0.5,
    "outside": 0.5,
    "outline": 1.5,
    "pinned": 1.5,
    "ambiguity": 1.5,
    "hop": 1.5,
}
LEAST_NEAR = LEAST_RIGHT | {"error": 1.2}


def hypotheses_of(case: Case) -> np.ndarray:
    """A row for each hypothesis in a labelled frame, and another for each winner."""
    cv2.setNumThreads(1)
    rng, model, frames = np.random.default_rng(case.seed), ScoreModel.shipped(), case.frames()
    # A third of the cases rank at random, to show what follows from a bad choice.
    noise = rng.lognormal(0, 0.7 * (rng.random() < 0.33), len(SIGNS))
    config = Config(model=replace(model, linear=model.linear * [noise, SIGNS**2, SIGNS**2]))
    image, quad = next(frames)
    assert quad is not None
    method, rows = Auto(Frame(image), quad, Options(mode="causal"), config), []
    for index, (image, quad) in enumerate(frames, 1):
        method.update(Frame(image, index))
        winners = [] if method.state.winner is None else [method.state.winner]
        for won, each in [*((0, each) for each in method.tried), *((1, each) for each in winners)]:
            if quad is not None:
                rows.append([index, corner_error(method.users_corners(each.quad), quad), won, *each.cues])
    # The corners through a lens are corrected afterwards, so there the hypotheses' errors mean little.
    return np.nan_to_num(np.reshape(rows if method.lens is None else [], (-1, 3 + len(SIGNS))), nan=999)


def examples(files: list[Path], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """All rows with their weights; and pairs of rows from one frame, the nearer first, with theirs."""
    tables, weights = list[np.ndarray](), list[np.ndarray]()
    pairs, pair_weights = list[tuple[int, int]](), list[float]()
    for file in files:
        if not len(table := np.load(file)):
            continue
        real, start, frames = file.name.startswith("real"), sum(map(len, tables)), table[:, FRAME].astype(int)
        weight = np.where(table[:, WON], 1, 1 / np.bincount(frames)[frames])
        for frame in np.unique(frames):
            rows = np.flatnonzero((frames == frame) & (table[:, WON] == 0))
            error = table[rows, ERROR]
            found = np.argwhere((error[:, None] < 12) & (error > 1.5 * error[:, None] + (1.2 if real else 0.5)))
            found = rng.permutation(found)
            far = error[found[:, 1]] > 25
            pairs += (start + rows[np.vstack([found[~far][:3], found[far][:2]])]).tolist()
        # No one case may count for much more than another.
        worth, count = REAL_WEIGHT if real else 1.0, len(pairs) - len(pair_weights)
        pair_weights += [worth * min(np.sqrt(30 / max(count, 1)), 1.5)] * count
        tables.append(table)
        weights.append(worth * weight * min(np.sqrt(100 / weight.sum()), 2))
    return np.vstack(tables), np.concatenate(weights), np.array(pairs), np.array(pair_weights)


def fitted(files: list[Path]) -> dict[str, np.ndarray]:
    import torch
    from torch.nn.functional import binary_cross_entropy_with_logits, softplus

    rng, names = np.random.default_rng(0), Cues._fields
    table, weights, pairs, pair_weights = examples(files, rng)
    cues, error = table[:, CUES], table[:, ERROR]
    sigma = 2 * np.hypot(*np.expm1(cues[:, [names.index("error"), names.index("drift")]]).T)
    allowed = 12 + np.minimum(4 * sigma, 60) * (cues[:, names.index("carried")] > 0.4)
    x, y = torch.tensor(cues - cues.mean(0)), torch.tensor(np.column_stack([error < allowed, error < 5]) * 1.0)
    signs = torch.tensor(SIGNS)
    least = torch.tensor([[each.get(name, 0.0) for name in names] for each in (LEAST_RANK, LEAST_RIGHT, LEAST_NEAR)])
    starts = rng.uniform(0, 0.8, (HIDDEN, len(names))), rng.normal(0, 1, HIDDEN), rng.uniform(0, 0.5, (2, HIDDEN))
    hidden, hidden_bias, output = (torch.tensor(each, requires_grad=True) for each in starts)
    linear, bias = torch.ones(3, len(names), dtype=x.dtype, requires_grad=True), y[0].clone().requires_grad_()
    optimiser = torch.optim.Adam([hidden, hidden_bias, output, linear, bias], 0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    drawn = [rng.choice(len(each), (STEPS, 1024), p=each / each.sum()) for each in (weights, pair_weights)]
    for rows, chosen in zip(*drawn, strict=True):
        signed, (nearer, further) = x[rows] * signs, pairs[chosen].T
        log_odds = torch.tanh(signed @ hidden.T + hidden_bias) @ output.T + signed @ linear[1:].T + bias
        loss = 2 * binary_cross_entropy_with_logits(log_odds, y[rows])
        loss = loss + 0.5 * softplus((x[further] - x[nearer]) * signs @ linear[0]).mean()
        decay = 0.1 * hidden.square().sum() + 0.3 * output.square().sum() + 0.1 * linear[1:].square().sum()
        optimiser.zero_grad()
        (loss + 1e-4 * (decay + (linear[0] - 2).square().sum())).backward()
        optimiser.step()
        schedule.step()
        with torch.no_grad():
            hidden.clamp_(min=0), output.clamp_(min=0), linear.clamp_(min=least)
    inner, direct = hidden.detach().numpy() * SIGNS, linear.detach().numpy() * SIGNS
    return {
        "hidden": inner,
        "hidden_bias": hidden_bias.detach().numpy() - inner @ cues.mean(0),
        "output": np.vstack([np.zeros(HIDDEN), output.detach().numpy()]),
        "linear": direct,
        "bias": np.r_[0, bias.detach().numpy() - direct[1:] @ cues.mean(0)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--real", type=Path, nargs="*", default=[], help="folders of real clips")
    parser.add_argument("--rendered", type=Path, nargs="*", default=[], help="folders of clips with exact truth")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, help="of cases, from each real clip")
    args = parser.parse_args()
    real, rendered = (
        sorted(t.parent for f in each for t in f.rglob("truth.txt")) for each in (args.real, args.rendered)
    )
    rng, cases = np.random.default_rng(args.seed), dict[str, Case]()
    for clip in real + rendered:
        for kind in args.kinds if clip in real else KINDS[:1]:
            other = rng.permutation([each for each in real if each.parent != clip.parent])[0]
            source = "real" if clip in real and kind not in ("card", "relocated") else "made"
            cases[f"{source}-{clip.name}-{kind}-{args.seed}"] = Case(clip, other, kind, int(rng.integers(1 << 30)))
    args.work.mkdir(parents=True, exist_ok=True)
    with Pool() as pool:
        for name, table in zip(cases, pool.imap(hypotheses_of, cases.values()), strict=True):
            np.save(args.work / f"{name}.npy", table)
    model = fitted(sorted(args.work.glob("*.npy")))
    MODEL_FILE.write_text(json.dumps({name: values.round(4).tolist() for name, values in model.items()}) + "\n")
    print("The rank's weights:", dict(zip(Cues._fields, model["linear"][0].round(1).tolist(), strict=True)))


if __name__ == "__main__":
    main()
