"""SAM 2's prompt encoder and mask decoder, for a prompt that is a mask, points or nothing."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from planetrack.networks.definitions.layers import Weights, attention

HEADS = 8
# Of the decoder's tokens, 0 tells presence, 1 tells quality, 2 is a mask that tracking does not use, and these are
# the three that it chooses from.
MASK_TOKENS = (3, 4, 5)
# The label of a point that lies on the target.
INSIDE = 1


def prepare(weights: Weights) -> None:
    decoder = weights / "mask_decoder"
    decoder["positions"] = _encoded_places(weights, weights["positions.centres"][None])
    no_point = weights["prompt_encoder.not_a_point_embed.weight"]
    outputs = [decoder[f"{name}.weight"] for name in ("obj_score_token", "iou_token", "mask_tokens")]
    decoder["tokens"] = torch.cat([*outputs, no_point, no_point])[None]
    # A transposed convolution whose stride is its size is a linear layer, with four output pixels for each input.
    for layer in (decoder / "upscale_conv1", decoder / "upscale_conv2"):
        layer["weight"], layer["bias"] = layer["weight"].permute(2, 3, 1, 0).flatten(0, 2), layer["bias"].repeat(4)


def embed_mask(weights: Weights, mask: Tensor) -> Tensor:
    """(cells, cells, 256) from an (S, S, 1) mask of 0 and 1."""
    embed = weights / "prompt_encoder.mask_embed"
    x = weights.conv("mask_downsample", mask, stride=4)
    for number in (1, 2):
        x = functional.gelu(embed.norm(f"layer_norm{number}", embed.conv(f"conv{number}", x, stride=2)))
    return embed.linear("conv3", x)


def decode(weights: Weights, fine: Tensor, middle: Tensor, prompted: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The best mask's (S/4, S/4) logits, its predicted overlap with the truth, the logit of presence, and a pointer."""
    decoder = weights / "mask_decoder"
    tokens, upscaled, readers, qualities = _candidates(decoder, decoder["tokens"], fine, middle, prompted)
    presence = _perceptron(decoder / "pred_obj_score_head", tokens[:, 0])[0, 0]
    quality, best = qualities.max(0, keepdim=True)
    logits = (upscaled @ readers.index_select(0, best).T)[:, :, 0]
    pointer = _perceptron(weights / "object_pointer_proj", tokens[0].index_select(0, best + MASK_TOKENS[0]))
    return logits, quality[0], presence, torch.where(presence > 0, pointer, weights["no_object_pointer"])[0]


def decode_points(weights: Weights, fine: Tensor, middle: Tensor, features: Tensor, at: Tensor) -> tuple[Tensor, ...]:
    """The (S/4, S/4, 3) logits and the qualities of three masks that hold (N, 2) points, each from -1 to 1."""
    decoder = weights / "mask_decoder"
    points = _encoded_places(weights, at[None]) + weights["prompt_encoder.point_embed.weight"][INSIDE]
    start = torch.cat([decoder["tokens"][:, :-2], points, decoder["tokens"][:, -1:]], 1)
    prompted = features + weights["no_memory_embedding"] + weights["prompt_encoder.no_mask_embed.weight"]
    _, upscaled, readers, qualities = _candidates(decoder, start, fine, middle, prompted)
    return upscaled @ readers.T, qualities


def _encoded_places(weights: Weights, places: Tensor) -> Tensor:
    phases = 2 * math.pi * places @ weights["shared_image_embedding.positional_embedding"]
    return torch.cat([phases.sin(), phases.cos()], 2)


def _candidates(decoder: Weights, start: Tensor, fine: Tensor, middle: Tensor, prompted: Tensor) -> tuple[Tensor, ...]:
    """The output tokens, a fine map, the three vectors that each read a mask from it, and those masks' qualities."""
    tokens, image = _two_way_transformer(decoder, start, prompted.flatten(0, 1)[None])
    upscaled = _upscale(decoder, "upscale_conv1", image.reshape(prompted.shape)) + middle
    upscaled = functional.gelu(decoder.norm("upscale_layer_norm", upscaled))
    upscaled = functional.gelu(_upscale(decoder, "upscale_conv2", upscaled) + fine)
    readers = [_perceptron(decoder / "output_hypernetworks_mlps" / (at - 2), tokens[:, at]) for at in MASK_TOKENS]
    qualities = _perceptron(decoder / "iou_prediction_head", tokens[:, 1])[0, 1:].sigmoid()
    return tokens, upscaled, torch.cat(readers), qualities


def _two_way_transformer(decoder: Weights, start: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
    transformer, positions = decoder / "transformer", decoder["positions"]
    tokens = start
    for number, layer in enumerate(transformer.numbered("layers")):
        if number == 0:
            tokens = _attend(layer / "self_attn", tokens, tokens, tokens)
        else:
            tokens = tokens + _attend(layer / "self_attn", tokens + start, tokens + start, tokens)
        tokens = layer.norm("layer_norm1", tokens, 1e-5)
        placed = image + positions
        tokens = tokens + _attend(layer / "cross_attn_token_to_image", tokens + start, placed, image)
        tokens = layer.norm("layer_norm2", tokens, 1e-5)
        tokens = layer.norm("layer_norm3", tokens + _perceptron(layer / "mlp", tokens), 1e-5)
        image = image + _attend(layer / "cross_attn_image_to_token", placed, tokens + start, tokens)
        image = layer.norm("layer_norm4", image, 1e-5)
    tokens = tokens + _attend(transformer / "final_attn_token_to_image", tokens + start, image + positions, image)
    return transformer.norm("layer_norm_final_attn", tokens, 1e-5), image


def _attend(weights: Weights, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    projected = weights.linear("q_proj", queries), weights.linear("k_proj", keys), weights.linear("v_proj", values)
    return weights.linear("o_proj", attention(*projected, HEADS))


def _perceptron(weights: Weights, x: Tensor) -> Tensor:
    x = weights.linear("proj_in", x).relu()
    for number in range(len(weights.numbered("layers"))):
        x = weights.linear(f"layers.{number}", x).relu()
    return weights.linear("proj_out", x)


def _upscale(weights: Weights, name: str, x: Tensor) -> Tensor:
    side = int(x.shape[0])
    return weights.linear(name, x).reshape(side, side, 2, -1).transpose(1, 2).reshape(2 * side, 2 * side, -1)
