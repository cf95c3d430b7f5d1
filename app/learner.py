"""Refitting the model behind the labelling, on a thread of its own."""

import threading
import time
from typing import Any

from ..study.labels.labelling import Labelling
from ..support.errors import MemeError
from .background import BackgroundWork

_HEAD_START = 0.2
"""Seconds after a label in which the next meme has the processor to itself."""


class Learner:
    def __init__(self, background: BackgroundWork) -> None:
        self.scores: list[dict[str, Any]] = []
        """The held-out score after each refit since the page was started, by the number of labels."""
        self._background = background
        self._is_stale = threading.Event()
        self._is_stopping = False
        self._thread: threading.Thread | None = None

    def start(self, labelling: Labelling) -> None:
        """The first fit reads the cache, so it is done here, by the thread that does the background work."""
        with self._background.stage("Preparing to suggest memes to label"):
            self._refit(labelling)
            self._thread = threading.Thread(target=self._keep_refitting, args=(labelling,), daemon=True)
            self._thread.start()

    def refit_soon(self) -> None:
        self._is_stale.set()

    def stop(self) -> None:
        self._is_stopping = True
        self._is_stale.set()
        if self._thread:
            self._thread.join()

    def _keep_refitting(self, labelling: Labelling) -> None:
        while self._is_stale.wait() and not self._is_stopping:
            time.sleep(_HEAD_START)
            self._is_stale.clear()
            if self._is_stopping:
                return
            try:
                self._refit(labelling)
            except (MemeError, OSError) as error:
                self._background.report(f"The model could not be refitted. {error}")

    def _refit(self, labelling: Labelling) -> None:
        labelled = sum(labelling.counts().values())
        labelling.refit()
        earlier = [score for score in self.scores if score["labelled"] < labelled]
        score = labelling.score()
        self.scores = [*earlier, score._asdict() | {"labelled": labelled}] if score else []
