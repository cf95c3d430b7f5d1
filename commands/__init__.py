"""The subcommands. Each parses, calls one function and prints; imports wait, so that help is instant."""

from .. import support  # noqa: F401
