"""Running the checks in order."""

from pathlib import Path

from ...featurize import Corpus
from ...pages.text_tables import FORMATS, as_csv
from ...support.errors import MemeError
from ...support.files import StrPath, write_atomically
from ...tables.label_store.files import check_output
from ...tasks import DataOptions
from ...training.examples import check_trainable, development
from .balance import balance, classes_compared, missing_images
from .check import Check
from .coders import agreement
from .documents import audit_document
from .label_errors import label_errors
from .leaks import leaks
from .probes import Probes
from .shared_pictures import shared_pictures
from .shortcuts import shortcuts


def audit(
    data: StrPath,
    out: StrPath | None = None,
    *,
    review: StrPath | None = None,
    image_encoder: str | None = "auto",
    cache: StrPath | None = None,
    device: str = "auto",
    precision: str | None = None,
    overwrite: bool = False,
    options: DataOptions | None = None,
) -> list[Check]:
    """Each check is a table with a `finding`. `review` is a CSV file for the likely label errors.

    `auto` uses the encoders that `meme run` would, and an empty name none. Missing images are counted and left out.
    Test labels are never read.
    """
    for path, suffixes in ((out, (".html", ".json", *FORMATS)), (review, (".csv",))):
        if path:
            check_output(Path(path), overwrite, suffixes)
    if out and review and Path(out).resolve() == Path(review).resolve():
        raise MemeError(f"{out} is named twice. Give --out and --review a file each.")
    whole = Corpus.open(data, cache, options, device=device, outputs=[out, review])
    check_trainable(whole.data)
    whole = whole.ready(needs_images=False)
    whole.files.remembers = False  # Looking at the data gives later stages no leave to mask images.

    probes = Probes(development(whole), image_encoder, precision)
    suspects = label_errors(probes)
    checks = [
        *leaks(whole, probes),
        shortcuts(probes),
        *agreement(probes.corpus.data),
        suspects,
        balance(whole.data),
        *missing_images(whole),
        *shared_pictures(whole),
        *classes_compared(probes),
    ]
    if out:
        write_atomically(Path(out), audit_document(checks, Path(out).suffix.lower()))
    if review:
        write_atomically(Path(review), as_csv(suspects))
    return checks
