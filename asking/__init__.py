"""Putting a codebook's question to a model behind a server that speaks OpenAI's chat protocol."""

from .. import support  # noqa: F401
from .command import ask

__all__ = ["ask"]
