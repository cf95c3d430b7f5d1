"""A model's answers as cards, for the gallery, the report and the live page."""

from .. import support  # noqa: F401
