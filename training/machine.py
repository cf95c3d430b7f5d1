"""What changes the last digits of a fit. Training can grow those into another epoch or answer."""

import platform
import sys

from threadpoolctl import threadpool_info


def describe_machine() -> dict[str, str]:
    """For a manifest, by the process that has just trained."""
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    threads = [pool["num_threads"] for pool in pools]
    if torch := sys.modules.get("torch"):
        threads.append(torch.get_num_threads())
    kernels = next((pool["architecture"] for pool in pools if pool.get("architecture")), "")
    return {"threads": str(min(threads, default=1)), "processor": f"{platform.machine()} {kernels}".strip()}
