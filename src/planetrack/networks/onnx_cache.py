"""The cache of exported networks. An entry is a folder of graphs, which appears whole or not at all."""

import hashlib
import logging
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from planetrack.cache import cache_folder
from planetrack.networks.files import CONFIG_FILE, WEIGHTS_FILE, model_type
from planetrack.stamps import stamp_of

log = logging.getLogger(__name__)

CHECKSUM_FILE = "checksum"
# What an export depends on, besides the model and the size.
RECIPE = ("definitions/*.py", "export.py", "quantise.py")


class ExportError(Exception):
    """The network could not be exported. It can still run through PyTorch."""


def exported(folder: Path, size: int) -> Path:
    """The folder of ONNX graphs for a model at one size, made now if it is missing or damaged."""
    entry = cache_folder() / f"{model_type(folder)}-{size}-{_key(folder)}"
    if _is_whole(entry):
        return entry
    from filelock import FileLock

    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{entry}.lock"):
            if not _is_whole(entry):  # Another process may have made it while this one waited.
                log.info(
                    "preparing %s at %d px for this CPU (once; kept in %s)", model_type(folder), size, entry.parent
                )
                _export(folder, size, entry)
    except OSError as error:
        raise ExportError(f"cannot write to {entry.parent}: {error.strerror}") from error
    return entry


def _export(folder: Path, size: int, entry: Path) -> None:
    for abandoned in entry.parent.glob(f"{entry.name}.draft*"):  # Left by a process that was killed.
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{entry.name}.draft", dir=entry.parent) as scratch:
        draft = Path(scratch) / entry.name
        draft.mkdir()
        # -P keeps the user's working folder, and any torch.py in it, off the module path.
        command = [sys.executable, "-P", "-m", "planetrack.networks.export", str(folder), str(size), str(draft)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise ExportError(done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}")
        (draft / CHECKSUM_FILE).write_bytes(_checksum(draft))
        shutil.rmtree(entry, ignore_errors=True)
        draft.rename(entry)


def _key(folder: Path) -> str:
    # The weights are known by their file: hashing them would cost more than loading the network.
    weights = stamp_of((folder / WEIGHTS_FILE).resolve())
    sources = [path for pattern in RECIPE for path in sorted(Path(__file__).parent.glob(pattern))]
    digest = hashlib.sha256(repr(tuple(weights)).encode())
    for path in (folder / CONFIG_FILE, *sources):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _is_whole(entry: Path) -> bool:
    try:
        return (entry / CHECKSUM_FILE).read_bytes() == _checksum(entry)
    except OSError:
        return False


def _checksum(entry: Path) -> bytes:
    return b" ".join(b"%08x" % zlib.crc32(path.read_bytes()) for path in sorted(entry.glob("*.onnx")))
