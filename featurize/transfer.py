"""The part of a cache that a data set needs: exporting it, and pruning the rest."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..cache import Cache
from ..cache.cache import write_record
from ..cache.file_hashes import FOLDER
from ..cache.maintenance import Needs, prune
from ..support.errors import MemeError
from ..support.files import StrPath, check_vacant, digest, staged_folder
from ..tasks import DataOptions
from ..tasks.memes import as_memes
from . import replies
from .catalog import EncoderSpec
from .corpus import Corpus
from .fingerprint import PinnedEncoder
from .inputs import slots
from .lookup import cached_variants, lacking, share_lacking
from .reposts import cached as reposts


def _named(cache: Cache, names: Sequence[str]) -> list[tuple[str, EncoderSpec]]:
    """The cached encoders that answer to one of `names`: a name, a name with its checkpoint, or a fingerprint."""
    cached = [(key, EncoderSpec.parse(text)) for key, found in cache.encoders().items() for text in found["specs"]]
    for name in names:
        if not any(_answers_to(name, *pair) for pair in cached):
            raise MemeError(f"{cache.folder} holds no encoder {name!r}. See `meme cache list`.")
    return [(key, spec) for key, spec in cached if not names or any(_answers_to(name, key, spec) for name in names)]


def _answers_to(name: str, fingerprint: str, spec: EncoderSpec) -> bool:
    return name in (fingerprint, spec.name, f"{spec.name}:{spec.checkpoint}", str(spec))


def _variants(corpus: Corpus, names: Sequence[str] = ()) -> list[PinnedEncoder]:
    """With their sources."""
    encoders: dict[PinnedEncoder, None] = {}
    for fingerprint, spec in _named(corpus.cache, names):
        for variant in cached_variants(spec, corpus, stale=True):
            if variant.fingerprint == fingerprint:
                encoders |= dict.fromkeys(reversed(variant.with_sources))
    return list(encoders)


def _needs(corpus: Corpus, names: Sequence[str] = ()) -> dict[tuple[str, str], set[bytes]]:
    cache = corpus.cache
    needs: dict[tuple[str, str], set[bytes]] = {}
    # Searching and grouping also encode the memes about which a task asks nothing.
    memes = corpus.with_data(as_memes(corpus.data))
    for encoder in _variants(corpus, names):
        if encoder.source and lacking(corpus, encoder.source, False):
            continue
        of_memes = slots(memes, encoder) if set(encoder.kind.reads) <= {"image", "text"} else []
        for slot in [*slots(corpus, encoder), *of_memes]:
            for output in cache.outputs(encoder.fingerprint):
                if output.startswith(f"{slot.modality}-"):
                    needs.setdefault((encoder.fingerprint, output), set()).update(slot.distinct)
    return needs


def _possible_needs(corpus: Corpus) -> dict[tuple[str, str], set[bytes]]:
    """Every entry of the encoders whose source covers only part of the corpus, since their keys follow from it."""
    cache, needs = corpus.cache, {}
    dependent = [(encoder.fingerprint, encoder.source) for encoder in _variants(corpus) if encoder.source]
    shares = [(fingerprint, share_lacking(corpus, source)) for fingerprint, source in dependent]
    covered = {fingerprint for fingerprint, share in shares if share == 0}
    for fingerprint in {fingerprint for fingerprint, share in shares if share < 1} - covered:
        for output in cache.outputs(fingerprint):
            needs[fingerprint, output] = {key.tobytes() for key in cache.store(fingerprint, output).keys()}  # noqa: SIM118
    return needs


def _copy(needs: Needs, source: Cache, target: Cache) -> int:
    """Copies the entries that `source` holds, and counts them."""
    entries, described = 0, source.encoders()
    for (fingerprint, output), wanted in needs.items():
        store, keys = source.store(fingerprint, output), sorted(wanted)
        if store.damaged:
            raise next(iter(store.damaged.values()))
        keys = [key for key, held in zip(keys, store.contains(keys), strict=True) if held]
        if keys:
            target.describe(fingerprint, described[fingerprint])
            store.copy_to(target.child(fingerprint) / output, keys)
            entries += len(keys)
    return entries


def export_cache(
    data: StrPath,
    out: StrPath,
    *,
    encoders: Sequence[str] = (),
    tokens: bool = True,
    cache: StrPath | None = None,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Writes a new cache with just the entries of `data`, which trains with no images, weights or network."""
    source, out = Cache(cache), Path(out)
    check_vacant(out, False, "Choose another --out; `meme cache merge` joins caches.")
    corpus = Corpus.open(data, source, options).with_cached_ocr()
    needs = replies.cache_entries(corpus, encoders or [replies.NAME])
    of_replies = replies.named(source, encoders)
    networks = [name for name in encoders if name not in of_replies]
    if encoders and any(spec.name == "ocr" for _, spec in _named(source, ())):
        networks.append("ocr")
    if networks or not encoders:
        needs |= _needs(corpus, networks)
    needs = {store: keys for store, keys in needs.items() if tokens or "-tokens" not in store[1]}
    with staged_folder(out) as stage:
        entries = _copy(needs, source, Cache(stage))
        if not entries:
            raise MemeError(f"{source.folder} holds nothing for {corpus.data.path}. Run `meme featurize` first.")
        # Folds keep reposts together, and must be the same where the images are not.
        if corpus.data.task.images_link:
            reposts.export_verdicts(corpus, Cache(stage))
        record = corpus.files.portable()
        write_record(stage / FOLDER / f"{digest(record)}.json", record)
    return {"cache": str(out), "entries": entries, "bytes": sum(path.stat().st_size for path in out.rglob("*.h5"))}


def prune_cache(
    confirm: Callable[[list[dict[str, Any]]], bool],
    *,
    keep: Sequence[StrPath] = (),
    encoders: Sequence[str] = (),
    cache: StrPath | None = None,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Deletes `encoders`, entries that none of the data sets in `keep` uses, and files left by killed commands.

    `confirm` is shown what would go, and nothing is deleted unless it returns True.
    """
    opened = Cache(cache)
    needs: dict[tuple[str, str], set[bytes]] = {}
    for data in keep:
        corpus = Corpus.open(data, opened, options).with_cached_ocr()
        used = _needs(corpus) | _possible_needs(corpus) | reposts.cache_entries(corpus) | replies.cache_entries(corpus)
        for store, keys in used.items():
            needs.setdefault(store, set()).update(keys)
    others = replies.named(opened, encoders) | {
        name: [reposts.FINGERPRINT] for name in (reposts.NAME, reposts.FINGERPRINT)
    }
    networks = [name for name in encoders if name not in others]
    fingerprints = [fingerprint for fingerprint, _ in _named(opened, networks)] if networks else []
    fingerprints += [fingerprint for name in encoders for fingerprint in others.get(name, ())]
    return prune(opened, needs if keep else None, fingerprints, confirm)
