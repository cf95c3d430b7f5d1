"""How many Ray workers to start, and what each asks for, so that all of them fit on the cluster's nodes."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...support.errors import MemeError, check_choice

_CORES_PER_CPU_WORKER = 4
_APPLE_CHIP = re.compile(r"accelerator_type:(M\d+(-\w+)?|Apple.*)")


@dataclass(frozen=True)
class Node:
    cpus: float
    cuda_gpus: float = 0
    apple_gpus: float = 0

    @classmethod
    def from_resources(cls, resources: Mapping[str, float]) -> Node:
        """Ray counts Apple's GPU under the same name as NVIDIA's, and tells them apart by the type's name alone."""
        cpus, gpus = resources.get("CPU", 0), resources.get("GPU", 0)
        if any(map(_APPLE_CHIP.fullmatch, resources)):
            return cls(cpus, apple_gpus=gpus)
        return cls(cpus, cuda_gpus=gpus)


@dataclass(frozen=True)
class WorkerPlan:
    """Equal workers."""

    workers: int
    device: str
    cpus_each: float
    gpus_each: float = 0

    def __str__(self) -> str:
        gpus = f" and {self.gpus_each:.2g} GPU" if self.gpus_each else ""
        return f"{self.workers} Ray workers ({self.device}; {self.cpus_each:.3g} CPU{gpus} each)"


def plan_workers(nodes: Sequence[Node], device: str, workers: int | None) -> WorkerPlan:
    """By default, one worker for each GPU, or for every four cores."""
    check_choice("device for Ray", device, ("auto", "cpu", "cuda", "mps"))
    nodes = [node for node in nodes if node.cpus]
    if not nodes:
        raise MemeError("No node of this Ray cluster offers a CPU. Start one with `ray start --address ...`.")
    if device == "auto":
        device = "cuda" if any(node.cuda_gpus for node in nodes) else "cpu"
    if device == "cpu":
        cpus = [node.cpus for node in nodes]
        workers = workers or max(1, int(sum(cpus) // _CORES_PER_CPU_WORKER), min(int(sum(cpus)), 2), len(nodes))
        return WorkerPlan(workers, device, _largest_equal_share(cpus, workers))

    gpus = [node.cuda_gpus if device == "cuda" else node.apple_gpus for node in nodes]
    if not any(gpus):
        raise MemeError(f"No node of this Ray cluster has a GPU for --device {device}. See `ray status`.")
    workers = workers or max(1, int(sum(gpus)))
    # A worker's part of a GPU lies on one card, so each card is shared out by itself.
    gpus_each = _largest_equal_share([1.0] * math.ceil(sum(gpus)), workers)
    cpus_per_gpu = min(node.cpus / count for node, count in zip(nodes, gpus, strict=True) if count)
    return WorkerPlan(workers, device, _rounded_down(cpus_per_gpu * gpus_each), gpus_each)


def _largest_equal_share(amounts: Sequence[float], takers: int) -> float:
    """The most that each of `takers` can have, when none can draw on two amounts."""
    shares = sorted((amount / parts for amount in amounts for parts in range(1, takers + 1)), reverse=True)
    return _rounded_down(shares[takers - 1])


def _rounded_down(amount: float) -> float:
    """Ray takes a fraction only of a single unit."""
    return math.floor(amount) if amount >= 1 else math.floor(amount * 1000) / 1000
