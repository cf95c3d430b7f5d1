"""What changes the last digits of a fit. Training can grow those into another epoch or answer."""

import platform
import sys

import numpy as np
from threadpoolctl import threadpool_info


def blas_threads() -> list[int]:
    """For each BLAS library that is loaded."""
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def describe_machine() -> dict[str, str]:
    """For a manifest, by the process that has just trained."""
    threads = blas_threads()
    if torch := sys.modules.get("torch"):
        threads.append(torch.get_num_threads())
    extensions = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    return {"threads": str(min(threads, default=1)), "processor": " ".join([platform.machine(), *extensions[-1:]])}
