"""SAM 2's image encoder: the Hiera backbone and its feature pyramid."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from planetrack.networks.definitions.layers import Weights, attention_by_head


def prepare(weights: Weights, size: int) -> None:
    backbone, neck = weights / "vision_encoder.backbone", weights / "vision_encoder.neck.convs"
    cells, window = size // 4, backbone["pos_embed_window"]
    positions = functional.interpolate(backbone["pos_embed"], (cells, cells), mode="bicubic")
    positions = positions + window.repeat(1, 1, *(cells // int(side) for side in window.shape[2:]))
    backbone["positions"] = positions[0].permute(1, 2, 0)
    # On the two fine levels the decoder's projection follows the pyramid's directly, so the two are made one.
    for level, name in ((3, "conv_s0"), (2, "conv_s1")):
        first, second = neck / level, weights / "mask_decoder" / name
        projection = second["weight"].flatten(1)
        first["bias"] = projection @ first["bias"] + second["bias"]
        first["weight"] = projection @ first["weight"].flatten(1)


def encode(weights: Weights, config: dict[str, Any], pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Feature maps at 1/4, 1/8 and 1/16 of an (S, S, 3) image, with 32, 64 and 256 channels."""
    backbone, neck = weights / "vision_encoder.backbone", weights / "vision_encoder.neck.convs"
    x = backbone.conv("patch_embed.projection", pixels, stride=4, padding=3) + backbone["positions"]
    stages, number = [], 0
    for stage, blocks in enumerate(config["blocks_per_stage"]):
        for block in range(blocks):
            pools = stage > 0 and block == 0
            window = config["window_size_per_stage"][stage - pools]
            if number in config["global_attention_blocks"]:
                window = int(x.shape[0])
            x = _block(backbone / "blocks" / number, x, window, config["num_attention_heads_per_stage"][stage], pools)
            number += 1
        stages.append(x)
    fine, middle, coarse, top = (neck.linear(str(3 - level), stage) for level, stage in enumerate(stages))
    top = functional.interpolate(top.permute(2, 0, 1)[None], scale_factor=2.0)[0].permute(1, 2, 0)
    return fine, middle, coarse + top


def _block(weights: Weights, x: Tensor, window: int, heads: int, pools: bool) -> Tensor:
    normed = weights.norm("layer_norm1", x)
    if pools:
        x = _pool(weights.linear("proj", normed)[None])[0]
    x = x + weights.linear("attn.proj", _window_attention(weights, normed, window, heads, pools))
    hidden = functional.gelu(weights.linear("mlp.proj_in", weights.norm("layer_norm2", x)))
    return x + weights.linear("mlp.proj_out", hidden)


def _window_attention(weights: Weights, x: Tensor, window: int, heads: int, pools: bool) -> Tensor:
    side, padding = int(x.shape[0]), -int(x.shape[0]) % window
    across = (side + padding) // window
    # Padding after the product, and before the bias, equals padding the input, and spares the product the padding.
    projected = x @ weights["attn.qkv.weight"].T
    if padding:
        projected = functional.pad(projected, (0, 0, 0, padding, 0, padding))
    projected = projected + weights["attn.qkv.bias"]
    windows = projected.reshape(across, window, across, window, 3, heads, -1).permute(4, 0, 2, 5, 1, 3, 6)
    queries, keys, values = windows.reshape(3 * across**2, heads, window**2, -1).split(across**2)
    if pools:
        queries = _pool(queries.reshape(across**2 * heads, window, window, -1))
        side, window = side // 2, window // 2
        queries = queries.reshape(across**2, heads, window**2, -1)
    attended = attention_by_head(queries, keys, values).reshape(across, across, heads, window, window, -1)
    attended = attended.permute(0, 3, 1, 4, 2, 5).reshape(across * window, across * window, -1)
    return attended[:side, :side] if padding else attended


def _pool(x: Tensor) -> Tensor:
    """The maximum of each 2 x 2 cell of (batch, side, side, channels)."""
    batch, half, channels = int(x.shape[0]), int(x.shape[1]) // 2, int(x.shape[3])
    rows = torch.maximum(*x.reshape(batch * half, 2, -1).split(1, 1))
    return torch.maximum(*rows.reshape(-1, 2, channels).split(1, 1)).reshape(batch, half, half, channels)
