"""Telling the user how much there is to encode."""

from collections.abc import Sequence

from .jobs import Job, passes

_NOUNS = {"grounded": "meme", "illustrated": "question", "probe": "pair"}


def noun_for(modality: str) -> str:
    return _NOUNS.get(modality, modality)


def input_count(jobs: Sequence[Job]) -> int:
    """Jobs that share an input count it once."""
    return len({key for job in jobs for key in job.inputs})


def describe_work(jobs: Sequence[Job]) -> str:
    """Such as `2,817 images with clip and vgg; 1 text with clip`."""
    parts = []
    for together in passes(jobs):
        count = input_count(together)
        noun = noun_for(together[0].modality)
        names = " and ".join(job.encoder.name for job in together)
        parts.append(f"{count:,} {noun if count == 1 else noun + 's'} with {names}")
    return "; ".join(parts)
