"""The same engine on Ray's workers, which write shards to a folder that all of them share."""

import logging
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...cache import Cache
from ...support.console import progress, say
from ...support.errors import MemeError, check_at_least, require_extra
from .jobs import Job, JobResult, describe_work, input_count, passes
from .ray_privacy import kept_to_this_machine
from .ray_resources import Node, WorkerPlan, plan_workers

_INPUTS_PER_CPU_TASK = 256
_INPUTS_PER_GPU_TASK = 32_768
_LEAST_TASKS_PER_WORKER = 4
_MOST_LOSSES = 4
_PATIENCE_SECONDS = 120

Task = list[Job]


def run_on_ray(jobs: Sequence[Job], cache: Cache, device: str, address: str | None, workers: int | None) -> JobResult:
    """The task of a worker that dies, or whose node is lost, goes to another. A repeated entry is harmless."""
    require_extra("ray", "--engine ray", "ray")
    check_at_least(1, workers=workers)
    import ray

    started_here = not ray.is_initialized()
    if started_here:
        _start_ray(address)
    try:
        nodes = [Node.from_resources(node["Resources"]) for node in ray.nodes() if node["Alive"]]
        worker_plan = plan_workers(nodes, device, workers)
        say(f"Encoding on {worker_plan}: {describe_work(jobs)}.")
        return _Dispatcher(cache, worker_plan).run(list(_tasks(jobs, worker_plan)))
    finally:
        if started_here:
            ray.shutdown()


def _start_ray(address: str | None) -> None:
    """Joins the cluster at `address`, or starts one on this machine."""
    import ray

    quiet: dict[str, Any] = {"include_dashboard": False, "logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address and address != "local":
            ray.init(address, **quiet)
        else:
            with kept_to_this_machine() as settings:
                ray.init("local", **quiet, **settings)
    except ConnectionError as error:
        raise MemeError(f"Cannot reach Ray at {address or 'this machine'}: {error}") from error


def _tasks(jobs: Sequence[Job], worker_plan: WorkerPlan) -> Iterator[Task]:
    """Slices of the work. An image's jobs stay together, so that it is still decoded once."""
    most = _INPUTS_PER_GPU_TASK if worker_plan.gpus_each else _INPUTS_PER_CPU_TASK
    for together in passes(jobs):
        keys = list(dict.fromkeys(key for job in together for key in job.inputs))
        size = min(most, max(1, len(keys) // (worker_plan.workers * _LEAST_TASKS_PER_WORKER)))
        for start in range(0, len(keys), size):
            sliced = [_only(job, keys[start : start + size]) for job in together]
            yield [job for job in sliced if job.inputs]


def _only(job: Job, keys: Sequence[bytes]) -> Job:
    return replace(job, inputs={key: job.inputs[key] for key in keys if key in job.inputs})


class _Worker:
    def __init__(self, folder: Path, device: str, cores: int) -> None:
        self.folder, self.device, self.cores = folder, device, cores
        self.engine = None

    def started(self) -> None:
        """Returns once Ray has found room for this worker."""

    def encode(self, task: Task) -> JobResult | MemeError:
        """An error is returned, since Ray would wrap one that is raised in its own traceback."""
        import torch

        from .local import Engine

        try:
            if not self.folder.is_dir():
                raise MemeError(f"A Ray node cannot see the cache {self.folder}. Choose a --cache that all share.")
            if self.engine is None:
                torch.set_num_threads(self.cores)
                # The user named these checkpoints in this very command, so there is nobody left to ask.
                self.engine = Engine(Cache(self.folder), self.device, keep_loaded=True, quiet=True, yes=True)
                self.engine.cores = self.cores
            return self.engine.run(task)
        except MemeError as error:
            return error


class _Dispatcher:
    """Gives a task only to a worker that has started, so none waits on a worker that will never find room."""

    def __init__(self, cache: Cache, worker_plan: WorkerPlan) -> None:
        self.cache, self.worker_plan = cache, worker_plan
        self.calls: dict[Any, tuple[Any, int | None]] = {}
        """Each call under way, with its worker and its task's index. A call to `started` has no task."""

    def run(self, tasks: list[Task]) -> JobResult:
        import ray
        from ray.exceptions import RayActorError

        outcome = JobResult()
        waiting = deque(range(len(tasks)))
        losses: Counter[int | None] = Counter()
        idle = []
        for _ in range(self.worker_plan.workers):
            self._hire()
        with progress("Ray", sum(map(input_count, tasks)), "input") as bar:
            while waiting or self._is_encoding():
                call = self._next_finished()
                worker, index = self.calls.pop(call)
                try:
                    result: Any = ray.get(call)
                except RayActorError as error:
                    losses[index] += 1
                    self._replace_worker(error, losses[index], had_task=index is not None)
                    if index is not None:
                        waiting.appendleft(index)
                    while idle:  # They may have been on the same node.
                        self._await(idle.pop())
                else:
                    if isinstance(result, MemeError):
                        raise result
                    if index is not None:
                        outcome.add(result)
                        bar.update(input_count(tasks[index]))
                    idle.append(worker)
                while waiting and idle:
                    worker, index = idle.pop(), waiting.popleft()
                    self.calls[worker.encode.remote(tasks[index])] = worker, index
        return outcome

    def _hire(self) -> None:
        import ray

        worker_plan = self.worker_plan
        worker_class: Any = ray.remote(num_cpus=worker_plan.cpus_each, num_gpus=worker_plan.gpus_each)(_Worker)
        self._await(
            worker_class.remote(self.cache.folder.absolute(), worker_plan.device, max(1, int(worker_plan.cpus_each)))
        )

    def _await(self, worker: Any) -> None:
        self.calls[worker.started.remote()] = worker, None

    def _replace_worker(self, error: Exception, losses: int, had_task: bool) -> None:
        """`losses` counts the workers that died on the same task, or without one."""
        if losses >= _MOST_LOSSES * (1 if had_task else self.worker_plan.workers):
            cause = str(error).strip().splitlines()[-1]
            raise MemeError(f"Ray's workers keep dying ({cause}). Each node needs meme, and enough memory.") from error
        say("A Ray worker was lost. Its work goes to the others.")
        self._hire()

    def _is_encoding(self) -> bool:
        return any(index is not None for _, index in self.calls.values())

    def _next_finished(self) -> Any:
        import ray

        finished, _ = ray.wait(list(self.calls), timeout=None if self._is_encoding() else _PATIENCE_SECONDS)
        if not finished:
            raise MemeError(
                f"For {_PATIENCE_SECONDS} s, Ray has had no room for any of {self.worker_plan}. See `ray status`, "
                "then run the command again: what was encoded is kept."
            )
        return finished[0]
