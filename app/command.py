"""`meme open`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..cache import Cache
from ..featurize.corpus import Corpus
from ..featurize.engine.featurizer import Featurizer
from ..outside.sources import Files
from ..pages.aliases import read_aliases
from ..support.console import say
from ..support.errors import MemeError
from ..support.files import StrPath
from ..tables.label_store.files import default_labels_path
from ..tasks import DataOptions
from .background import BackgroundWork
from .labelling_session import LabellingSession
from .routes import Routes
from .server import Server

if TYPE_CHECKING:
    from ..inference.model import Model


class Page:
    """Is served at `address` until `close`, or the end of a `with` block."""

    def __init__(self, background: BackgroundWork, session: LabellingSession, port: int) -> None:
        self._background = background
        self._session = session
        try:
            self._server = Server(Routes(background, session).application(), port)
        except MemeError:
            session.close()
            raise
        self.address = self._server.address
        self.labels = session.path

    def prepare(self) -> None:
        """Does the slow work, which the page shows as it goes: encoding, the model's answers and the groups."""
        self._background.encode()
        self._session.start_learning()
        self._background.load_search()
        self._background.ask_model()
        self._background.group()

    def run(self) -> None:
        """Prepares the page and serves it until Ctrl+C."""
        with self, suppress(KeyboardInterrupt):
            self.prepare()
            say("All is ready. The page is served until you press Ctrl+C.")
            self._server.wait()

    def close(self) -> None:
        self._server.stop()
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_page(
    data: StrPath,
    *,
    labels: StrPath | None = None,
    model: StrPath | None = None,
    aliases: StrPath | None = None,
    answers: Files = None,
    vectors: Files = None,
    port: int = 0,
    cache: StrPath | None = None,
    device: str = "auto",
    yes: bool = False,
    options: DataOptions | None = None,
) -> Page:
    """Starts to serve `data`, and returns before anything is encoded: call `run` or `prepare`. Port 0 is any."""
    loaded = None
    if model:
        from ..inference.model import Model

        loaded = Model(model, cache, device, keep_loaded=False, yes=yes)
    same_names = _read_aliases(aliases, loaded)

    featurizer = Featurizer(Cache(cache), device, keep_loaded=True, yes=yes)
    corpus = Corpus.open(data, featurizer, options, loaded and loaded.schema, answers=answers, vectors=vectors)
    corpus.outside.say_coverage(corpus.data)
    if loaded:
        loaded.with_own_outside(corpus)  # A file that it lacks stops the command before any work.
    corpus.files.settle_missing(corpus.data, allowed=True)

    background = BackgroundWork(corpus, loaded, same_names)
    path = Path(labels).expanduser() if labels else default_labels_path(data)
    return Page(background, LabellingSession(background, path, options), port)


def _read_aliases(path: StrPath | None, model: Model | None) -> Mapping[str, str]:
    if path is None:
        return {}
    if model is None or model.schema.task != "roles":
        raise MemeError("--aliases merges the entities that a model of roles is asked about. Give such a --model.")
    return read_aliases(path)
