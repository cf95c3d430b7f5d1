"""Tasks: readers, labels, metrics and answer formats."""

from .. import support  # noqa: F401
from .base import Dataset, Task
from .loading import TASKS, load_dataset
from .options import DataOptions
from .schema import Schema

__all__ = ["TASKS", "DataOptions", "Dataset", "Schema", "Task", "load_dataset"]
