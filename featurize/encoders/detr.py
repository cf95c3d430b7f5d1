"""DETR's object queries as regions."""

from pathlib import Path
from typing import Any

import torch
from torchvision.ops import box_convert
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from ...support.checkpoints.pretrained import load_model
from .base import Squash
from .regions import SIDE, Detector, Regions


class _DetrTransform:
    def __init__(self, processor: Any) -> None:
        self.processor = processor

    def __call__(self, image: Any) -> torch.Tensor:
        return self.processor(image, return_tensors="pt")["pixel_values"][0]


class Detr(Detector):
    def load(self, location: Path) -> None:
        model = load_model(AutoModelForObjectDetection, location)
        self.model = self.place(model.to(memory_format=torch.channels_last))
        processor: Any = AutoImageProcessor.from_pretrained(location, trust_remote_code=False)
        self.mean, self.std = processor.image_mean, processor.image_std
        self.transform = Squash((SIDE, SIDE), "bilinear") if self.whole else _DetrTransform(processor)

    def detect(self, batch: torch.Tensor) -> list[Regions]:
        found = self.model(pixel_values=self.normalised(batch))
        scores = found.logits.float().softmax(-1)[..., :-1].amax(-1)
        boxes = box_convert(found.pred_boxes.float(), "cxcywh", "xyxy")
        return list(zip(found.last_hidden_state, boxes, scores, strict=True))
