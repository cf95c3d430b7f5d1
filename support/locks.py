"""Locks for where threads share a network or a device, as the page's searches do with its encoding."""

import threading


class FairLock:
    """A lock that passes to a thread that waits. A plain one could go back to the thread that let it go, for ever."""

    def __init__(self) -> None:
        self._next = threading.Lock()
        self._now = threading.Lock()

    def __enter__(self) -> None:
        with self._next:
            self._now.acquire()

    def __exit__(self, *_: object) -> None:
        self._now.release()


LOADING = FairLock()
"""transformers imports its parts late and patches torch while it builds a model, so two loads must not overlap."""
_ONE_THREAD_AT_A_TIME = "mps"
"""Two threads that compute on Apple's GPU at once abort the process (pytorch/pytorch#197805)."""
_WHOLE_DEVICE = FairLock()


def lock_for(device_type: str) -> FairLock:
    """For one network: its own, unless all networks on such a device must share theirs."""
    return _WHOLE_DEVICE if device_type == _ONE_THREAD_AT_A_TIME else FairLock()
