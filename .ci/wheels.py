"""Checks that meme and its users' extras install from wheels alone, on each supported platform."""

import os
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROJECT = Path(__file__).parents[1] / "pyproject.toml"
PYTHON = PROJECT.with_name(".python-version").read_text().strip()
PLATFORMS = ("x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "aarch64-apple-darwin", "x86_64-pc-windows-msvc")
OLDEST_MACOS = "15.0"


def resolution_error(extras: list[str], platform: str) -> str | None:
    """pip cannot do this: it judges a dependency's conditions by the machine that it runs on."""
    command = [sys.executable, "-m", "uv", "pip", "compile", PROJECT, "--quiet", "--only-binary=:all:"]
    command += [f"--python={sys.executable}", "--no-python-downloads"]
    command += [f"--python-version={PYTHON}", f"--python-platform={platform}", *(f"--extra={name}" for name in extras)]
    settings = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    finished = subprocess.run(command, env=settings, capture_output=True, text=True)
    return f"FAILED\n{finished.stderr}" if finished.returncode else None


def main() -> int:
    extras = sorted(tomllib.loads(PROJECT.read_text())["project"]["optional-dependencies"].keys() - {"dev"})
    with ThreadPoolExecutor(len(PLATFORMS)) as pool:
        errors = list(pool.map(lambda platform: resolution_error(extras, platform), PLATFORMS))
    for platform, error in zip(PLATFORMS, errors, strict=True):
        print(f"Wheels for Python {PYTHON} on {platform}: {error or 'ok'}")
    return 1 if any(errors) else 0


if __name__ == "__main__":
    sys.exit(main())
