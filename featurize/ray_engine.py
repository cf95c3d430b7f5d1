"""The same engine on Ray Data's workers, which write shards to a folder that all of them share."""

import logging
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..cache import Cache
from ..support.console import progress
from ..support.errors import MemeError, check_at_least, require_extra
from .jobs import Job, Outcome, passes

_INPUTS_PER_TASK = {"cpu": 256, "cuda": 32_768}
_LEAST_TASKS_PER_WORKER = 4


def _tasks(jobs: Sequence[Job], most: int, workers: int) -> Iterator[list[Job]]:
    """Slices of the work. An image's jobs stay together, so that it is still decoded once."""
    for together in passes(jobs):
        keys = list(dict.fromkeys(key for job in together for key in job.inputs))
        size = min(most, -(-len(keys) // (workers * _LEAST_TASKS_PER_WORKER)))
        for start in range(0, len(keys), size):
            chosen = keys[start : start + size]
            sliced = (
                replace(job, inputs={key: job.inputs[key] for key in chosen if key in job.inputs}) for job in together
            )
            yield [job for job in sliced if job.inputs]


class _Worker:
    def __init__(self, folder: Path, device: str, threads: int) -> None:
        import torch

        from .engine import Engine

        torch.set_num_threads(threads)
        self.engine = Engine(Cache(folder), device, keep_loaded=True, quiet=True)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        # Pickles pass only between this command and its own workers, as all of Ray's messages do.
        jobs: list[Job] = pickle.loads(row["jobs"])
        try:
            result = self.engine.run(jobs)
        except MemeError as error:
            result = error
        return {"result": pickle.dumps(result), "inputs": len({key for job in jobs for key in job.inputs})}


def run_on_ray(jobs: Sequence[Job], cache: Cache, device: str, address: str | None, workers: int | None) -> Outcome:
    """Ray restarts a worker that dies and hands its task out again; a repeated entry is harmless."""
    require_extra("ray", "--engine ray", "ray")
    check_at_least(1, workers=workers)
    import ray.data

    started_here = not ray.is_initialized()
    if started_here:
        try:
            ray.init(address or "local", include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
        except ConnectionError as error:
            raise MemeError(f"Cannot reach Ray at {address}: {error}") from error
    try:
        return _spread(jobs, cache, device, workers)
    finally:
        if started_here:
            ray.shutdown()


def _spread(jobs: Sequence[Job], cache: Cache, device: str, workers: int | None) -> Outcome:
    import ray.data

    resources = ray.cluster_resources()
    cores, gpus = int(resources.get("CPU", 1)), int(resources.get("GPU", 0)) * (device != "cpu")
    workers = workers or gpus or max(cores // 4, min(cores, 2))
    device = "cuda" if gpus else "cpu" if device == "auto" else device
    threads = max(1, cores // workers)
    ray.data.DataContext.get_current().enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    tasks = [
        {"jobs": pickle.dumps(task)} for task in _tasks(jobs, _INPUTS_PER_TASK["cuda" if gpus else "cpu"], workers)
    ]
    results = ray.data.from_items(tasks, override_num_blocks=len(tasks)).map(
        _Worker,  # pyright: ignore[reportArgumentType]
        fn_constructor_args=(cache.folder.absolute(), device, threads),
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=min(threads, cores / workers),
        num_gpus=min(1, gpus / workers),
    )
    outcome, total = Outcome(), sum(len({key for job in together for key in job.inputs}) for together in passes(jobs))
    with progress(f"{workers} Ray workers", total, "input") as bar:
        for row in results.iter_rows():
            if isinstance(result := pickle.loads(row["result"]), MemeError):
                raise result
            outcome.add(result)
            bar.update(int(row["inputs"]))
    return outcome
