"""Keeping the labels table in step with its history, on a thread of its own."""

import threading
from collections.abc import Callable

_PAUSE_SECONDS = 1.0


class TableWriter:
    def __init__(self, keep_in_step: Callable[[bool], None]) -> None:
        """`keep_in_step` is told whether this is its last chance."""
        self._keep_in_step = keep_in_step
        self._is_stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """The table is up to date when this returns, if it can be written."""
        self._is_stopping.set()
        self._thread.join()
        self._keep_in_step(True)

    def _run(self) -> None:
        while not self._is_stopping.wait(_PAUSE_SECONDS):
            self._keep_in_step(False)
