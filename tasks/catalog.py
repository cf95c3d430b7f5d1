"""The table of tasks. Another package adds to it through the entry point group `meme.tasks`."""

from ..support.registry import Registry
from .base import Task
from .claims import Claims
from .classify import Classify
from .roles import Roles

TASKS = Registry[Task]("task", {task.name: task for task in (Roles(), Claims(), Classify())})
