"""CUDA's rules without a card: tensors that report `cuda:0`, and keep their numbers on the CPU.

torch itself then applies CUDA's autocast, and libraries take their branches for CUDA. The arithmetic is the CPU's, so
this shows nothing of CUDA's kernels, memory, streams or speed. Backward passes run, but their devices are not checked.
"""

import gc
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing

aten = torch.ops.aten
CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
REAL_CARD = os.environ.get("MEME_TEST_CARD")
"""The number of a card to use in place of the simulation. CUDA_VISIBLE_DEVICES=-1 hides it from the tests."""

_COPIES = {aten.to, aten._to_copy, aten.copy_, aten.type_as}
_READS_ONLY_SHAPES = {aten.expand_as, aten.view_as, aten.is_same_size, aten._has_compatible_shallow_copy_type}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_LAYERS = {aten.linear, aten.addmm, aten.mm, aten.conv2d, aten.convolution}
_PRODUCTS = _LAYERS | {aten.matmul, aten.bmm, aten.convolution_backward}
_SOFTMAXES = {aten._softmax, aten._log_softmax}


class CudaTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_in_backward = False

    @staticmethod
    def __new__(cls, on_cpu):
        layout = {"strides": on_cpu.stride(), "storage_offset": on_cpu.storage_offset()}
        tensor = cls._make_wrapper_subclass(cls, on_cpu.shape, dtype=on_cpu.dtype, device=CUDA, **layout)
        tensor.on_cpu = on_cpu
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        """For threads other than the one that began the simulation, which torch's modes do not reach."""
        return _compute(operation, args, kwargs or {})

    @property
    def grad(self):
        """The backward pass leaves it on the CPU."""
        gradient = torch.Tensor.grad.__get__(self)
        if gradient is not None and not _is_cuda(gradient):
            self.grad = gradient = CudaTensor(gradient)
        return gradient

    @grad.setter
    def grad(self, gradient):
        torch.Tensor.grad.__set__(self, gradient)

    def backward(self):
        with mock.patch.object(CudaTensor, "is_in_backward", True), torch.no_grad():
            torch.autograd.backward(self)

    def __repr__(self):
        return f"CudaTensor({self.on_cpu})"

    def tolist(self):
        return self.on_cpu.tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("A tensor on cuda:0 cannot become a NumPy array. Copy it to the CPU first.")
        return self.on_cpu.numpy(force=True)


def _is_cuda(value):
    return isinstance(value, CudaTensor) or (isinstance(value, torch.device) and value.type == "cuda")


def _on_cpu(value):
    if isinstance(value, list | tuple):
        return [_on_cpu(each) for each in value]
    if not _is_cuda(value):
        return value
    return value.on_cpu if isinstance(value, CudaTensor) else CPU


def _each_tensor(change, result):
    if isinstance(result, list | tuple):
        return type(result)(_each_tensor(change, each) for each in result)
    return change(result) if isinstance(result, torch.Tensor) else result


def _is_finding_gradients():
    """Autograd would wait on a stream for a gradient that is on the card, so those stay on the CPU until it is done."""
    return CudaTensor.is_in_backward and not torch.is_grad_enabled()


def _check_one_device(operation, args, tensors):
    """As on a card, a single number may stay on the CPU, and so may the indices into a tensor that is on the card."""
    if operation.overloadpacket in _COPIES | _READS_ONLY_SHAPES or not any(map(_is_cuda, tensors)):
        return
    if operation.overloadpacket in _INDEXING and _is_cuda(args[0]):
        tensors = args[2:3]
    if any(tensor.dim() and not _is_cuda(tensor) for tensor in tensors):
        raise RuntimeError(f"{operation} was given tensors on two devices, cuda:0 and the CPU.")


def _calculate(operation, args, kwargs, tensors):
    """On the CPU, in the types of number that CUDA's kernel would use."""
    args, kwargs = _on_cpu(args), {name: _on_cpu(value) for name, value in kwargs.items()}
    dtypes = {tensor.dtype for tensor in tensors}
    if operation.overloadpacket in _PRODUCTS and dtypes in ({torch.float16}, {torch.bfloat16}):
        # A card sums products in float32, which is also many times quicker here.
        result = operation(*_each_tensor(torch.Tensor.float, args), **kwargs)
        return _each_tensor(lambda tensor: tensor.to(*dtypes), result)
    if operation.overloadpacket in _SOFTMAXES and args[2]:  # From half to float32, which only CUDA does in one step.
        return operation(args[0].float(), args[1], False)
    return operation(*args, **kwargs)


def _compute(operation, args, kwargs):
    given = [each for value in (*args, *kwargs.values()) for each in (value if isinstance(value, list) else [value])]
    if not any(map(_is_cuda, given)):
        return operation(*args, **kwargs)
    tensors = [value for value in given if isinstance(value, torch.Tensor)]
    if not _is_finding_gradients():
        _check_one_device(operation, args, tensors)
    with torch._C._DisableAutocast():
        result = _calculate(operation, args, kwargs, tensors)

    if operation._schema.is_mutable:
        return return_and_correct_aliasing(operation, args, kwargs, _each_tensor(CudaTensor, result))
    if _is_finding_gradients() and operation is not aten.detach.default:  # Checkpointing detaches what it recomputes.
        return result
    # torch requires that a view be an inference tensor only if its base is one.
    with torch.inference_mode(args[0].is_inference()) if operation.is_view else nullcontext():
        if operation.overloadpacket in _COPIES:
            return _copied(given, result)
        return _each_tensor(CudaTensor, result)


def _copied(given, result):
    """The result of a change of device or type. Two devices never share memory."""
    source, *others = given
    target = next((value for value in others if isinstance(value, torch.device | torch.Tensor)), source)
    if _is_cuda(source) != _is_cuda(target):
        result = result.clone()
    return CudaTensor(result) if _is_cuda(target) else result


class _Operations(TorchDispatchMode):
    """Notes the layers. In a simulation, it also catches the operations that make a tensor on the card out of none."""

    def __init__(self):
        super().__init__()
        self.layers = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {}) if REAL_CARD else _compute(operation, args, kwargs or {})
        if operation.overloadpacket in _LAYERS and not _is_finding_gradients():
            self.layers.add((result.device.type, result.dtype))
        return result


class _Functions(TorchFunctionMode):
    """Catches the calls that torch does not dispatch whole, as when it writes Python's numbers straight to the card."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.tensor and isinstance(args[0], list):  # A card lets it hold numbers that are on the card.
            args = ([each.item() if isinstance(each, CudaTensor) else each for each in args[0]], *args[1:])
        if function in (torch.tensor, torch.as_tensor) and torch.device(kwargs.get("device") or CPU).type == "cuda":
            return function(*args, **kwargs | {"device": None}).to(CUDA)
        if function is torch.Tensor.new_tensor and _is_cuda(args[0]):
            return args[0].on_cpu.new_tensor(*args[1:], **kwargs).to(CUDA)
        if function is torch.conv2d and any(isinstance(value, str) for value in args):
            # With a named padding, it is the convolution within that gets autocast, and no mode would see that one.
            return aten._convolution_mode.default.decompose(*args, **kwargs)
        if function is torch.Tensor.pin_memory:
            return args[0].clone()
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and _is_cuda(args[0]):
            tensor, index, *value = args
            index = tuple(map(_index_as_tensor, index)) if isinstance(index, tuple) else _index_as_tensor(index)
            value = [
                each if isinstance(each, torch.Tensor) else torch.tensor(each, dtype=tensor.dtype) for each in value
            ]
            return function(tensor, index, *value)
        return function(*args, **kwargs)


def _index_as_tensor(index):
    return torch.as_tensor(index) if isinstance(index, list | range | np.ndarray) else index


_CARD = {
    "_lazy_init": lambda: None,
    "is_available": lambda: True,
    "current_device": lambda: 0,
    "get_device_name": lambda device=None: "simulated",
    "get_device_capability": lambda device=None: (9, 0),
    "is_bf16_supported": lambda including_emulation=True: True,
    "is_current_stream_capturing": lambda: False,
    "manual_seed_all": lambda seed: None,
}


def _begin():
    """For good: torch has no way to take back a device guard or a backend."""
    torch._C._ensureCUDADeviceGuardSet()
    # Autograd asks the driver for the accelerator's streams, unless another backend has taken that title.
    torch.utils.backend_registration._setup_privateuseone_for_python_backend("idle")
    torch.autograd.set_multithreading_enabled(False)
    torch.backends.cudnn.enabled = False
    # A module's weights must change their class as they move, and stay tied.
    torch.__future__.set_swap_module_params_on_conversion(True)
    vars(torch.cuda).update(_CARD)


def _take_real_card():
    os.environ["CUDA_VISIBLE_DEVICES"] = REAL_CARD
    torch.cuda.init()


def _call(folder, environment, function, args, kwargs):
    environment.pop("CUDA_VISIBLE_DEVICES", None)
    gc.collect()
    gc.freeze()  # As conftest.py does before each test.
    functions = nullcontext() if REAL_CARD else _Functions()
    with chdir(folder), mock.patch.dict(os.environ, environment), _Operations() as operations, functions:
        return Called(function(*args, **kwargs), operations.layers)


class Called(NamedTuple):
    result: Any
    layers: set[tuple[str, torch.dtype]]
    """Where its linear and convolutional layers were computed, and in which type of number."""


@contextmanager
def simulated_cuda():
    """Gives `call(function, *args, **kwargs)`, which runs in another process, where there seems to be a card."""
    if not torch.backends.cuda.is_built():
        pytest.skip("The simulated CUDA needs a build of torch that has CUDA.")
    if torch.cuda.is_available():
        pytest.skip("The simulated CUDA cannot run beside a real card. Hide it with CUDA_VISIBLE_DEVICES=-1.")
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), _take_real_card if REAL_CARD else _begin
    ) as process:

        def call(function, /, *args, **kwargs):
            return process.submit(_call, Path.cwd(), dict(os.environ), function, args, kwargs).result()

        yield call
