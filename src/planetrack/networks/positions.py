"""SAM's position encodings. They depend on the input's size alone, and both runtimes read them as they do weights."""

import numpy as np

# The feature map has a cell for each square of this many input pixels a side.
CELL_PX = 16
FEATURE_CHANNELS = 256
MEMORY_CHANNELS = 64
TEMPERATURE = 10000.0


def position_tables(size: int) -> dict[str, np.ndarray]:
    """float32 tables for an input of `size` px. All but the frequencies have a row for each cell, row by row."""
    side, frequencies = size // CELL_PX, _frequencies(FEATURE_CHANNELS // 4)
    rows, columns = np.indices((side, side)).reshape(2, -1, 1)
    rotary_angles = np.hstack([columns * frequencies, rows * frequencies])

    def sines(channels: int) -> np.ndarray:
        """The row's sines and cosines, then the column's."""
        phases = np.hstack([(axis + 1) * (2 * np.pi / side) * _frequencies(channels // 4) for axis in (rows, columns)])
        return np.stack([np.sin(phases), np.cos(phases)], 2).reshape(-1, channels)

    tables = {
        "centres": (2 * np.hstack([columns, rows]) + 1) / side - 1,
        "features": sines(FEATURE_CHANNELS),
        "memory": sines(MEMORY_CHANNELS),
        "cos": np.cos(rotary_angles),
        "sin": np.sin(rotary_angles),
        "frequencies": frequencies,
    }
    return {f"positions.{name}": table.astype(np.float32) for name, table in tables.items()}


def _frequencies(count: int) -> np.ndarray:
    return TEMPERATURE ** (-np.arange(count) / count)
