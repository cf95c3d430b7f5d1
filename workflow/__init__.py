"""Commands that chain the stages or stand beside them. Each module is imported by itself, to keep start-up short."""

from typing import TYPE_CHECKING, Any

from .. import support  # noqa: F401

if TYPE_CHECKING:
    from .classifier import MemeClassifier

__all__ = ["MemeClassifier"]


def __getattr__(name: str) -> Any:
    if name != "MemeClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .classifier import MemeClassifier

    return MemeClassifier
