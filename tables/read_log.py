"""What was read and what was left, to be said before any work."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from .folders import printable

_TOPICS = ("tables", "columns", "classes", "images", "unused", "note")


@dataclass
class ReadLog:
    root: Path
    """Files are named from here."""
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    label_question: str = ""
    """Why no row has a label, and the option that settles it. Only a command that needs labels stops for it."""

    def add(self, topic: str, remark: str) -> None:
        if remark not in self.remarks[topic]:
            self.remarks[topic].append(remark)

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)

    def text(self, title: str) -> str:
        lines = [title]
        for topic in _TOPICS:
            for place, remark in enumerate(self.remarks[topic]):
                lines.append(f"  {'' if place else topic:8} {remark}")
        return printable("\n".join(lines))
