import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from planetrack.networks import devices
from planetrack.networks.files import (
    CONFIG_FILE,
    DINO,
    MANIFEST,
    REVISIONS,
    SAM,
    WEIGHTS_FILE,
    archive_path,
    graph_member,
    model_folder,
)
from planetrack.networks.loading import check_networks, load_network
from planetrack.networks.onnx_runtime import OnnxNetwork
from planetrack.support.errors import InputError, ModelError
from planetrack.support.options import MASK_SIZES_PX, Options

DEFAULTS = Options()
IMAGE = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)


@pytest.fixture
def dino_folder(tmp_path):
    """A user's own copy of the smaller model."""
    return shutil.copytree(model_folder(DEFAULTS.dino_model, DINO), tmp_path / "dino")


@pytest.fixture
def other_dino(dino_folder):
    """A model that the shipped graphs do not fit."""
    config = json.loads((dino_folder / CONFIG_FILE).read_bytes())
    (dino_folder / CONFIG_FILE).write_text(json.dumps(config | {"num_attention_heads": 3}))
    return dino_folder


@pytest.fixture
def resolve_device():
    return devices.resolve_device.__wrapped__  # Without its cache.


def describe(model, device="cpu"):
    return load_network(str(model), DINO, 224, device).run("describe", image=IMAGE)[0]


def python(code, **variables):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True)
    return (done.stdout + done.stderr).strip()


def stock_description(folder):
    import torch
    from transformers import Dinov2WithRegistersModel

    from planetrack.networks.definitions.layers import IMAGENET_DEVIATION, IMAGENET_MEAN

    stock = Dinov2WithRegistersModel.from_pretrained(folder)
    pixels = torch.tensor((IMAGE - IMAGENET_MEAN) / IMAGENET_DEVIATION).float().permute(2, 0, 1)[None]
    with torch.inference_mode():
        return stock(pixels, output_hidden_states=True).hidden_states[2][0, 5:]


def assert_graphs_agree_with_the_definition(folder, size):
    from planetrack.networks.definitions import build

    definition, shipped, rng = build(folder, size, "cpu"), OnnxNetwork(folder, size), np.random.default_rng(0)
    for name, graph in definition.graphs().items():
        inputs = {}
        for argument, example in graph.inputs.items():
            shape = (len(example) + 2 * (argument in graph.varying), *example.shape[1:])
            low, high = (-1, 1) if example.is_floating_point() else (0, 256) if argument == "image" else (1, 7)
            inputs[argument] = example.new_tensor(rng.uniform(low, high, shape))
        outputs = shipped.run(name, **{argument: tensor.numpy() for argument, tensor in inputs.items()})
        for output, expected in zip(outputs, getattr(definition, name)(**inputs), strict=True):
            np.testing.assert_allclose(output, expected.numpy(), atol=1e-3, err_msg=f"{name} at {size} px")


@pytest.mark.torch
def test_dino_gives_the_second_block_of_the_transformers_model():
    expected = stock_description(model_folder(DEFAULTS.dino_model, DINO))
    np.testing.assert_allclose(describe(DEFAULTS.dino_model), expected, atol=1e-3)


@pytest.mark.torch
def test_a_model_of_another_build_runs_through_pytorch(other_dino):
    np.testing.assert_allclose(describe(other_dino), stock_description(other_dino), atol=1e-3)


@pytest.mark.torch
@pytest.mark.parametrize("size", [128, 448, 544])  # Padded windows, whole windows, and attention taken in parts.
def test_the_shipped_sam_agrees_with_its_definition(size):
    assert_graphs_agree_with_the_definition(model_folder(DEFAULTS.sam_model, SAM), size)


@pytest.mark.torch
def test_the_script_writes_graphs_that_agree_with_the_definition(tmp_path, monkeypatch):
    from export_graphs import write_archive

    monkeypatch.setattr("planetrack.networks.files.archive_path", lambda kind: tmp_path / f"{kind}.zip")
    for model, kind, size in ((DEFAULTS.dino_model, DINO, 224), (DEFAULTS.sam_model, SAM, 160)):
        write_archive(model_folder(model, kind), [size], tmp_path / f"{kind}.zip")
        assert_graphs_agree_with_the_definition(model_folder(model, kind), size)


def test_every_mask_size_has_every_graph_and_no_weights():
    with ZipFile(archive_path(SAM)) as archive:
        graphs = json.loads(archive.read(MANIFEST))["weights"]
        assert graphs.keys() == {"encode", "prompt", "recall", "decode", "points", "memorise"}
        sizes = [archive.getinfo(graph_member(size, graph)).file_size for size in MASK_SIZES_PX for graph in graphs]
    assert max(sizes) < 100_000


def test_fine_tuned_weights_fill_the_shipped_graphs(dino_folder):
    weights = load_file(dino_folder / WEIGHTS_FILE)
    weights["encoder.layer.1.mlp.fc2.bias"] += 1
    save_file(weights, dino_folder / WEIGHTS_FILE)
    assert isinstance(load_network(str(dino_folder), DINO, 224, "cpu"), OnnxNetwork)
    change = describe(dino_folder) - describe(DEFAULTS.dino_model)
    np.testing.assert_allclose(change - weights["encoder.layer.1.layer_scale2.lambda1"], 0, atol=1e-4)


@pytest.mark.torch
def test_cuda_agrees_with_the_cpu():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    np.testing.assert_allclose(describe(DEFAULTS.dino_model, "cuda"), describe(DEFAULTS.dino_model), atol=0.05)
    on_gpu, on_cpu = (
        load_network(DEFAULTS.sam_model, SAM, 224, device).run("encode", image=IMAGE)[2].ravel()
        for device in ("cuda", "cpu")
    )
    assert np.corrcoef(on_gpu, on_cpu)[0, 1] > 0.95


def test_a_network_is_loaded_once():
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda _: load_network(DEFAULTS.dino_model, DINO, 224, "cpu"), range(2))
    assert one is other


def test_a_warm_start_on_the_cpu_needs_neither_pytorch_nor_a_connection():
    check_networks(DEFAULTS)
    code = """
import numpy, sys
from planetrack.networks.loading import DINO, Options, check_networks, load_network
check_networks(Options(device="cpu"))
load_network(Options().dino_model, DINO, 224, "cpu").run("describe", image=numpy.zeros((224, 224, 3), "uint8"))
print([name for name in ("torch", "transformers", "onnx") if name in sys.modules])
"""
    assert python(code, HF_HUB_OFFLINE="1") == "[]"


def test_the_default_models_are_pinned(dino_folder, tmp_path):
    assert REVISIONS.keys() == {DEFAULTS.sam_model, DEFAULTS.dino_model}
    repository = tmp_path / "hub" / f"models--{DEFAULTS.dino_model.replace('/', '--')}"
    pinned, later = REVISIONS[DEFAULTS.dino_model], "f" * 40
    for revision in (pinned, later):
        shutil.copytree(dino_folder, repository / "snapshots" / revision, copy_function=os.link)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(later)
    code = f"from planetrack.networks.files import *; print(model_folder({DEFAULTS.dino_model!r}, DINO))"
    assert Path(python(code, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(repository.parent))).name == pinned


def test_what_needs_pytorch_names_the_command_that_installs_it(other_dino, resolve_device, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    command = r'pip install "\.\[torch\]"'
    with pytest.raises(ModelError, match=f"not built like the default.*{command}"):
        check_networks(Options(dino_model=str(other_dino)))
    for device in ("cuda", "mps"):
        with pytest.raises(ModelError, match=f"the device {device} needs.*{command}"):
            resolve_device(device)
    monkeypatch.setattr("ctypes.CDLL", lambda name: None)  # NVIDIA's driver is installed.
    assert resolve_device("auto") == "cpu"


@pytest.mark.parametrize(
    ("cuda_version", "gpus", "chosen"), [("13.0", 1, "cuda"), ("13.0", 0, "cpu"), (None, 1, "cpu")]
)
def test_auto_takes_no_gpu_but_nvidias(cuda_version, gpus, chosen, resolve_device, monkeypatch):
    torch = SimpleNamespace(
        __spec__=True,
        version=SimpleNamespace(cuda=cuda_version),
        cuda=SimpleNamespace(device_count=lambda: gpus),
        backends=SimpleNamespace(mps=SimpleNamespace(is_available=lambda: True)),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr("ctypes.CDLL", lambda name: None)  # NVIDIA's driver is installed.
    assert (resolve_device("auto"), resolve_device("mps")) == (chosen, "mps")


def test_a_model_that_cannot_be_downloaded_is_named(tmp_path):
    code = "from planetrack.networks.loading import *; check_networks(Options())"
    last_line = python(code, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path)).splitlines()[-1]
    assert "ModelError: cannot download the model 'facebook/sam2.1-hiera-tiny'" in last_line


def test_bad_model_folders_are_refused(dino_folder, tmp_path):
    with pytest.raises(ModelError, match="neither a folder nor"):
        model_folder(str(tmp_path / "missing"), DINO)
    with pytest.raises(ModelError, match="where 'sam2_video' is needed"):
        model_folder(str(dino_folder), SAM)
    os.truncate(dino_folder / WEIGHTS_FILE, 1_000_000)
    with pytest.raises(ModelError, match="missing or damaged"):
        model_folder(str(dino_folder), DINO)
    save_file({"other": np.zeros(1)}, dino_folder / WEIGHTS_FILE)
    with pytest.raises(ModelError, match=r"weights lack|not built like the default"):
        describe(dino_folder)
    (dino_folder / CONFIG_FILE).write_text(json.dumps({"model_type": DINO}))
    with pytest.raises(ModelError, match="lacks a setting: 'num_attention_heads'"):
        model_folder(str(dino_folder), DINO)
    (dino_folder / CONFIG_FILE).write_text("[1")
    with pytest.raises(ModelError, match="no readable"):
        model_folder(str(dino_folder), DINO)


def test_bad_devices_are_refused():
    with pytest.raises(InputError, match="unknown device"):
        check_networks(Options(device="gpu"))
    with pytest.raises(ModelError, match="the device cuda:99"):
        check_networks(Options(device="cuda:99"))
