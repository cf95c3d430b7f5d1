"""Choosing a device, and computing on it at a given precision."""

import ctypes
import os
import platform
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from .console import say_once
from .errors import MemeError
from .locks import lock_for

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_INSTALL = "uninstall torch and torchvision, then follow https://pytorch.org/get-started/locally"


def choose_device(name: str = "auto") -> torch.device:
    device = _best_device() if name == "auto" else _named_device(name)
    if device.type == "cpu":
        _keep_freed_memory()
        # torch counts the host's cores, even in a container that may use few of them.
        torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    return device


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    if device.type == "cpu":
        threads = torch.get_num_threads()
        return f"the CPU ({threads} {'thread' if threads == 1 else 'threads'})"
    return str(device)


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's allocator has an error type of its own."""
    signs = ("out of memory", "can't allocate memory", "not enough memory", "_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(sign in str(error) for sign in signs)


def usable_cores() -> int:
    """The cores that this process may use, under its affinity and any container's quota."""
    from joblib import cpu_count

    return cpu_count()


def _best_device() -> torch.device:
    if torch.backends.mps.is_available():
        return torch.device("mps")
    if torch.cuda.is_available() and _computes("cuda"):
        return torch.device("cuda")
    if trouble := _nvidia_trouble():
        say_once(f"Using the CPU. {trouble}")
    return torch.device("cpu")


def _named_device(name: str) -> torch.device:
    if _computes(name):
        return torch.device(name)
    trouble = _nvidia_trouble() if name == "cuda" else None
    raise MemeError(f"The device {name!r} is not available here. {trouble or 'Use auto, cpu, cuda or mps.'}")


def _computes(name: str) -> bool:
    """Runs a kernel: a card that is too old or too new for this build of torch still hands out memory."""
    try:
        with lock_for(torch.device(name).type):
            return torch.ones(1, device=name).add(1).item() == 2
    except RuntimeError, AssertionError, ImportError:
        return False


def _nvidia_trouble() -> str | None:
    """Why torch cannot use the NVIDIA card, and the fix. None if there is no card, or it was hidden on purpose."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, errors="replace", timeout=10)
    except OSError, subprocess.TimeoutExpired:
        return None
    first_line = (answer.stdout or answer.stderr).strip().partition("\n")[0]
    if answer.returncode != 0:
        return f"NVIDIA's driver does not answer ({first_line}). Reinstall it, or restart the machine."
    card, _, driver = first_line.rpartition(", ")
    if torch.version.cuda is None:
        return f"This build of torch has no CUDA, so it cannot use the {card}. Get one that has: {_INSTALL}."
    if torch.cuda.is_available():
        return f"torch cannot compute on the {card}. If the card is not full, get a build that supports it: {_INSTALL}."
    return (
        f"This build of torch needs CUDA {torch.version.cuda}, and cannot start it on the {card} with driver {driver}. "
        f"Update the driver, or get a build for an older CUDA: {_INSTALL}."
    )


def _keep_freed_memory() -> None:
    """glibc returns large blocks to the kernel at once; faulting them back in costs a network a quarter of its time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for setting, limit in ((trim_threshold, 512 * 2**20), (mmap_threshold, 128 * 2**20)):
            ctypes.CDLL(None).mallopt(setting, limit)


def has_bf16() -> bool:
    """Whether this CPU has bfloat16 instructions. Without them, bfloat16 is far slower than float32."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def has_int8_layers() -> bool:
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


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
