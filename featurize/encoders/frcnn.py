"""torchvision's Faster R-CNN (ResNet-50 FPN): the box head's features for its best proposals."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torchvision.models.detection import FasterRCNN, FasterRCNN_ResNet50_FPN_Weights
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import FrozenBatchNorm2d, nms

from ...support.checkpoints.locating import UnavailableCheckpointError
from ...support.console import say
from .base import Squash
from .regions import SIDE, Detector, Regions

_PUBLISHED = FasterRCNN_ResNet50_FPN_Weights.COCO_V1
_PROPOSALS = 300


class FasterRcnn(Detector):
    mean, std = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)  # The model normalises for itself.

    @classmethod
    def locate(cls, name: str, checkpoint: str) -> Path:
        local_form = f"{name}:/path/to/{Path(_PUBLISHED.url).name}"
        if checkpoint != "torchvision":
            if not Path(checkpoint).is_file():
                raise UnavailableCheckpointError(checkpoint, "it is not a file", local_form)
            return Path(checkpoint)
        path = Path(torch.hub.get_dir(), "checkpoints", Path(_PUBLISHED.url).name)
        try:
            if not path.is_file():
                say(f"Downloading {_PUBLISHED} ({_PUBLISHED.meta['_file_size']:.0f} MiB).")
                _PUBLISHED.get_state_dict(check_hash=True)
        except OSError as error:
            raise UnavailableCheckpointError(str(_PUBLISHED), f"the download failed ({error})", local_form) from error
        return path

    def load(self, location: Path) -> None:
        is_safetensors = location.suffix == ".safetensors"
        state = load_file(location) if is_safetensors else torch.load(location, "cpu", weights_only=True)
        sizes = {"min_size": SIDE, "max_size": SIDE, "rpn_post_nms_top_n_test": _PROPOSALS} if self.whole else {}
        backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None)
        model = FasterRCNN(backbone, len(state["roi_heads.box_predictor.cls_score.bias"]), **sizes)  # pyright: ignore[reportArgumentType]
        model.load_state_dict(state)
        for layer in model.modules():
            if isinstance(layer, FrozenBatchNorm2d):
                layer.eps = 0.0  # As torchvision sets it for these weights.
        self.model: Any = self.place(model)
        self.transform = Squash((SIDE, SIDE), "bilinear") if self.whole else _PUBLISHED.transforms()

    def detect(self, batch: torch.Tensor) -> list[Regions]:
        images, _ = self.model.transform(list(self.normalised(batch)))
        maps = self.model.backbone(images.tensors)
        height, width = images.image_sizes[0]
        frame = torch.tensor([[0.0, 0.0, width, height]], device=self.device)
        # The whole image is always a candidate, so there is a region even where nothing is proposed.
        proposals = [torch.cat([boxes.float(), frame]) for boxes in self.model.rpn(images, maps)[0]]
        heads = self.model.roi_heads
        features = heads.box_head(heads.box_roi_pool(maps, proposals, images.image_sizes))
        scores = heads.box_predictor(features)[0].float().softmax(1)[:, 1:].amax(1)
        counts = [len(boxes) for boxes in proposals]
        sides = torch.tensor([width, height, width, height], device=self.device)
        regions = []
        per_image = zip(proposals, features.split(counts), scores.split(counts), strict=True)
        for boxes, own_features, own_scores in per_image:
            kept = nms(boxes, own_scores, 0.5)
            regions.append((own_features[kept], boxes[kept] / sides, own_scores[kept]))
        return regions
