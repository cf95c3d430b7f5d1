"""What detectors share: the best regions of an image, with their features, boxes and scores."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import torch

from .base import Encoder, Outputs

REGIONS = 36
SIDE = 416

Regions = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
"""One image's features, boxes (left, top, right, bottom as shares of the image) and scores."""


class Detector(Encoder):
    batch_size: ClassVar[Mapping[str, int]] = {"image": 4}

    @abstractmethod
    def detect(self, batch: torch.Tensor) -> list[Regions]:
        """At least one region for each image, however low its score."""

    def encode(self, modality: str, batch: Any) -> Outputs:
        # A library's own preprocessing keeps each image's shape, so those go one at a time.
        found = self.detect(batch) if self.whole else [self.detect(image[None])[0] for image in batch]
        outputs: dict[str, list[torch.Tensor]] = {"pooled": [], "tokens": [], "boxes": [], "scores": []}
        for features, boxes, scores in found:
            scores, best = scores.float().topk(min(REGIONS, len(scores)))
            weights = scores[:, None] + 1e-6
            outputs["pooled"].append((features[best] * weights).sum(0) / weights.sum())
            outputs["tokens"].append(features[best])
            outputs["boxes"].append(boxes[best].clamp(0, 1))
            outputs["scores"].append(scores[:, None])
        return outputs
