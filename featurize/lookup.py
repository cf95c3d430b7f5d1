"""From an encoder's name to its vectors in the cache, without loading a model."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ..cache import Cache
from ..support.console import say
from ..support.errors import MemeError, first_few
from ..tasks import Task
from .catalog import PRECISIONS, PREPROCESSING, EncoderSpec
from .defaults import with_default
from .encoders.weights import precision_as_run, weights_are_current
from .fingerprint import PinnedEncoder
from .inputs import needs_source, outputs, reads_source_tokens, slots
from .mixing import entries_of, forms, with_mixed
from .resolved import ResolvedData


class NotCachedError(MemeError):
    """The encoder never ran on this data, as opposed to having gone out of date."""


def with_source(spec: EncoderSpec, task: Task) -> EncoderSpec:
    """`spec` with the encoder that it reads on this task, if any."""
    if not needs_source(spec.kind, task):
        return replace(spec, source=None)
    usual = EncoderSpec.parse(spec.kind.source or "")
    if usual.kind.cached_as == spec.kind.cached_as:
        usual = replace(usual, checkpoint=spec.checkpoint)  # They are two halves of one network.
    return replace(spec, source=with_source(spec.source or usual, task))


def lacking(corpus: ResolvedData, encoder: PinnedEncoder, tokens: bool) -> int:
    """How many of the corpus's inputs the cache does not hold."""
    if encoder.source and (count := lacking(corpus, encoder.source, reads_source_tokens(encoder.kind))):
        return count
    total = 0
    for slot in slots(corpus, encoder):
        names = [f"{slot.modality}-{output}" for output in outputs(encoder.kind, tokens)]
        stores = [entries_of(corpus.cache, encoder, name) for name in names]
        total += max(int((~store.contains(list(slot.distinct))).sum()) for store in stores)
    return total


def lacking_by_stage(corpus: ResolvedData, tokens: bool, encoder: PinnedEncoder) -> tuple[int, int]:
    """What its source lacks, and what it does. Until the source has run, the first count stands for both."""
    of_source = lacking(corpus, encoder.source, reads_source_tokens(encoder.kind)) if encoder.source else 0
    return of_source, of_source or lacking(corpus, encoder, tokens)


def as_filled(corpus: ResolvedData, encoder: PinnedEncoder, tokens: bool) -> PinnedEncoder:
    """After encoding, the form that later commands will find: a mixed encoder may have needed only one precision."""
    return next((form for form in forms(encoder)[:-1] if not lacking(corpus, form, tokens)), encoder)


def share_lacking(corpus: ResolvedData, encoder: PinnedEncoder) -> float:
    """From 0 to 1. Until its source has run, an encoder's inputs are unknown, and all count as lacking."""
    if encoder.source and lacking(corpus, encoder.source, reads_source_tokens(encoder.kind)):
        return 1
    return lacking(corpus, encoder, False) / max(sum(len(slot.distinct) for slot in slots(corpus, encoder)), 1)


def cached_variants(
    spec: EncoderSpec,
    corpus: ResolvedData,
    precisions: Sequence[str] = PRECISIONS,
    preprocessing: Sequence[str] = PREPROCESSING,
    stale: bool = False,
) -> Iterator[PinnedEncoder]:
    """Cached encoders of this name, the most exact first. `stale` admits weights that have since changed."""
    checkpoint = spec.checkpoint or spec.kind.checkpoint
    own = [precision_as_run(spec.kind, precision) for precision in precisions]
    found = []
    for description in corpus.cache.encoders().values():
        identity = dict(description["identity"])
        same_code = identity.pop("family") == spec.kind.cached_as and identity["version"] == spec.kind.version
        wanted = identity["precision"] in own and identity["preprocess"] in preprocessing
        if same_code and wanted and checkpoint in description["checkpoints"]:
            revision = description.get("revisions", {}).get(checkpoint)
            found.append(PinnedEncoder(spec.name, checkpoint, **identity, revision=revision, question=spec.question))
    found.sort(key=lambda encoder: (preprocessing.index(encoder.preprocess), own.index(encoder.precision)))
    source = with_source(spec, corpus.data.task).source
    for encoder in with_mixed(found):
        if stale or weights_are_current(corpus.cache, encoder) is not False:
            sources = cached_variants(source, corpus, precisions, preprocessing, stale) if source else [None]
            yield from (replace(encoder, source=variant) for variant in sources)


def covering_variant(
    spec: EncoderSpec,
    corpus: ResolvedData,
    tokens: bool = False,
    precisions: Sequence[str] = PRECISIONS,
    preprocessing: Sequence[str] = PREPROCESSING,
) -> PinnedEncoder | None:
    """The most exact cached encoder of this name that has every input of the corpus."""
    variants = cached_variants(spec, corpus, precisions, preprocessing)
    return next((variant for variant in variants if not lacking(corpus, variant, tokens)), None)


def cached_specs(name: str, cache: Cache) -> list[EncoderSpec]:
    """Every way in which an encoder of this name was featurized."""
    named = (text for description in cache.encoders().values() for text in description["specs"])
    return [EncoderSpec.parse(text) for text in dict.fromkeys(named) if text.partition(":")[0] == name]


def find_cached(
    spec: EncoderSpec,
    corpus: ResolvedData,
    tokens: bool = False,
    precision: str | None = None,
    preprocess: str | None = None,
) -> PinnedEncoder:
    """The cached encoder that covers the corpus. A bare name takes its default checkpoint, else the only one there."""
    cache = corpus.cache
    precisions, preprocessing = [precision] if precision else PRECISIONS, [preprocess] if preprocess else PREPROCESSING

    covering = partial(
        covering_variant, corpus=corpus, tokens=tokens, precisions=precisions, preprocessing=preprocessing
    )
    default = with_default(spec, corpus)
    if encoder := covering(default):
        return encoder
    alike = [
        other
        for other in cached_specs(spec.name, cache)
        if spec.checkpoint in (None, other.checkpoint) and spec.source in (None, other.source)
        if spec.question == other.question
    ]
    # A default checkpoint that covers part of the data is out of date, not absent.
    usual = default.checkpoint or spec.kind.checkpoint
    default_is_cached = spec.checkpoint is None and any(other.checkpoint == usual for other in alike)
    others = {found.fingerprint: found for found in map(covering, alike) if found}
    if len(others) > 1:
        raise MemeError(f"{cache.folder} holds several: {first_few(e.spec for e in others.values())}. Name one.")
    for encoder in others.values():
        if not default_is_cached or encoder.checkpoint == usual:
            say(f"Using {encoder.spec}, the only {spec.name} in the cache for this data.")
            return encoder
    raise _not_cached(spec, alike, corpus, tokens)


def _not_cached(spec: EncoderSpec, alike: list[EncoderSpec], corpus: ResolvedData, tokens: bool) -> MemeError:
    spec = alike[0] if len(alike) == 1 else spec
    variants = list(cached_variants(spec, corpus))
    stores = [corpus.cache.store(e.fingerprint, name) for e in variants for name in corpus.cache.outputs(e.fingerprint)]
    if damage := next((error for store in stores for error in store.damaged.values()), None):
        return damage
    fix = f"Run: meme featurize {corpus.data.path} --encoder {shlex.quote(str(spec))}"
    if tokens:
        fix += " --tokens"
    if corpus.files.changed and variants:
        changed = corpus.files.changed
        cause = f"{len(changed):,} images have changed since they were encoded: {first_few(changed)}"
    elif spec in alike and not variants:
        cause = f"The weights of {spec} have changed since it was featurized"
    else:
        what = "tokens" if tokens else "vectors"
        return NotCachedError(f"The cache {corpus.cache.folder} lacks {spec} {what} for {corpus.data.path}. {fix}")
    return MemeError(f"{cause}. {fix}")
