"""The features that `--features` names. The string is parsed here, and nowhere else."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..featurize import Corpus
from ..featurize.catalog import ENCODERS, EncoderSpec, encoder_name
from ..featurize.fingerprint import PinnedEncoder
from ..featurize.inputs import reads_images
from ..featurize.lookup import find_cached
from ..outside.sources import Outside
from ..support.errors import MemeError
from .base import EncoderFeature, Feature, Form
from .caption import Caption
from .catalog import FEATURES
from .outside import OutsideFeature
from .vectors import VectorsFeature


@dataclass(frozen=True)
class FeatureSet:
    features: tuple[Feature, ...] = ()

    @classmethod
    def parse(cls, text: str, versions: Mapping[str, int] | None = None) -> FeatureSet:
        """`versions` are those of a stored run, in which a feature that is not listed has version 1."""
        features, times_named = [], Counter[str]()
        for written in _split(text):
            feature = _parse_one(written, times_named)
            version = feature.version if versions is None else versions.get(feature.name, 1)
            if version > feature.latest_version:
                raise MemeError(f"The feature `{feature.name}` of this model is newer than this meme's. Upgrade meme.")
            features.append(replace(feature, version=version))
        return cls.of(features)

    @classmethod
    def of(cls, features: Sequence[Feature]) -> FeatureSet:
        """Encoders keep their order. The rest follow in the catalog's, so that equal sets give equal runs."""
        with_caption = any(isinstance(feature, Caption) for feature in features)
        encoded = [replace(each, with_caption=with_caption) for each in features if isinstance(each, EncoderFeature)]
        order = {name: place for place, name in enumerate(FEATURES)}
        others = [each for each in features if not isinstance(each, EncoderFeature)]
        together = [*encoded, *sorted(others, key=lambda each: order.get(each.name, len(order)))]
        return cls(tuple(feature.among(together) for feature in together))

    def __iter__(self) -> Iterator[Feature]:
        return iter(self.features)

    def __len__(self) -> int:
        return len(self.features)

    def __str__(self) -> str:
        return "+".join(map(str, self))

    @property
    def brief(self) -> str:
        """Without checkpoints, but for a short name where the encoder's own would name the wrong network."""
        return "+".join(each.written(each.brief) if isinstance(each, EncoderFeature) else each.name for each in self)

    @property
    def versions(self) -> dict[str, int]:
        return {feature.name: feature.version for feature in self}

    @property
    def encoded(self) -> list[EncoderFeature]:
        return [feature for feature in self if isinstance(feature, EncoderFeature)]

    @property
    def vectors(self) -> list[VectorsFeature]:
        return [feature for feature in self if isinstance(feature, VectorsFeature)]

    @property
    def outside(self) -> list[OutsideFeature]:
        return [feature for feature in self if isinstance(feature, OutsideFeature)]

    @property
    def specs(self) -> list[EncoderSpec]:
        return [feature.spec for feature in self.encoded]

    @property
    def encoders(self) -> list[PinnedEncoder]:
        return [feature.encoder for feature in self.encoded]

    @property
    def reads_caption(self) -> bool:
        return any(isinstance(feature, Caption) for feature in self) or any(
            feature.part == "caption" for feature in self.vectors
        )

    def where(self, keep: Callable[[Feature], bool]) -> FeatureSet:
        return FeatureSet.of([feature for feature in self if keep(feature)])

    def plus(self, feature: Feature) -> FeatureSet:
        return FeatureSet.of([*self, feature])

    def with_specs(self, change: Callable[[EncoderSpec], EncoderSpec]) -> FeatureSet:
        changed = [replace(each, spec=change(each.spec)) if isinstance(each, EncoderFeature) else each for each in self]
        return FeatureSet.of(changed)

    def asking(self, question: str) -> FeatureSet:
        """With the question put to every encoder that takes one and has none of its own."""

        def asked(spec: EncoderSpec) -> EncoderSpec:
            is_open = spec.kind.takes_question and not spec.question
            return EncoderSpec.parse(f"{spec}?{question}") if is_open else spec

        changed = self.with_specs(asked)
        # A run stores its features as text, and must read the same ones back.
        if len(_split(str(changed))) != len(changed):
            raise MemeError("In the question, a + stands before the name of a feature. Write it as `plus`.")
        return changed

    def pinned(self, encoders: Sequence[PinnedEncoder]) -> FeatureSet:
        """`encoders` has one for each of `specs`."""
        pairs = zip(self.encoded, encoders, strict=True)
        others = [feature for feature in self if not isinstance(feature, EncoderFeature)]
        return FeatureSet.of([*(replace(feature, pinned=encoder) for feature, encoder in pairs), *others])

    def pinned_to_cache(
        self, corpus: Corpus, tokens: bool = False, precision: str | None = None, preprocess: str | None = None
    ) -> FeatureSet:
        """With the encoders whose outputs for `corpus` are cached. Nothing is encoded."""
        if any(reads_images(spec.kind) for spec in self.specs):
            corpus.files.check_complete(corpus.data)
        return self.pinned([find_cached(spec, corpus, tokens, precision, preprocess) for spec in self.specs])

    def with_sources(self, outside: Outside) -> FeatureSet:
        """With `answers` and `vectors` reading all the files that were given."""

        def given(feature: OutsideFeature) -> OutsideFeature:
            return replace(feature, sources=tuple(outside.of_kind(feature.kind)))

        return FeatureSet.of([given(each) if isinstance(each, OutsideFeature) else each for each in self])

    def plus_named(self, names: Sequence[str]) -> FeatureSet:
        return FeatureSet.of([*self, *FeatureSet.parse("+".join(names))])

    def check_form(self, form: Form, reader: str) -> None:
        for feature in self:
            if form not in feature.forms:
                usable = ", ".join(name for name, kind in FEATURES.items() if form in kind.forms)
                raise MemeError(f"{reader} cannot use `{feature.name}`. Besides encoders, it takes: {usable}.")

    def check(self, corpus: Corpus) -> None:
        for feature in self:
            feature.check(corpus)
        reads_text = any("text" in spec.kind.reads for spec in self.specs)
        if self.reads_caption and not reads_text:
            raise MemeError("The feature `caption` needs an encoder that reads text, as in text+caption.")


def _split(text: str) -> list[str]:
    """A `+` inside a checkpoint's path or a question stays."""
    if not text:
        return []
    names: list[str] = []
    for piece in text.split("+"):
        first_word = encoder_name(piece).rpartition("=")[2].strip()
        is_open = bool(names) and (":" in names[-1] or "?" in names[-1])
        if is_open and first_word not in ENCODERS and first_word not in FEATURES:
            names[-1] += f"+{piece}"
        else:
            names.append(piece.strip())
    return list(dict.fromkeys(names))


def _parse_one(written: str, times_named: Counter[str]) -> Feature:
    """NAME, ENCODER, NAME=ENCODER or PART=ENCODER. `times_named` counts the encoders met so far."""
    if written in FEATURES:
        kind = FEATURES[written]
        if issubclass(kind, EncoderFeature):
            raise MemeError(f"The feature `{written}` needs an encoder, as in {written}=clip.")
        return kind(name=written, version=kind.latest_version)
    prefix = re.match(r"([\w-]+)=", written)
    part, encoder = (prefix[1], written[prefix.end() :]) if prefix else (None, written)
    if encoder_name(encoder) not in ENCODERS:
        raise MemeError(f"Unknown feature {written!r}. Choose from: {', '.join([*ENCODERS, *FEATURES])}.")
    spec = EncoderSpec.parse(encoder)
    times_named[spec.name] += 1
    label = spec.name if times_named[spec.name] == 1 else f"{spec.name}#{times_named[spec.name]}"
    if part and part in FEATURES and issubclass(kind := FEATURES[part], EncoderFeature):
        return kind(name=part, version=kind.latest_version, spec=spec, label=label)
    return VectorsFeature(name="vectors", version=VectorsFeature.latest_version, spec=spec, label=label, part=part)
