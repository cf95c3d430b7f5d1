"""Where the command line differs from Typer's: no option is given twice in silence, and help has sections."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of an option that takes one value, Click would keep the last."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in Counter(given).items():
            if count == 1 or not isinstance(option, TyperOption) or option.multiple:
                continue
            if not option.is_flag or option.secondary_opts:
                names = "/".join([option.opts[0], *option.secondary_opts])
                ctx.fail(f"{names} is given {count} times, but takes one value. Give it once.")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = []
        for parameter in self.get_params(ctx):
            if not (record := parameter.get_help_record(ctx)):
                continue
            if isinstance(parameter, TyperOption):
                rows.append((parameter.rich_help_panel or "Options", record))
            else:
                name_without_type = record[0].split()[0]
                rows.append(("Arguments", (name_without_type, record[1])))
        _write_sections(formatter, sorted(rows, key=lambda row: row[0] not in ("Arguments", "Options")))


class CommandGroup(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Each with the whole of its first sentence."""
        rows = []
        for name, command in self.commands.items():
            section = getattr(command, "rich_help_panel", None) or "Commands"
            rows.append((section, (name, command.get_short_help_str(limit=1000))))
        _write_sections(formatter, rows)


def _write_sections(formatter: Any, rows: Iterable[tuple[str, tuple[str, str]]]) -> None:
    sections = defaultdict(list)
    for section, row in rows:
        sections[section].append(row)
    for section, own in sections.items():
        with formatter.section(section):
            formatter.write_dl(own)
