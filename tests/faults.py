"""Runs the real command in a child process that is killed, or whose disk fills, at a chosen write."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path


def make_read_only(folder, monkeypatch):
    """Permissions would not stop root."""
    opened = Path.open

    def refusing(path, mode="r", *rest, **settings):
        if "w" in mode and folder in path.absolute().parents:
            raise OSError(30, "Read-only file system")
        return opened(path, mode, *rest, **settings)

    monkeypatch.setattr(Path, "open", refusing)


def command(*arguments, fault="none", at=0):
    return [sys.executable, __file__, fault, str(at), *map(str, arguments)]


def run(*arguments, **fault):
    return subprocess.run(command(*arguments, **fault), capture_output=True, text=True, timeout=240)


def main():
    from meme.cache import store
    from meme.cli import main as meme

    fault, countdown = sys.argv[1], int(sys.argv[2])
    store.SHARD_SECONDS = 0

    def watched(call):
        def checked(*arguments, **settings):
            nonlocal countdown
            countdown -= 1
            if countdown <= 0 and fault == "full" and call.__name__ == "fsync":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if countdown == 0 and fault.startswith("SIG"):
                os.kill(os.getpid(), signal.Signals[fault])
            return call(*arguments, **settings)

        return checked

    # Every change on disk becomes visible through one of these, so these are all the moments that differ.
    for name in ("fsync", "replace", "rename", "unlink"):
        setattr(os, name, watched(getattr(os, name)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    del sys.argv[1:3]
    meme()


if __name__ == "__main__":
    main()
