"""What a skip comes to, for a developer and in CI."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import skips

WAYS_TO_SKIP = """
import pytest, skips
from meme.support import libraries

def import_module(name):
    raise ValueError("OpenMP is not installed")

libraries.import_module = import_module
skips.HARDWARE = {"no wings": lambda: True, "no wheels": lambda: False}

@pytest.fixture
def browser(): pytest.skip("no browser")
def test_by_a_fixture(browser): pass

@pytest.mark.skipif(True, reason="no font")
def test_by_a_mark(): pass

@pytest.mark.xfail(reason="no fix")
def test_expected_to_fail(): assert False

def test_hardware_that_is_lacking(): pytest.skip("no wings")
def test_hardware_that_is_there(): pytest.skip("no wheels")
def test_trees(): libraries.import_xgboost()
"""


@pytest.mark.parametrize(
    ("no_skips", "status", "summary"), [("", 0, "6 skipped, 1 xfailed"), ("1", 1, "3 failed, 1 skipped, 3 errors")]
)
def test_a_skip_is_named_and_in_ci_fails_unless_hardware_is_lacking(monkeypatch, no_skips, status, summary):
    Path("test_ways.py").write_text(WAYS_TO_SKIP)
    Path("test_on_import.py").write_text("import pytest; pytest.importorskip('no_module')")
    monkeypatch.setenv("MEME_NO_SKIPS", no_skips)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONPATH", str(Path(skips.__file__).parent), prepend=os.pathsep)
    settings = Path(__file__).parents[1] / "pyproject.toml"
    options = ["-q", "-p", "skips", "-c", settings, "--rootdir=.", "--continue-on-collection-errors", "."]
    finished = subprocess.run([sys.executable, "-m", "pytest", *options], capture_output=True, text=True)
    assert finished.returncode == status and summary in finished.stdout, finished.stdout
    for lacking in ("no browser", "no font", "no wings", "no wheels", "no_module", "OpenMP runtime"):
        assert lacking in finished.stdout
