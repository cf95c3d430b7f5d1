"""Running a tower with 8-bit matrix products through ONNX Runtime."""

import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ...cache.cache import default_folder
from ...support.console import say
from ...support.errors import require_extra
from ...support.files import write_atomically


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
        say("Converting to int8. This happens once for a model.")
        logging.disable(logging.WARNING)
        try:
            with (
                tempfile.TemporaryDirectory() as folder,
                warnings.catch_warnings(action="ignore"),
                torch.inference_mode(False),
            ):
                sample, path = tuple(values[:1].clone() for values in inputs), Path(folder, "tower.onnx")
                # Only a tower that is given a mask takes texts of any length.
                shapes = tuple({1: torch.export.Dim.AUTO} for _ in sample) if len(sample) > 1 else None
                torch.onnx.export(
                    self.tower.eval(), sample, path, dynamic_shapes=shapes, opset_version=23, verbose=False
                )
                write_atomically(self.path, _quantised(path))
        finally:
            logging.disable(logging.NOTSET)


def _quantised(path: Path) -> bytes:
    """A feed-forward block's inner values have outliers, so its second layer gets a scale for every 128 of them."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.quantization.matmul_nbits_quantizer import DefaultWeightOnlyQuantConfig, MatMulNBitsQuantizer

    model = onnx.load(path)
    del model.graph.value_info[:]
    narrowing = {
        weight.name for weight in model.graph.initializer if len(weight.dims) == 2 and weight.dims[0] > weight.dims[1]
    }
    delicate = [node.name for node in model.graph.node if node.op_type == "MatMul" and node.input[1] in narrowing]
    # Without VNNI, x86 adds pairs of products in 16 bits, which full 8-bit weights overflow.
    quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_exclude=delicate)
    blockwise = DefaultWeightOnlyQuantConfig(block_size=128, is_symmetric=True, accuracy_level=4, bits=8)
    quantiser: Any = MatMulNBitsQuantizer(onnx.load(path), algo_config=blockwise)
    quantiser.process()
    return quantiser.model.model.SerializeToString()
