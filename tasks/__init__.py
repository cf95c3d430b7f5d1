"""Tasks: readers, labels, metrics and answer formats."""

from .. import support  # noqa: F401
from ..tables.options import DataOptions
from .base import Dataset, Schema, Task
from .catalog import TASKS
from .loading.from_files import load_dataset

__all__ = ["TASKS", "DataOptions", "Dataset", "Schema", "Task", "load_dataset"]
