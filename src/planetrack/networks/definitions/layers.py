"""The layers that both networks are made of. Feature maps are (height, width, channels)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from planetrack.support.errors import ModelError

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_DEVIATION = (58.395, 57.12, 57.375)
# An exported attention takes this many queries at a time, which bounds the memory for its table of scores.
QUERIES_AT_ONCE = 1024


@dataclass(frozen=True)
class Weights:
    """The tensors under one prefix of a checkpoint. `weights / "name"` narrows the prefix."""

    tensors: dict[str, Tensor]
    prefix: str = ""

    def __truediv__(self, name: str | int) -> "Weights":
        return Weights(self.tensors, f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> Tensor:
        if self.prefix + name not in self.tensors:
            raise ModelError(f"the model's weights lack {self.prefix + name}")
        return self.tensors[self.prefix + name]

    def __setitem__(self, name: str, tensor: Tensor) -> None:
        self.tensors[self.prefix + name] = tensor

    def numbered(self, name: str) -> list["Weights"]:
        """The members `name.0`, `name.1` and so on."""
        start = f"{self.prefix}{name}."
        numbers = {int(key.removeprefix(start).split(".")[0]) for key in self.tensors if key.startswith(start)}
        return [self / name / number for number in sorted(numbers)]

    def linear(self, name: str, x: Tensor) -> Tensor:
        """A linear layer, or a 1 x 1 convolution."""
        return x @ self[f"{name}.weight"].flatten(1).T + self[f"{name}.bias"]

    def norm(self, name: str, x: Tensor, eps: float = 1e-6) -> Tensor:
        weight = self[f"{name}.weight"]
        return functional.layer_norm(x, [int(weight.shape[0])], weight, self[f"{name}.bias"], eps)

    def conv(self, name: str, x: Tensor, stride: int = 1, padding: int = 0, groups: int = 1) -> Tensor:
        weight, bias = self[f"{name}.weight"], self[f"{name}.bias"]
        return functional.conv2d(x.permute(2, 0, 1)[None], weight, bias, stride, padding, 1, groups)[0].permute(1, 2, 0)


@dataclass(frozen=True)
class Graph:
    """What an export needs to know about one method of a definition."""

    # An example of each argument, by name.
    inputs: dict[str, Tensor]
    # The arguments whose first axis varies in length.
    varying: tuple[str, ...] = ()


class Definition(ABC):
    """A network for square inputs of one size. Each graph is a method from tensors to a tuple of tensors."""

    # Only the tensors whose names start like this are read.
    used: tuple[str, ...] = ("",)

    def __init__(self, tensors: dict[str, Tensor], config: dict[str, Any], size: int) -> None:
        self.size = size
        self.config = config
        self.weights = Weights(dict(tensors))
        self.weights["pixel_mean"] = torch.tensor(IMAGENET_MEAN)[:, None, None]
        self.weights["pixel_deviation"] = torch.tensor(IMAGENET_DEVIATION)[:, None, None]
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Add to the weights, on the CPU, all that depends on them and the input's size alone."""

    @abstractmethod
    def graphs(self) -> dict[str, Graph]:
        """The methods that can be run, by name."""

    def normalised(self, image: Tensor) -> Tensor:
        """An (H, W, 3) uint8 RGB image as the network expects it."""
        planes = image.permute(2, 0, 1).float()  # Arithmetic on rows of three is slow.
        return ((planes - self.weights["pixel_mean"]) / self.weights["pixel_deviation"]).permute(1, 2, 0)


def attention(queries: Tensor, keys: Tensor, values: Tensor, heads: int = 1, bias: Tensor | None = None) -> Tensor:
    """Multi-head attention over (1, tokens, channels), with an optional (1, keys) bias on the scores."""
    queries, keys, values = (
        x.reshape(1, -1, heads, int(x.shape[2]) // heads).transpose(1, 2) for x in (queries, keys, values)
    )
    return attention_by_head(queries, keys, values, bias).transpose(1, 2).reshape(1, int(queries.shape[2]), -1)


def attention_by_head(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None = None) -> Tensor:
    """Attention over (batch, heads, tokens, channels). Only the number of keys may vary after an export."""
    if not torch.onnx.is_in_onnx_export():
        return functional.scaled_dot_product_attention(queries, keys, values, bias)
    # Spelled out, as the exporter's own expansion makes extra passes over the keys and the scores.
    count, channels = int(queries.shape[2]), int(queries.shape[3])
    keys, parts = keys.transpose(2, 3), []
    for start in range(0, count, QUERIES_AT_ONCE):
        part = queries[:, :, start : start + QUERIES_AT_ONCE] if count > QUERIES_AT_ONCE else queries
        scores = (part * channels**-0.5) @ keys
        parts.append((scores if bias is None else scores + bias).softmax(3) @ values)
    return torch.cat(parts, 2) if len(parts) > 1 else parts[0]
