"""Workers in threads or processes, which may return large arrays, with a bound on the memory in flight."""

import mmap
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from .errors import MemeError


class Threads[Task, Result]:
    """Runs `work` on each task that is submitted, and gives the results in the same order."""

    def __init__(self, work: Callable[[Task], Result], count: int) -> None:
        self._work = work
        self._pool = ThreadPoolExecutor(count)
        self._running: deque[Future[Result]] = deque()

    def submit(self, task: Task) -> None:
        self._running.append(self._pool.submit(self._work, task))

    def next_result(self) -> Result:
        return self._running.popleft().result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def can_fork() -> bool:
    """Forking is unsafe on macOS and absent on Windows, and a daemon may have no children."""
    return sys.platform == "linux" and not multiprocessing.current_process().daemon


class Processes[Task, Result]:
    """As `Threads`, in forked processes, so a script needs no `__main__` guard and nothing is imported again.

    A result's NumPy arrays come back through one of `slots` anonymous mappings, which unlike /dev/shm have no limit of
    their own in a container. At most `slots` tasks may be outstanding, and the arrays last until the next `submit`.
    """

    def __init__(
        self, work: Callable[[Task], Result], count: int, slots: int, slot_bytes: int, prepare: Callable[[], None]
    ) -> None:
        self._slots = [mmap.mmap(-1, slot_bytes) for _ in range(slots)]
        self._free = deque(range(slots))
        self._running: deque[tuple[int, Future[tuple[bytes, list[slice]]]]] = deque()
        context = multiprocessing.get_context("fork")
        self._pool = ProcessPoolExecutor(count, context, _start_worker, (work, self._slots, prepare))

    def submit(self, task: Task) -> None:
        slot = self._free.popleft()
        try:
            self._running.append((slot, self._pool.submit(_run_in_worker, task, slot)))
        except BrokenProcessPool as error:
            raise MemeError(_KILLED) from error

    def next_result(self) -> Result:
        slot, future = self._running.popleft()
        try:
            message, spans = future.result()
        except BrokenProcessPool as error:
            raise MemeError(_KILLED) from error
        self._free.append(slot)
        memory = memoryview(self._slots[slot])
        return pickle.loads(message, buffers=[memory[span] for span in spans])

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


_KILLED = "A worker process was killed, perhaps for want of memory. Run the command again: it goes on from here."
_ALIGNMENT = 64
_inherited: dict[str, Any] = {}


def _start_worker(work: Callable[[Any], Any], slots: list[mmap.mmap], prepare: Callable[[], None]) -> None:
    _inherited.update(work=work, slots=slots)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    prepare()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_in_worker(task: object, slot: int) -> tuple[bytes, list[slice]]:
    """The pickled result, and where in the slot each of its arrays lies."""
    memory: mmap.mmap = _inherited["slots"][slot]
    spans: list[slice] = []

    def stays_in_message(buffer: pickle.PickleBuffer) -> bool:
        content = buffer.raw()
        used = spans[-1].stop if spans else 0
        start = used + -used % _ALIGNMENT
        span = slice(start, start + content.nbytes)
        if span.stop > len(memory):
            return True
        memory[span] = content
        spans.append(span)
        return False

    return pickle.dumps(_inherited["work"](task), protocol=5, buffer_callback=stays_in_message), spans
