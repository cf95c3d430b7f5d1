"""What a vision-language model makes of an image, as one matrix that the cache can hold, and back."""

from collections.abc import Sequence
from typing import Any

import torch


class ImageTokens:
    """Most models hand their decoder one set of tokens. Some add a set for each of its first layers.

    The sets lie side by side in the matrix, so that it has a row for each token.
    """

    def __init__(self, sample: Any) -> None:
        """`sample` is what the model's `get_image_features` gave for an image."""
        self.output_class = type(sample)
        self.is_stacked = isinstance(sample.pooler_output, torch.Tensor)
        self.layer_counts = {name: len(value) for name, value in sample.items() if _is_by_layer(value)}
        self.widths = [each[0].shape[-1] for each in self._sets(sample)]

    def matrices(self, features: Any, image_count: int) -> list[torch.Tensor]:
        """(tokens, all widths) for each of several images with as many tokens."""
        sets = [torch.cat([part.flatten(0, -2) for part in parts]) for parts in self._sets(features)]
        return list(torch.cat(sets, 1).unflatten(0, (image_count, -1)))

    def features(self, matrices: Sequence[torch.Tensor]) -> Any:
        """As `get_image_features` gave them, but for what the decoder does not read."""
        main, *others = map(list, zip(*(matrix.split(self.widths, 1) for matrix in matrices), strict=True))
        features = self.output_class(pooler_output=torch.stack(main) if self.is_stacked else main)
        for name, count in self.layer_counts.items():
            features[name], others = others[:count], others[count:]
        return features

    def _sets(self, features: Any) -> list[Sequence[torch.Tensor]]:
        """Each has one (tokens, width) tensor for each image, or for each tile of one."""
        return [features.pooler_output, *(layer for name in self.layer_counts for layer in features[name])]


def _is_by_layer(value: Any) -> bool:
    """Whether it is a list by layer of lists by image."""
    return isinstance(value, list | tuple) and all(isinstance(layer, list | tuple) for layer in value)
