"""Running a tower with 8-bit matrix products through ONNX Runtime."""

import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ...cache.cache import GRAPHS, default_folder
from ...support.console import say
from ...support.errors import require_extra
from ...support.files import write_atomically


class Int8Tower:
    """Converts on first use, and keeps the result in the user's own folder: a shared cache holds no graphs."""

    def __init__(self, tower: nn.Module, name: str) -> None:
        require_extra("onnx", "--precision int8", "onnx", "onnxruntime", "onnxscript")
        self.tower = tower
        self.path = default_folder() / GRAPHS / f"{name}.onnx"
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
        rows = []
        for row in range(len(inputs[0])):
            one_input = [values[row : row + 1].contiguous().numpy() for values in inputs]
            rows.append(self.session.run(None, dict(zip(names, one_input, strict=True))))
        return [torch.from_numpy(np.concatenate(output)) for output in zip(*rows, strict=True)]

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
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load(_folded(path))
    del model.graph.value_info[:]
    _scale_each_token(model.graph)
    # Without VNNI, x86 adds pairs of products in 16 bits, which full 8-bit weights overflow.
    quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True)
    return path.read_bytes()


def _folded(path: Path) -> Path:
    """Only constant weights are quantised, and the exporter leaves attention's to be split at run time."""
    import onnxruntime

    options, folded = onnxruntime.SessionOptions(), path.with_name("folded.onnx")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folded)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "folded.data")
    onnxruntime.InferenceSession(
        path, options, providers=["CPUExecutionProvider"], disabled_optimizers=["MatMulAddFusion"]
    )
    return folded


def _scale_each_token(graph: Any) -> None:
    """A layer's input gets one 8-bit scale, which a few huge tokens would set. So each is brought within ±1 first."""
    from onnx import TensorProto
    from onnx.helper import make_node, make_tensor

    weights, nodes = {weight.name for weight in graph.initializer}, []
    graph.initializer.append(make_tensor("last_axis", TensorProto.INT64, [1], [-1]))
    graph.initializer.append(make_tensor("least_scale", TensorProto.FLOAT, [], [1e-6]))
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in weights:
            nodes.append(node)
            continue
        (tokens, weight), (result,) = node.input, node.output
        size, peak, scale, unit, product = (f"{result}_{part}" for part in ("size", "peak", "scale", "unit", "product"))
        nodes += [
            make_node("Abs", [tokens], [size]),
            make_node("ReduceMax", [size, "last_axis"], [peak]),
            make_node("Max", [peak, "least_scale"], [scale]),
            make_node("Div", [tokens, scale], [unit]),
            make_node("MatMul", [unit, weight], [product], name=node.name),
            make_node("Mul", [product, scale], [result]),
        ]
    graph.ClearField("node")
    graph.node.extend(nodes)
