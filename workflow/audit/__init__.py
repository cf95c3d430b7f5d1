"""`meme audit`: what in a data set would flatter or mislead a model. Each file makes one kind of check."""

from .command import audit

__all__ = ["audit"]
