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
    # Where torch sees a GPU it has threads for it, and cannot train in a forked process.
    if count < 2 or not can_fork() or torch.cuda.device_count():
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


def _use_one_thread() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)
