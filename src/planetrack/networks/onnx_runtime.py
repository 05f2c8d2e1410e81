"""Running a network's shipped graphs through ONNX Runtime: the path for CPUs."""

import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from safetensors import safe_open

from planetrack.networks.files import WEIGHTS_FILE, model_type, read_graph
from planetrack.networks.positions import position_tables
from planetrack.support.cores import usable_cores


class OnnxNetwork:
    """Each graph is loaded when it is first run."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder = folder
        self._size = size
        self._sessions: dict[str, onnxruntime.InferenceSession] = {}
        self._loading = threading.Lock()

    def run(self, graph: str, **inputs: np.ndarray) -> list[np.ndarray]:
        with self._loading:
            if graph not in self._sessions:
                self._sessions[graph] = self._session(graph)
        return self._sessions[graph].run(None, inputs)

    def _session(self, graph: str) -> onnxruntime.InferenceSession:
        model, names = read_graph(model_type(self._folder), self._size, graph)
        tables = position_tables(self._size)
        with safe_open(self._folder / WEIGHTS_FILE, "np") as file:
            arrays = [tables[name] if name in tables else file.get_tensor(name) for name in names]
        weights = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, arrays))
        options = _session_options()
        # The runtime copies these, and works out once all that depends on them alone.
        options.add_external_initializers(names, weights)
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # Errors only.
    options.intra_op_num_threads = _thread_count()
    # Planning memory ahead takes a second copy of it, and another for each size of memory that is recalled.
    options.enable_mem_pattern = False
    _share_one_arena()
    options.add_session_config_entry("session.use_env_allocators", "1")
    # Workers that spin between runs would take a core from decoding and tracking.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


@cache
def _share_one_arena() -> None:
    """Graphs run in turn, so one pool of working memory can serve them all."""
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    with suppress(RuntimeError):  # The host program has registered one already.
        onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))


def _thread_count() -> int:
    """The runtime ignores limits on the process. 0 is its default: one for each physical core."""
    return 0 if (cores := usable_cores()) == os.cpu_count() else cores
