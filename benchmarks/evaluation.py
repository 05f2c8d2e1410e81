"""Time `planetrack eval --results` on generated labels and results of a benchmark's size."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from whole_process import cost_of

QUAD = np.array([400, 200, 800, 210, 790, 520, 410, 500.0])
rng = np.random.default_rng(0)


def wandering(frames: int) -> np.ndarray:
    return QUAD + np.tile(rng.normal(0, 3, (frames, 2)).cumsum(axis=0), 4)


def tracked(labels: np.ndarray) -> np.ndarray:
    return labels + rng.normal(0, rng.uniform(0.5, 8), labels.shape)


def save(path: Path, rows: np.ndarray, form: str = "%.4f", delimiter: str = " ") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, form, delimiter)


def pot(root: Path, index: int) -> None:
    name, labels = f"V{index // 7 + 1:02}_{index % 7 + 1}", wandering(501)
    save(root / "results" / f"{name}.txt", tracked(labels))
    labels[2::2] = 0
    save(root / "annotation" / f"{name}_gt_points.txt", labels)
    save(root / "annotation" / f"{name}_flag.txt", rng.random(501) < 0.1, "%d")


def planartrack(root: Path, index: int) -> None:
    name, labels = f"Seq_{index + 1:05}", wandering(490)
    save(root / "results" / f"{name}.txt", tracked(labels))
    save(root / "annos" / f"{name}.txt", labels, "%.6f")
    save(root / "annos" / f"{name}_flag.txt", rng.random(490) < 0.1, "%d")
    save(root / "challenging_factor" / f"{name}_challenging_factor.txt", rng.integers(0, 2, (1, 8)), "%d", ",")


def mpot(root: Path, index: int) -> None:
    """Ten planes, each in view for 200 of 420 frames."""
    name, planes = f"lib{index // 9}-{index % 9 + 1}", np.repeat(np.arange(1, 11), 200)
    frames = (rng.integers(1, 221, (10, 1)) + np.arange(200)).ravel()
    corners = wandering(len(planes)) + 150 * planes[:, None]
    labels = np.column_stack([frames, planes, corners, planes, planes])
    save(root / "results" / f"{name}.txt", np.column_stack([frames, planes, tracked(corners)]), "%.6g", ",")
    save(root / "test" / name / "gt" / "gt_obj.txt", labels, "%.6g", ",")
    save(root / "test" / name / "gt" / "gt_obj_init.txt", labels[::100], "%.6g", ",")


LAYOUTS = {"pot": pot, "planartrack": planartrack, "mpot": mpot}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layout", choices=LAYOUTS)
    parser.add_argument("sequences", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for index in range(arguments.sequences):
            LAYOUTS[arguments.layout](root, index)
        cost = cost_of("eval", root, "--results", root / "results", "-o", root / "out")
    print(f"{cost.wall_s:.1f} s, {cost.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
