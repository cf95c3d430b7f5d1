"""`meme demo`: the real pipeline on synthetic memes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..featurize import Corpus
from ..inference.answers import WRITERS
from ..inference.model import Model
from ..support.console import say
from ..support.files import StrPath, check_vacant, write_atomically
from .run import run
from .synthetic import draw_memes

_NOTICE = "SYNTHETIC.txt"


def demo(
    out: StrPath = "meme-demo",
    *,
    overrides: Mapping[str, Any] | None = None,
    cache: StrPath | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """An earlier demo in `out` is replaced; anything else there is refused."""
    out = Path(out)
    check_vacant(out, overwrite=(out / _NOTICE).is_file(), advice="Choose another --out.")
    write_atomically(out / _NOTICE, "`meme demo` drew these synthetic memes. Their characters are fictional.\n")
    say(f"Drawing synthetic memes about fictional characters in {out / 'data'}")
    draw_memes(out / "data")
    result = run(out / "data", out, overrides=overrides, cache=cache, device=device, overwrite=True)
    model = Model(result["model"], cache, device, keep_loaded=False)
    corpus = Corpus.open(out / "data", model.featurizer, schema=model.schema)
    prediction = model.predict(corpus.only(["unseen_test"]))
    write_atomically(out / "predictions.html", WRITERS[".html"](prediction.data, prediction.answers()))
    return result | {
        "data": str(out / "data"),
        "gallery": str(out / "predictions.html"),
        "predictions": prediction.records(),
    }
