"""SAM 2's memory: how a frame and its mask are stored, and how a new frame attends to what is stored."""

import torch
from torch import Tensor
from torch.nn import functional

from planetrack.networks.definitions.layers import Weights, attention
from planetrack.networks.positions import FEATURE_CHANNELS, MEMORY_CHANNELS

# The age of a pointer is measured against the oldest that the network saw in training.
POINTER_AGE_UNIT = 15


def prepare(weights: Weights) -> None:
    memory = weights / "memory_attention"
    memory["feature_positions"] = 0.1 * weights["positions.features"]
    memory["age_frequencies"] = torch.stack([weights["positions.frequencies"]] * 2, 1).flatten() / POINTER_AGE_UNIT
    # The rotary encoding turns neighbouring pairs of channels. Reordering queries and keys alike changes no score,
    # and lets it work on two contiguous halves.
    halves = torch.arange(FEATURE_CHANNELS).reshape(-1, 2).T.flatten()
    for layer in memory.numbered("layers"):
        for kind in (layer / "self_attn", layer / "cross_attn_image"):
            for name in ("q_proj.weight", "q_proj.bias", "k_proj.weight", "k_proj.bias"):
                kind[name] = kind[name][halves]
        # Attention's weights sum to one, so the values can be widened after their weighted sum, not before:
        # a quarter of the work.
        cross = layer / "cross_attn_image"
        cross["o_proj.bias"] = cross["o_proj.weight"] @ cross["v_proj.bias"] + cross["o_proj.bias"]
        cross["o_proj.weight"] = cross["o_proj.weight"] @ cross["v_proj.weight"]


def memorise(weights: Weights, features: Tensor, mask: Tensor) -> Tensor:
    """(cells², 64) from a frame's (cells, cells, 256) features and its (S, S, 1) mask, from -10 to 10."""
    encoder = weights / "memory_encoder"
    for layer in encoder.numbered("mask_downsampler.layers"):
        mask = functional.gelu(layer.norm("layer_norm", layer.conv("conv", mask, stride=2, padding=1)))
    x = encoder.linear("feature_projection", features) + encoder.linear("mask_downsampler.final_conv", mask)
    for layer in encoder.numbered("memory_fuser.layers"):
        mixed = layer.norm("layer_norm", layer.conv("depthwise_conv", x, padding=3, groups=FEATURE_CHANNELS))
        hidden = functional.gelu(layer.linear("pointwise_conv1", mixed))
        x = x + layer["scale"] * layer.linear("pointwise_conv2", hidden)
    return encoder.linear("projection", x).reshape(-1, MEMORY_CHANNELS)


def recall(
    weights: Weights, features: Tensor, tokens: Tensor, places: Tensor, pointers: Tensor, ages: Tensor
) -> Tensor:
    """A frame's (cells, cells, 256) features, having attended to the memories' tokens and the pointers."""
    memory = weights / "memory_attention"
    cos, sin = weights["positions.cos"], weights["positions.sin"]
    cells, slots, counts = places.unbind(1)
    token_cos, token_sin = cos[cells], sin[cells]
    slot_codes = weights["memory_temporal_positional_encoding"].flatten(1)
    placed_tokens = (tokens + weights["positions.memory"][cells] + slot_codes[slots])[None]
    phases = ages[:, None] * memory["age_frequencies"]
    times = weights.linear("temporal_positional_encoding_projection_layer", torch.cat([phases.sin(), phases.cos()], 1))
    # Each pointer is cut into four tokens.
    pointers = pointers.reshape(-1, FEATURE_CHANNELS // MEMORY_CHANNELS, MEMORY_CHANNELS)
    placed_pointers = (pointers + times[:, None]).reshape(1, -1, MEMORY_CHANNELS)
    values = torch.cat([tokens, pointers.flatten(0, 1)])[None]
    # Adding log n to a key's score is the same as repeating the key n times.
    bias = torch.cat([counts.float().log(), torch.zeros_like(pointers[:, :, 0]).flatten()])[None]

    x = features.reshape(1, -1, FEATURE_CHANNELS) + memory["feature_positions"]
    for layer in memory.numbered("layers"):
        own, cross = layer / "self_attn", layer / "cross_attn_image"
        normed = layer.norm("layer_norm1", x, 1e-5)
        queries, keys = (_rotated(own.linear(name, normed), cos, sin) for name in ("q_proj", "k_proj"))
        x = x + own.linear("o_proj", attention(queries, keys, own.linear("v_proj", normed)))

        queries = _rotated(cross.linear("q_proj", layer.norm("layer_norm2", x, 1e-5)), cos, sin)
        keys = _rotated(cross.linear("k_proj", placed_tokens), token_cos, token_sin)
        keys = torch.cat([keys, cross.linear("k_proj", placed_pointers)], 1)
        x = x + cross.linear("o_proj", attention(queries, keys, values, bias=bias))

        x = x + layer.linear("linear2", layer.linear("linear1", layer.norm("layer_norm3", x, 1e-5)).relu())
    return memory.norm("layer_norm", x, 1e-5).reshape(features.shape)


def _rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.split(FEATURE_CHANNELS // 2, 2)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], 2)
