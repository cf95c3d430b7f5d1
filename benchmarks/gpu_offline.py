"""Runs the CUDA tests and benchmarks/gpu.py on a GPU machine that has torch but no network.

    python -m pip freeze > there.txt                                there
    python benchmarks/gpu_offline.py pack there.txt --python 3.14   here; writes wheels/, with what that list lacks
    python benchmarks/gpu_offline.py run                            there, in a copy of the checkout

`run` installs into a temporary folder, and leaves the machine's Python as it was. `--device cpu` rehearses it.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import requires, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
TESTS = ["featurize/test_encoders.py", "featurize/test_every_encoder.py", "featurize/test_decoding.py", "finetune"]
FOR_TESTS = ["pytest", "psutil", "onnx", "onnxruntime", "onnxscript"]
LIGHTER = {"xgboost": "xgboost-cpu"}
"""The same module without its CUDA libraries, which meme does not use."""
PLATFORMS = ["manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(17, 35))]


def lacking(present):
    """The packages that meme and its tests need beyond `present`, at the versions that are installed here."""
    waiting = [Requirement(line) for line in PROJECT["dependencies"] + FOR_TESTS]
    found = {}
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        has_cuda = name in ("torch", "torchvision") or name.startswith("nvidia-")
        if has_cuda or name in found:
            continue
        if name in present and (not present[name] or requirement.specifier.contains(present[name], prereleases=True)):
            continue
        found[name] = version(name)
        for needed in map(Requirement, requires(name) or []):
            if not needed.marker or any(
                needed.marker.evaluate({"extra": extra}) for extra in ["", *requirement.extras]
            ):
                waiting.append(needed)
    return [f"{LIGHTER.get(name, name)}=={number}" for name, number in sorted(found.items())]


def pack(arguments):
    listed = re.findall(r"^([\w.-]+)(?:==(\S+))?", arguments.installed.read_text(), re.MULTILINE)
    packages = lacking({canonicalize_name(name): number for name, number in listed})
    print("Packing:", *packages)
    if packages:
        target = [f"--python-version={arguments.python}", *(f"--platform={name}" for name in PLATFORMS)]
        pip("download", "--only-binary=:all:", "--dest", arguments.wheels, *target, *packages)


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps"], check=True)


def run(arguments):
    with tempfile.TemporaryDirectory() as site:
        if wheels := sorted(arguments.wheels.glob("*.whl")):
            pip("install", "--no-index", "--no-compile", "--target", site, *wheels)
        Path(site, "meme").symlink_to(CHECKOUT)
        # A run records the version of meme.
        Path(site, "meme.egg-info").write_text(f"Name: meme\nVersion: {PROJECT['version']}\n")
        environment = os.environ | {"PYTHONPATH": site, "PYTHONUNBUFFERED": "1", "HF_HUB_OFFLINE": "1"}

        def succeeds(*command, **settings):
            return subprocess.run([sys.executable, *command], env=environment | settings, cwd=site).returncode == 0

        # The tests would pass on the CPU in silence.
        if not succeeds("-c", f"from meme.support.device import choose_device; choose_device({arguments.device!r})"):
            sys.exit(1)
        tests = [CHECKOUT / "tests" / name for name in TESTS]
        # The tests compare with float32 on the CPU, which TF32 convolutions would miss.
        exact = {"NVIDIA_TF32_OVERRIDE": "0"}
        passed = succeeds("-m", "pytest", "-q", "-k", arguments.tests, *tests, **exact)
        if arguments.device == "cuda":
            card = {"CUDA_VISIBLE_DEVICES": "-1", "MEME_TEST_CARD": os.environ.get("CUDA_VISIBLE_DEVICES", "0")}
            commands = CHECKOUT / "tests" / "test_cuda.py"
            passed &= succeeds("-m", "pytest", "-q", "-k", arguments.tests, commands, **exact, **card)
        timed = succeeds(CHECKOUT / "benchmarks" / "gpu.py", str(arguments.images), "--device", arguments.device)
        sys.exit(0 if passed and timed else 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--wheels", type=Path, default=CHECKOUT / "wheels")
    commands = parser.add_subparsers(required=True)
    packing = commands.add_parser("pack")
    packing.add_argument("installed", type=Path, help="The GPU machine's packages, one a line.")
    packing.add_argument("--python", required=True, help="Its version of Python.")
    packing.set_defaults(command=pack)
    running = commands.add_parser("run")
    running.add_argument("--device", default="cuda")
    running.add_argument("--images", type=int, default=40_000)
    running.add_argument("--tests", default="", help="Only the tests that match, as for pytest's -k.")
    running.set_defaults(command=run)
    arguments = parser.parse_args()
    arguments.command(arguments)


if __name__ == "__main__":
    main()
