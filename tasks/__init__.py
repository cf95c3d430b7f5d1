"""Tasks: readers, labels, metrics and answer formats."""

from .base import DataOptions, Task
from .dataset import Dataset, Schema
from .loading import TASKS, load_dataset

__all__ = ["TASKS", "DataOptions", "Dataset", "Schema", "Task", "load_dataset"]
