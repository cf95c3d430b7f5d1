"""Tables as people publish and save them: their formats, columns and images. It knows no task."""

from .. import support  # noqa: F401
