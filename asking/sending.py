"""Asking about many memes side by side, and saving each reply before another request takes its place."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from itertools import islice
from queue import SimpleQueue

from ..featurize.images.files import ImageFiles
from ..featurize.replies import ShownMeme
from ..support.console import progress, say
from ..support.errors import MemeError
from ..support.images import UnreadableImageError, decode_image, image_key, read_image_bytes
from .checks import ServerTrial, try_text
from .probabilities import choice_probabilities
from .prompt import ChatRequest, CodebookPrompt
from .saved_replies import Reply, SavedReplies, Sent
from .server import FailedRequestError, ServedModel

_FAILURES_BEFORE_A_CHECK = 8

_Job = tuple[ShownMeme, ChatRequest | UnreadableImageError]


@dataclass(frozen=True)
class Sender:
    server: ServedModel
    prompt: CodebookPrompt
    files: ImageFiles
    saved: SavedReplies
    trial: ServerTrial

    def send(self, contents: Sequence[ShownMeme], workers: int) -> Sent:
        sent = Sent(trial_tokens=self.trial.tokens)
        kept = "The replies so far ({:,}) are kept for the same command."
        try:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                requests = pool.map(self._request, contents, buffersize=workers)
                self._send(zip(contents, requests, strict=True), workers, len(contents), sent)
        except MemeError as error:
            raise MemeError(f"{error} {kept.format(len(sent.replies))}") from None
        except KeyboardInterrupt:
            say(kept.format(len(sent.replies)))
            raise
        return sent

    def _send(self, waiting: Iterator[_Job], workers: int, total: int, sent: Sent) -> None:
        """If no request can succeed any more, those in flight are saved, and then the cause is raised."""
        finished = SimpleQueue[tuple[bytes, Reply | Exception]]()
        in_flight, failures_in_a_row, stop = 0, 0, None
        with progress("asking", total, "meme") as bar:
            while True:
                for job in islice(waiting, 0 if stop else workers - in_flight):
                    # A pool's threads would hold up Ctrl-C until every request in flight had ended.
                    threading.Thread(target=self._ask_into, args=(job, finished), daemon=True).start()
                    in_flight += 1
                if not in_flight:
                    break
                outcomes = dict(finished.get() for _ in range(max(1, finished.qsize())))
                in_flight -= len(outcomes)
                bar.update(len(outcomes))
                if replies := {key: each for key, each in outcomes.items() if isinstance(each, Reply)}:
                    self.saved.add(replies)
                    sent.replies |= replies
                    failures_in_a_row = 0
                errors = {key: each for key, each in outcomes.items() if isinstance(each, Exception)}
                sent.failures |= errors
                failures_in_a_row += sum(isinstance(error, FailedRequestError) for error in errors.values())
                stop = stop or next(filter(_stops_all, errors.values()), None)
                if failures_in_a_row >= _FAILURES_BEFORE_A_CHECK and not stop:
                    failures_in_a_row, stop = 0, self._outage()
        if stop:
            raise stop

    def _outage(self) -> MemeError | None:
        """Many failures in a row may also be those memes' own."""
        try:
            try_text(self.server, self.prompt)
        except FailedRequestError as error:
            return MemeError(f"{self.server.address.url} has stopped answering: {error}.")
        except MemeError as error:
            return error
        return None

    def _request(self, content: ShownMeme) -> ChatRequest | UnreadableImageError:
        """Made ahead of its turn, so that the server never waits for a picture to be encoded."""
        pictures = {}
        try:
            for name, ref in content.images.items():
                image = read_image_bytes(ref.source)
                if image_key(image) != self.files.keys[ref.path]:
                    return UnreadableImageError("it changed while the command ran")
                pictures[name] = decode_image(image)
        except UnreadableImageError as error:
            return error
        return self.prompt.request(content.texts, pictures, content.entities)

    def _ask_into(self, job: _Job, finished: SimpleQueue[tuple[bytes, Reply | Exception]]) -> None:
        content, request = job
        try:
            outcome = self._ask(content, request) if isinstance(request, ChatRequest) else request
        except Exception as error:
            outcome = error
        finished.put((content.key, outcome))

    def _ask(self, content: ShownMeme, request: ChatRequest) -> Reply:
        completion = self.server.complete(request)
        if completion.served_as not in ("", self.trial.served_as):  # As a gateway's fallback would be.
            raise FailedRequestError(f"another model answered, {completion.served_as[:100]!r}")
        choice = completion.choices[0]
        tokens = (choice.logprobs and choice.logprobs.content) or []
        return Reply(
            choice.message.text,
            choice.message.refusal or "",
            choice.finish_reason or "",
            choice_probabilities(tokens, self.prompt.parts(content.entities), self.prompt.choices),
            *completion.tokens,
            date.today().isoformat(),
            completion.served_as,
            self.trial.may_be_blind and bool(content.images),
        )


def _stops_all(error: Exception) -> bool:
    return not isinstance(error, FailedRequestError | UnreadableImageError)
