"""The first two blocks of DINOv2 with registers. Early features still tell how a patch is turned."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from planetrack.networks.definitions.layers import Definition, Graph, attention

BLOCKS = 2


class Dino(Definition):
    used = ("embeddings.", *(f"encoder.layer.{block}." for block in range(BLOCKS)))

    def prepare(self) -> None:
        embeddings, cells = self.weights / "embeddings", self.size // self.config["patch_size"]
        trained = embeddings["position_embeddings"]
        side = math.isqrt(trained.shape[1] - 1)
        grid = trained[:, 1:].reshape(1, side, side, -1).permute(0, 3, 1, 2)
        grid = functional.interpolate(grid, (cells, cells), mode="bicubic", antialias=True)
        embeddings["positions"] = grid[0].permute(1, 2, 0)
        embeddings["leading"] = torch.cat([embeddings["cls_token"] + trained[:, :1], embeddings["register_tokens"]], 1)

    def describe(self, image: Tensor) -> tuple[Tensor, ...]:
        """(patches, channels) features of an (S, S, 3) uint8 RGB image, row by row."""
        embeddings = self.weights / "embeddings"
        patches = embeddings.conv("patch_embeddings.projection", self.normalised(image), self.config["patch_size"])
        x = torch.cat([embeddings["leading"], (patches + embeddings["positions"]).flatten(0, 1)[None]], 1)
        for layer in self.weights.numbered("encoder.layer"):
            normed = layer.norm("norm1", x)
            queries, keys, values = (
                layer.linear(f"attention.attention.{n}", normed) for n in ("query", "key", "value")
            )
            attended = attention(queries, keys, values, self.config["num_attention_heads"])
            x = x + layer["layer_scale1.lambda1"] * layer.linear("attention.output.dense", attended)
            hidden = functional.gelu(layer.linear("mlp.fc1", layer.norm("norm2", x)))
            x = x + layer["layer_scale2.lambda1"] * layer.linear("mlp.fc2", hidden)
        return (x[0, int(embeddings["leading"].shape[1]) :],)

    def graphs(self) -> dict[str, Graph]:
        return {"describe": Graph({"image": torch.zeros(self.size, self.size, 3, dtype=torch.uint8)})}
