"""Plain measurements of a refined quad, and the small fitted model that turns them into a score.

training/score_model.py fits the model. It can only rise with the cues that speak for a quad, and fall with the rest.
"""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

MODEL_FILE = Path(__file__).with_name("score_model.json")
CUES_FOR = 11  # How many of the cues, from the first, speak for a quad.


class Cues(NamedTuple):
    """Shares run from 0 to 1, and count each landmark or feature by how far it is believed to be on the plane."""

    reference: float  # Share of the reference frame's landmarks within the quad that agree.
    inside: float  # Share of the quad's cells in which a landmark of any age agrees.
    outside: float  # The same for the surroundings,
    known_outside: float  # and for the reference frame's own landmarks there.
    outline: float  # Share of the outline that has an edge on it.
    pinned: float  # The better of two opposite sides, in the worse pair. A moving picture leaves both behind.
    weakest_side: float
    flow: float  # Share of the plane's features that agree.
    carried: float  # The chance that the frame before was right, times the best share that links the two.
    proven: float  # `reference`, as far as it has usually agreed.
    bare: float  # `reference`, as far as there is no outline to go by.

    missing_reference: float  # How much less agrees than usual.
    missing_outline: float
    missing_outside: float  # Share that does not agree.
    missing_flow: float
    astray: float  # Share of the landmarks that were found, but elsewhere.
    parallax: float  # The same for the surroundings, as far as the quad rests on them.
    jump: float  # Log distance from the prediction, in standard deviations.
    error: float  # Log of the corner error that the fit's covariance gives.
    drift: float  # Log of the error that has built up since the evidence was tied to the reference frame.
    travel: float  # Log of how far the quad has moved with nothing seen within it or on its outline.
    cut: float  # 1 if the picture is of another scene.
    surprise: float = 0.0  # How unlikely a search's find is, by its shape, roll and place.
    rival: float = 0.0  # For a find, the chance that the plane is elsewhere, where it was followed to.
    ambiguity: float = 0.0  # How well the next repeat of a pattern explains the picture.
    hop: float = 0.0  # That, times how far the quad departs from its features and its prediction.


class Score(NamedTuple):
    """Log-odds."""

    rank: float  # Against another quad in the same frame, of being the nearer one.
    right: float  # That it is the right one, to within its own uncertainty.
    near: float  # That it is within 5 px.


@dataclass(frozen=True, eq=False)
class ScoreModel:
    """One hidden layer beside a linear path. The rank is linear, so that it holds for unfamiliar shots."""

    hidden: np.ndarray  # (H, cues)
    hidden_bias: np.ndarray  # (H,)
    output: np.ndarray  # (3, H)
    linear: np.ndarray  # (3, cues)
    bias: np.ndarray  # (3,)

    @staticmethod
    @cache
    def shipped() -> "ScoreModel":
        return ScoreModel(**{name: np.array(values) for name, values in json.loads(MODEL_FILE.read_bytes()).items()})

    def __call__(self, cues: Cues) -> Score:
        x = np.array(cues)
        return Score(
            *(self.output @ np.tanh(self.hidden @ x + self.hidden_bias) + self.linear @ x + self.bias).tolist()
        )


def chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-max(log_odds, -30)))
