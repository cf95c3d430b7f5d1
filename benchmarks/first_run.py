"""The first `meme run` on a data set, from an empty cache, beside that of another installation.

python benchmarks/first_run.py DATA [--against PATH/TO/meme]

Checkpoints must be downloaded already, so run it twice on a new machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def first_run(program, data):
    """Seconds by the clock and of the processor."""
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "run", data, "--cache", f"{folder}/cache", "--out", f"{folder}/out"]
        before = os.times()
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        after = os.times()
    if finished.returncode:
        sys.exit(finished.stderr)
    processor = after.children_user + after.children_system - before.children_user - before.children_system
    return after.elapsed - before.elapsed, processor


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--against")
    arguments = parser.parse_args()
    for program in filter(None, [Path(sys.executable).with_name("meme"), arguments.against]):
        clock, processor = first_run(program, arguments.data)
        print(f"{program}: {clock:.0f} s, {processor:.0f} s of processor time", flush=True)
