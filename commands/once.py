"""Refusing an option that takes one value and is given twice, of which Click would keep the last in silence."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption


class EachOptionOnce(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in Counter(given).items():
            if count == 1 or not isinstance(option, TyperOption) or option.multiple:
                continue
            if not option.is_flag or option.secondary_opts:
                names = "/".join([option.opts[0], *option.secondary_opts])
                ctx.fail(f"{names} is given {count} times, but takes one value. Give it once.")
        return super().parse_args(ctx, args)
