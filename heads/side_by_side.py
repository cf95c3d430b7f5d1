"""Training a grid's small networks in a process for each core. Their steps are too small to share among threads."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import torch
from threadpoolctl import threadpool_limits

from ..support.device import usable_cores
from ..support.workers import Processes, can_fork

_MOST_PROCESSES = 8


def side_by_side(jobs: Sequence[Callable[[], object]]) -> Iterator[None]:
    """Does each job, and yields as each is done. What a job makes it must write to the disk."""
    count = min(torch.get_num_threads(), usable_cores(), len(jobs), _MOST_PROCESSES)
    if count < 2 or not can_fork() or not _trains_when_forked():
        for job in jobs:
            job()
            yield
        return

    def work(place: int) -> None:
        jobs[place]()

    with closing(Processes(work, count, slots=len(jobs), slot_bytes=1, prepare=_use_one_thread)) as workers:
        for place in range(len(jobs)):
            workers.submit(place)
        for _ in jobs:
            yield workers.next_result()


def _trains_when_forked() -> bool:
    """torch refuses once it has trained with a thread for a GPU or another device, and only trying tells."""

    def one_step(_: None) -> None:
        torch.ones(1, requires_grad=True).sum().backward()

    with closing(Processes(one_step, 1, slots=1, slot_bytes=1, prepare=_use_one_thread)) as worker:
        worker.submit(None)
        try:
            worker.next_result()
        except RuntimeError:
            return False
    return True


def _use_one_thread() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)
