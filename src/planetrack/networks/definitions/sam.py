"""SAM 2.1 for video, cut into graphs that hold no state. What to remember is the caller's business."""

import torch
from torch import Tensor

from planetrack.networks.definitions import hiera, sam_decoder, sam_memory
from planetrack.networks.definitions.layers import Definition, Graph


class Sam(Definition):
    """With S the input's size, `features` are always (S/16, S/16, 256), and a mask is (S, S) from 0 to 1."""

    def prepare(self) -> None:
        for part in (hiera, sam_memory, sam_decoder):
            part.prepare(self.weights, self.size)

    def encode(self, image: Tensor) -> tuple[Tensor, ...]:
        """The `fine`, `middle` and `features` maps of an (S, S, 3) uint8 RGB image."""
        return hiera.encode(self.weights, self.config["vision_config"]["backbone_config"], self.normalised(image))

    def prompt(self, features: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """Features `prompted` by a known mask."""
        return (features + sam_decoder.embed_mask(self.weights, mask[:, :, None]),)

    def recall(
        self, features: Tensor, memories: Tensor, slots: Tensor, pointers: Tensor, ages: Tensor
    ) -> tuple[Tensor, ...]:
        """Features `prompted` by the past.

        Args:
            memories: (M, S²/256, 64) from `memorise`.
            slots: (M,) integers: 0 for the latest memory, up to 5 for the oldest, and 6 for the reference.
            pointers: (P, 256) from `decode`.
            ages: (P,) how many frames ago each pointer was made.
        """
        recalled = sam_memory.recall(self.weights, features, memories, slots, pointers, ages)
        return (recalled + self.weights["prompt_encoder.no_mask_embed.weight"],)

    def decode(self, fine: Tensor, middle: Tensor, prompted: Tensor) -> tuple[Tensor, ...]:
        """The mask's (S/4, S/4) logits, its quality from 0 to 1, the logit of presence, and a (256,) pointer."""
        return sam_decoder.decode(self.weights, fine, middle, prompted)

    def memorise(self, features: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        """One memory."""
        scaled = mask * self.config["sigmoid_scale_for_mem_enc"] + self.config["sigmoid_bias_for_mem_enc"]
        return (sam_memory.memorise(self.weights, features, scaled[:, :, None]),)

    def graphs(self) -> dict[str, Graph]:
        size, cells = self.size, self.size // 16
        features, mask = torch.zeros(cells, cells, 256), torch.zeros(size, size)
        past = {
            "memories": torch.zeros(2, cells**2, 64),
            "slots": torch.zeros(2, dtype=torch.int64),
            "pointers": torch.zeros(3, 256),
            "ages": torch.zeros(3),
        }
        levels = {"fine": torch.zeros(size // 4, size // 4, 32), "middle": torch.zeros(size // 8, size // 8, 64)}
        return {
            "encode": Graph({"image": torch.zeros(size, size, 3, dtype=torch.uint8)}, quantised=True),
            "prompt": Graph({"features": features, "mask": mask}),
            "recall": Graph({"features": features, **past}, varying=tuple(past), quantised=True),
            "decode": Graph({**levels, "prompted": features}),
            "memorise": Graph({"features": features, "mask": mask}, quantised=True),
        }
