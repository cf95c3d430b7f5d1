"""New rows beside a model's training data, of which the model holds only hashes."""

from dataclasses import replace

import numpy as np

from ..artifacts.examples import Examples, shared_with_training
from ..artifacts.manifest import Manifest
from ..artifacts.run import Run
from ..artifacts.saving import Trained
from ..featurize import Corpus
from ..featurize.related import hashes_of, repeat_hashes
from ..featurize.reposts.cached import comparable, copies_among, first_images, known_images
from ..featurize.resolved import hash_images
from ..support.errors import counted
from ..tasks.near_copies import SIGNATURE_WIDTH
from ..tasks.relations import Hashes, Pictures, relate
from ..training.examples import examples_of

_HOW_TO_CHECK = "To check, add --train TRAINING --test THESE --split test"
_OLDER_FORMAT = (
    "An older meme trained this model, which cannot tell near-copies of its training texts, or rows of its training "
    "data's groups. If these rows have any, the score flatters. " + _HOW_TO_CHECK
)


def against_training(corpus: Corpus, whole: Corpus, run: Run | Trained, stored: Examples) -> tuple[Examples, list[str]]:
    """The examples of `corpus` with their relations to the run's training data, and what cannot be told of those.

    `whole` is all the data that was given, which may hold the training images. `stored` are the run's examples.
    """
    examples = examples_of(corpus)
    training = _training_examples(run, stored)
    training = replace(training, hashes=training.hashes or _hashes_from_data(training, whole))
    if training.hashes and examples.hashes and training.hashes.others.shape[1] == examples.hashes.others.shape[1]:
        hashes, doubts = training.hashes.followed_by(examples.hashes), []
    else:
        hashes, doubts = _exact_hashes(training).followed_by(_exact_hashes(examples)), [_OLDER_FORMAT]
    pictures, unseen = _pictures(corpus, whole, training)
    if unseen:
        doubts.append(
            f"It cannot tell reposts of {counted(unseen, 'training image')}, which neither this data nor this cache "
            f"has. If these rows have any, the score flatters. {_HOW_TO_CHECK}"
        )
    items = np.r_[training.item, examples.item + training.item.max() + 1]
    relations, in_training = relate(items, hashes, pictures), np.arange(len(items)) < len(training)
    new = slice(len(training), None)
    return replace(
        examples,
        related=relations.to_training(in_training)[new],
        known_name=shared_with_training(np.r_[training.query, examples.query], in_training)[new],
        known_template=relations.has_known_template(in_training)[new],
    ), doubts


def learned_from(corpus: Corpus, run: Run | Trained) -> np.ndarray:
    """(examples,) booleans: whether the run was fitted on one with the same words and images."""
    new, old = repeat_keys(corpus, run.manifest, _training_examples(run, run.held_out().examples))
    return (new != 0) & np.isin(new, old)


def repeat_keys(corpus: Corpus, manifest: Manifest, stored: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Hashes that are equal for repeats, of the new and of the stored examples. 0 is no hash."""
    if not manifest.data.has_exact_hashes:
        return corpus.plain_hashes(), stored.plain_hash
    # A table that lacks the images, or the texts, still has the same rows.
    by_text = corpus.text_hashes.any() and stored.text.any()
    by_image = corpus.image_hashes.any() and stored.image.any()
    new = corpus.text_hashes * by_text + corpus.image_hashes * by_image
    old = stored.text * by_text + stored.image * by_image
    if np.isin(new, old).any():  # Telling placeholders takes every text's signature, which new data can do without.
        new *= repeat_hashes(corpus) != 0
    return new, old


def _training_examples(run: Run | Trained, stored: Examples) -> Examples:
    return stored.take(np.flatnonzero((stored.split == "train") | _has_learned_from_val(run)))


def _has_learned_from_val(run: Run | Trained) -> bool:
    """An ensemble's few weights do not count, since they cannot memorise an example."""
    classifiers = (part.manifest for part in run.within() if part.manifest.kind != "ensemble")
    return any("val" in each.scores and each.scores["val"].cross_fitted for each in classifiers)


def _hashes_from_data(training: Examples, whole: Corpus) -> Hashes | None:
    """For a run that stored none, if the data has all its training rows."""
    row_of = {known: row for row, known in enumerate(whole.plain_hashes().tolist())}
    rows = np.array([row_of.get(known, -1) for known in training.plain_hash.tolist()])
    return hashes_of(whole).take(rows) if (rows >= 0).all() else None


def _exact_hashes(examples: Examples) -> Hashes:
    """All that a run without `hashes` can go by."""
    nothing = np.zeros(len(examples), np.int64)
    signature = np.zeros((len(examples), SIGNATURE_WIDTH), np.int64)
    return Hashes(nothing, nothing, examples.text, nothing.astype(bool), signature, examples.image[:, None])


def _pictures(corpus: Corpus, whole: Corpus, training: Examples) -> tuple[Pictures, int]:
    """For the training examples and then those of `corpus`. Also how many training images could not be compared."""
    data, trained_on = corpus.data, set(training.image.tolist()) - {0}
    item_keys, new_images = first_images(corpus)
    if not (data.task.images_link and new_images):
        return Pictures.unlike(len(training) + len(corpus)), 0
    images = first_images(whole)[1] | new_images
    candidates = [*images, *known_images(corpus.cache)]
    hashes = hash_images(next(iter(data.images)), candidates).tolist()
    key_of = {image: key for image, key in zip(hashes, candidates, strict=True) if image in trained_on}

    first_examples, item_of = np.unique(training.item, return_index=True, return_inverse=True)[1:]
    earlier = [key_of.get(image) for image in training.image[first_examples].tolist()]
    copies = copies_among([*earlier, *item_keys], images, corpus.cache)
    items = np.r_[item_of, data.item_of + len(earlier)]
    compared = comparable(list(key_of.values()), list(new_images), corpus.cache)
    return copies.take(items), len(trained_on) - len(compared)
