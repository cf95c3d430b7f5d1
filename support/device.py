"""Choosing a device, and computing on it at a given precision."""

import ctypes
import platform
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from .errors import MemeError

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise MemeError(f"The device {name!r} is not available here. Use auto, cpu, cuda or mps.") from error
    if device.type == "cpu":
        _keep_freed_memory()
    return device


def _keep_freed_memory() -> None:
    """glibc returns large blocks to the kernel at once; faulting them back in costs a network a quarter of its time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for setting, limit in ((trim_threshold, 512 * 2**20), (mmap_threshold, 128 * 2**20)):
            ctypes.CDLL(None).mallopt(setting, limit)


def has_bf16() -> bool:
    """Whether this CPU has bfloat16 instructions. Without them, bfloat16 is far slower than float32."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


class _OneDnnLinear(TorchFunctionMode):
    """Sends large float32 layers to oneDNN, which uses AVX-512 on AMD processors where the default BLAS does not."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is functional.linear and not kwargs:
            inputs, weight, *bias = args
            if inputs.dtype == torch.float32 and inputs.numel() * len(weight) > 2**24:
                rows = inputs.reshape(-1, inputs.shape[-1]).to_mkldnn()
                return func(rows, weight, *bias).to_dense().reshape(*inputs.shape[:-1], -1)
        return func(*args, **(kwargs or {}))


def computing(device: torch.device, precision: str, recomputed: bool = False) -> AbstractContextManager[Any]:
    """`recomputed` says that the backward pass will run the layers again, where no rerouting would reach them."""
    if precision in ("fp16", "bf16"):
        return torch.autocast(device.type, DTYPES[precision])
    wide_cpu = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    if precision == "fp32" and wide_cpu and not recomputed:
        return _OneDnnLinear()
    return torch.autocast(device.type, enabled=False)
