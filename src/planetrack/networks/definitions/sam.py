"""SAM 2.1 for video, cut into graphs that hold no state. The caller keeps the memories."""

import torch
from torch import Tensor

from planetrack.networks.definitions import hiera, sam_decoder, sam_memory
from planetrack.networks.definitions.layers import Definition, Graph


class Sam(Definition):
    """With S the input's size, `features` are always (S/16, S/16, 256), and a mask is (S, S) from 0 to 1."""

    def prepare(self) -> None:
        hiera.prepare(self.weights, self.size)
        sam_memory.prepare(self.weights)
        sam_decoder.prepare(self.weights)

    def encode(self, image: Tensor) -> tuple[Tensor, ...]:
        """The `fine`, `middle` and `features` maps of an (S, S, 3) uint8 RGB image."""
        return hiera.encode(self.weights, self.config, self.normalised(image))

    def prompt(self, features: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """Features `prompted` by a known mask."""
        return (features + sam_decoder.embed_mask(self.weights, mask[:, :, None]),)

    def recall(
        self, features: Tensor, tokens: Tensor, places: Tensor, pointers: Tensor, ages: Tensor
    ) -> tuple[Tensor, ...]:
        """Features `prompted` by the past.

        Args:
            tokens: (T, 64) rows of the memories that `memorise` made.
            places: (T, 3) integers. For each token: its row in its memory; that memory's slot, from 0 for the
                latest to 5 for the oldest, with 6 for the reference; and how many tokens it stands for.
            pointers: (P, 256) from `decode`.
            ages: (P,) how many frames ago each pointer was made.
        """
        recalled = sam_memory.recall(self.weights, features, tokens, places, pointers, ages)
        return (recalled + self.weights["prompt_encoder.no_mask_embed.weight"],)

    def decode(self, fine: Tensor, middle: Tensor, prompted: Tensor) -> tuple[Tensor, ...]:
        """The mask's (S/4, S/4) logits, its quality from 0 to 1, the logit of presence, and a (256,) pointer."""
        return sam_decoder.decode(self.weights, fine, middle, prompted)

    def points(self, fine: Tensor, middle: Tensor, features: Tensor, places: Tensor) -> tuple[Tensor, ...]:
        """Three masks that hold five (x, y) places, each from -1 to 1: (S/4, S/4, 3) logits and (3,) qualities."""
        return sam_decoder.decode_points(self.weights, fine, middle, features, places)

    def memorise(self, features: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """One memory: (S²/256, 64) tokens, row by row."""
        scaled = mask * self.config["sigmoid_scale_for_mem_enc"] + self.config["sigmoid_bias_for_mem_enc"]
        return (sam_memory.memorise(self.weights, features, scaled[:, :, None]),)

    def graphs(self) -> dict[str, Graph]:
        size, cells = self.size, self.size // 16
        features, mask = torch.zeros(cells, cells, 256), torch.zeros(size, size)
        past = {
            "tokens": torch.zeros(5, 64),
            "places": torch.ones(5, 3, dtype=torch.int64),
            "pointers": torch.zeros(3, 256),
            "ages": torch.zeros(3),
        }
        levels = {"fine": torch.zeros(size // 4, size // 4, 32), "middle": torch.zeros(size // 8, size // 8, 64)}
        return {
            "encode": Graph({"image": torch.zeros(size, size, 3, dtype=torch.uint8)}),
            "prompt": Graph({"features": features, "mask": mask}),
            "recall": Graph({"features": features, **past}, varying=tuple(past)),
            "decode": Graph({**levels, "prompted": features}),
            "points": Graph({**levels, "features": features, "places": torch.zeros(5, 2)}),
            "memorise": Graph({"features": features, "mask": mask}),
        }
