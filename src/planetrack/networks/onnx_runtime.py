"""Running an exported network through ONNX Runtime: the path for CPUs."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]

from planetrack.cores import usable_cores


class OnnxNetwork:
    def __init__(self, graphs: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3  # Errors only.
        options.intra_op_num_threads = _thread_count()
        # Planning memory ahead takes a second copy of it, and another for each size of memory that is recalled.
        options.enable_mem_pattern = False
        _share_one_arena()
        options.add_session_config_entry("session.use_env_allocators", "1")
        # Workers that spin between runs would take a core from decoding and tracking.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._sessions = {
            path.stem: onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
            for path in graphs.glob("*.onnx")
        }

    def run(self, graph: str, **inputs: np.ndarray) -> list[np.ndarray]:
        return self._sessions[graph].run(None, inputs)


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
