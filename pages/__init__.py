"""What all pages share: the frame, the style, and the gallery that browses memes."""

from .. import support  # noqa: F401
