"""Starting Ray so that it contacts nobody, and writes nothing to the user's home folder."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch


@contextmanager
def kept_to_this_machine() -> Iterator[dict[str, Any]]:
    """Start a node within this, with the settings that it gives.

    Ray has no setting for two of these things. If it renames what is patched, `patch` raises, and no node starts.
    """
    _keep_a_token_in_memory()
    with (
        # Even with the dashboard and usage reports off, this server asks the clouds' metadata addresses where it is.
        patch("ray._private.services.start_api_server", return_value=(None, None)),
        # Otherwise Ray finds its address by a route to Google's name server, and listens there instead of on loopback.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0"),
    ):
        # Ray asks Google's metadata address about any device that looks like a TPU.
        yield {"resources": {"TPU": 0}}


def _keep_a_token_in_memory() -> None:
    """Ray would write one to `~/.ray`. It reads its token once in a process, so the variable stays set."""
    if "RAY_AUTH_TOKEN_PATH" not in os.environ and not (Path.home() / ".ray" / "auth_token").exists():
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
