import logging
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from planetrack.errors import InputError, ModelError
from planetrack.networks.definitions.layers import IMAGENET_DEVIATION, IMAGENET_MEAN
from planetrack.networks.files import CONFIG_FILE, DINO, SAM, WEIGHTS_FILE, model_folder
from planetrack.networks.loading import check_networks, load_network
from planetrack.networks.onnx_cache import exported
from planetrack.networks.onnx_runtime import OnnxNetwork
from planetrack.options import Options

DEFAULTS = Options()
IMAGE = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)


@pytest.fixture
def dino_folder(tmp_path):
    """A user's own copy of the smaller model."""
    return shutil.copytree(model_folder(DEFAULTS.dino_model, DINO), tmp_path / "dino")


def describe(model, device="cpu"):
    return load_network(str(model), DINO, 224, device).run("describe", image=IMAGE)[0]


def python(code, **variables):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True)
    return (done.stdout + done.stderr).strip()


def test_dino_gives_the_second_block_of_the_transformers_model():
    from transformers import Dinov2WithRegistersModel

    stock = Dinov2WithRegistersModel.from_pretrained(model_folder(DEFAULTS.dino_model, DINO))
    pixels = torch.tensor((IMAGE - IMAGENET_MEAN) / IMAGENET_DEVIATION).float().permute(2, 0, 1)[None]
    with torch.inference_mode():
        expected = stock(pixels, output_hidden_states=True).hidden_states[2][0, 5:]
    np.testing.assert_allclose(describe(DEFAULTS.dino_model), expected, atol=1e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_agrees_with_the_cpu():
    np.testing.assert_allclose(describe(DEFAULTS.dino_model, "cuda"), describe(DEFAULTS.dino_model), atol=0.05)
    on_gpu, on_cpu = (
        load_network(DEFAULTS.sam_model, SAM, 224, device).run("encode", image=IMAGE)[2].ravel()
        for device in ("cuda", "cpu")
    )
    assert np.corrcoef(on_gpu, on_cpu)[0, 1] > 0.95


def test_a_network_is_loaded_once():
    assert load_network(DEFAULTS.dino_model, DINO, 224, "cpu") is load_network(DEFAULTS.dino_model, DINO, 224, "cpu")


def test_a_warm_start_on_the_cpu_needs_neither_pytorch_nor_a_connection():
    check_networks(DEFAULTS)
    describe(DEFAULTS.dino_model)
    code = """
import sys
from planetrack.networks.loading import DINO, Options, check_networks, load_network
check_networks(Options())
load_network(Options().dino_model, DINO, 224, "cpu")
print([name for name in ("torch", "transformers", "onnx", "huggingface_hub.file_download") if name in sys.modules])
"""
    assert python(code, HF_HUB_OFFLINE="1") == "[]"


def test_the_cache_exports_once_for_rivals_and_mends_itself(dino_folder, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PLANETRACK_CACHE", str(tmp_path / "cache"))
    caplog.set_level(logging.INFO, "planetrack")
    with ThreadPoolExecutor(2) as pool:
        entry, same = pool.map(lambda _: exported(dino_folder, 224), range(2))
    assert entry == same and caplog.text.count("preparing") == 1

    graph = bytearray((entry / "describe.onnx").read_bytes())
    graph[len(graph) // 2] ^= 0xFF
    (entry / "describe.onnx").write_bytes(graph)
    entry.with_name(f"{entry.name}.draft-of-a-killed-process").mkdir()
    (features,) = OnnxNetwork(exported(dino_folder, 224)).run("describe", image=IMAGE)
    assert caplog.text.count("preparing") == 2 and not list(entry.parent.glob("*.draft*"))
    np.testing.assert_allclose(features, describe(DEFAULTS.dino_model), atol=1e-5)


def test_without_a_cache_it_warns_and_runs_through_pytorch(dino_folder, tmp_path, monkeypatch, caplog):
    expected = describe(DEFAULTS.dino_model)
    (tmp_path / "file").touch()
    monkeypatch.setenv("PLANETRACK_CACHE", str(tmp_path / "file"))
    np.testing.assert_allclose(describe(dino_folder), expected, atol=1e-3)
    assert "through PyTorch" in caplog.text


def test_a_model_that_cannot_be_downloaded_is_named(tmp_path):
    code = "from planetrack.networks.loading import *; check_networks(Options())"
    last_line = python(code, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path)).splitlines()[-1]
    assert "ModelError: cannot download the model 'facebook/sam2.1-hiera-tiny'" in last_line


def test_bad_model_folders_are_refused(dino_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANETRACK_CACHE", str(tmp_path / "cache"))
    with pytest.raises(ModelError, match="neither a folder nor"):
        model_folder(str(tmp_path / "missing"), DINO)
    with pytest.raises(ModelError, match="where 'sam2_video' is needed"):
        model_folder(str(dino_folder), SAM)
    os.truncate(dino_folder / WEIGHTS_FILE, 1_000_000)
    with pytest.raises(ModelError, match="missing or damaged"):
        model_folder(str(dino_folder), DINO)
    save_file({"other": np.zeros(1)}, dino_folder / WEIGHTS_FILE)
    with pytest.raises(ModelError, match="weights lack"):
        describe(dino_folder)
    (dino_folder / CONFIG_FILE).write_text("[1")
    with pytest.raises(ModelError, match="no readable"):
        model_folder(str(dino_folder), DINO)


def test_bad_devices_are_refused():
    with pytest.raises(InputError, match="unknown device"):
        check_networks(Options(device="gpu"))
    with pytest.raises(ModelError, match="not available"):
        check_networks(Options(device="cuda:99"))
