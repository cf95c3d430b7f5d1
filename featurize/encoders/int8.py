"""Running a tower with 8-bit matrix products through ONNX Runtime."""

from typing import Any

import torch
from torch import nn

from ...cache.cache import default_folder
from ...support.errors import require_extra


class Int8Tower:
    """Converts on first use, and keeps the result in the user's own folder: a shared cache holds no graphs."""

    def __init__(self, tower: nn.Module, name: str) -> None:
        require_extra("onnx", "--precision int8", "onnx", "onnxruntime", "onnxscript")
        self.tower, self.path = tower, default_folder() / "int8" / f"{name}.onnx"
        self.session: Any = None

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        import onnxruntime

        if self.session is None:
            if not self.path.is_file():
                self._convert(inputs)
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = torch.get_num_threads()
            self.session = onnxruntime.InferenceSession(self.path, options, providers=["CPUExecutionProvider"])
        names = [given.name for given in self.session.get_inputs()]
        # Scales are chosen from each call's values, so one input a call keeps a vector independent of its batch.
        rows = [
            self.session.run(
                None,
                {name: values[row : row + 1].contiguous().numpy() for name, values in zip(names, inputs, strict=True)},
            )
            for row in range(len(inputs[0]))
        ]
        return [torch.cat([torch.from_numpy(array) for array in arrays]) for arrays in zip(*rows, strict=True)]

    def _convert(self, inputs: tuple[torch.Tensor, ...]) -> None:
        raise NotImplementedError
