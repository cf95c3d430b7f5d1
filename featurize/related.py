"""A corpus under the rule of `tasks.relations`. No label goes into it."""

import numpy as np

from ..support.console import say
from ..tasks.folds import number
from ..tasks.memes import caption_field
from ..tasks.near_copies import core_text, opening, signatures
from ..tasks.relations import Hashes, Pictures, Relations, relate
from .reposts.cached import find_copies
from .resolved import ResolvedData, hash_values, per_corpus

_SHORT_WORDS = 2


@per_corpus
def hashes_of(corpus: ResolvedData) -> Hashes:
    data, task = corpus.data, corpus.data.task
    captions = data.column(caption_field(data))
    caption_of = number(captions)
    cores = [core_text(caption) for caption in dict.fromkeys(captions)]
    caption = hash_values([core or None for core in cores])[caption_of]
    if task.long_context:
        whole = corpus.word_and_image_hashes
    else:
        content = caption + corpus.image_hashes
        # A name alone is meant to come back in many memes.
        whole = (content + hash_values([query or None for query in data.queries])) * (content != 0)
    others = list(task.grouping_columns(data))
    if task.images_link:
        others += corpus.image_keys.values()
    return Hashes(
        whole=whole,
        user_group=hash_values([item.group or None for item in data.items])[data.item_of],
        caption=caption,
        is_short=np.array([core.count(" ") < _SHORT_WORDS for core in cores], bool)[caption_of],
        signature=signatures(cores)[caption_of],
        others=np.column_stack([*map(hash_values, others), hash_values(list(map(opening, cores)))[caption_of]]),
    )


def repeat_hashes(corpus: ResolvedData) -> np.ndarray:
    """(examples,) int64: equal for repeats, and 0 for an example that holds nothing but a placeholder."""
    return corpus.word_and_image_hashes * (hashes_of(corpus).whole != 0)


@per_corpus
def relations_of(corpus: ResolvedData) -> Relations:
    data = corpus.data
    pictures = Pictures.unlike(len(data))
    if data.task.images_link and len(data):
        pictures = find_copies(corpus).take(data.item_of)
    relations = relate(data.item_of, hashes_of(corpus), pictures)
    if relations.placeholders:
        say(
            f"{relations.placeholders:,} examples share a text or image that too many have. It is taken for a "
            "placeholder, and relates none. If it is a real meme, scores flatter; join its rows with --group-column."
        )
    return relations


@per_corpus
def group_keys(corpus: ResolvedData) -> np.ndarray:
    """(examples,) int64: the lowest hash in the first column in which the example's group has a value.

    So a repeat changes no key. The number of a group of reposts changes as the table grows, and goes into none.
    """
    groups = relations_of(corpus).group
    keys = np.zeros(groups.max(initial=-1) + 1, np.int64)
    for hashes in (*relations_of(corpus).linking, repeat_hashes(corpus)):
        rows = np.flatnonzero((keys[groups] == 0) & (hashes != 0))
        keys[groups[rows]] = np.iinfo(np.int64).max
        np.minimum.at(keys, groups[rows], hashes[rows])
    empty = np.flatnonzero(keys == 0)
    keys[empty] = hash_values([f"empty {place}" for place in range(len(empty))])
    return keys[groups]
