"""What pyproject.toml declares, against what the source has."""

import ast
import os
import subprocess
import sys
import tomllib
from collections import Counter
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
FOLDERS = sorted(path.parent for path in CHECKOUT.glob("[!.]*/__init__.py"))
SOURCES = [CHECKOUT / "cli.py", *(path for folder in FOLDERS for path in folder.rglob("*.py"))]
EXTRAS = SETTINGS["project"]["optional-dependencies"]
FOR_USERS = [SETTINGS["project"]["dependencies"], *(lines for name, lines in EXTRAS.items() if name != "dev")]
NOT_IMPORTED = {
    "onnxscript": "torch.onnx.export needs it, for --precision int8",
    "protobuf": "transformers needs it for a tokenizer that has only a SentencePiece file, as BigBird's has",
    "sentencepiece": "the same",
    "xgboost": "support/libraries.py imports it by name",
}
TOOLS = {
    "build": "tests/workflow/test_workflow.py builds the wheel",
    "import-linter": "make lint",
    "pyright": "make lint",
    "pytest-xdist": "make test",
    "ruff": "make lint",
    "setuptools": "tests/workflow/test_workflow.py builds the wheel with no network",
    "uv": "make wheels, make floors",
}
providers = cache(packages_distributions)


def test_every_folder_and_template_is_installed():
    def package(folder):
        return ".".join(["meme", *folder.relative_to(CHECKOUT).parts])

    setuptools = SETTINGS["tool"]["setuptools"]
    assert set(setuptools["packages"]) == {package(path.parent) for path in SOURCES}
    for folder in FOLDERS:
        listed = {
            path for pattern in setuptools["package-data"].get(package(folder), []) for path in folder.glob(pattern)
        }
        assert listed == {path for path in folder.rglob("*.*") if path.suffix not in (".py", ".pyc")}


def declared(*groups):
    return {canonicalize_name(Requirement(line).name) for lines in groups for line in lines} - {"meme"}


def providers_of_imports(paths):
    """For each module from outside that these files import, the installed packages that provide it."""
    imported = set()
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            imported.add(node.module.partition(".")[0])
    return {name: set(map(canonicalize_name, providers().get(name, []))) for name in imported - sys.stdlib_module_names}


def test_every_import_is_declared():
    ours = declared(*FOR_USERS)
    assert [name for name, packages in providers_of_imports(SOURCES).items() if ours.isdisjoint(packages)] == []


def test_every_dependency_is_imported_or_has_a_reason():
    imported = set().union(*providers_of_imports(SOURCES).values())
    assert declared(*FOR_USERS) - imported == set(NOT_IMPORTED)


def test_every_development_dependency_is_imported_or_has_a_reason():
    paths = [*CHECKOUT.glob("tests/**/*.py"), *CHECKOUT.glob("benchmarks/*.py")]
    imported = set().union(*providers_of_imports(paths).values())
    assert declared(EXTRAS["dev"]) - imported == set(TOOLS)


def test_the_wait_policy_is_set_before_any_folder_can_load_openmp():
    """Each folder is imported afresh, and stopped at the first library that it would load."""
    code = """
import importlib, os, sys

class Stop(BaseException):
    pass

class Watcher:
    def find_spec(self, name, *rest):
        if name in ("numpy", "scipy", "torch", "xgboost", "sklearn"):
            raise Stop

sys.meta_path.insert(0, Watcher())
for name in sys.argv[1:]:
    os.environ.pop("OMP_WAIT_POLICY", None)
    for loaded in [module for module in sys.modules if module.partition(".")[0] == "meme"]:
        del sys.modules[loaded]
    try:
        importlib.import_module("meme." + name)
    except Stop:
        pass
    if os.environ.get("OMP_WAIT_POLICY") != "PASSIVE":
        print(name)
"""
    names = ["cli", *(folder.name for folder in FOLDERS)]
    finished = subprocess.run([sys.executable, "-c", code, *names], capture_output=True, text=True, check=True)
    assert finished.stdout.split() == []
    own_choice = os.environ | {"OMP_WAIT_POLICY": "ACTIVE"}
    code = "import os, meme.support; print(os.environ['OMP_WAIT_POLICY'])"
    assert subprocess.check_output([sys.executable, "-c", code], env=own_choice, text=True) == "ACTIVE\n"


def test_the_benchmarks_import_only_what_exists():
    scripts = Path(__file__).parents[1].glob("benchmarks/*.py")
    nodes = [node for script in scripts for node in ast.walk(ast.parse(script.read_text(encoding="utf-8")))]
    ours = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("meme.")]
    assert ours
    for node in ours:
        exec(ast.unparse(node), {})


def test_no_two_classes_share_a_name():
    nodes = [node for path in SOURCES for node in ast.parse(path.read_bytes()).body]
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_tests_mirror_the_folders_and_import_no_other():
    paths = list(CHECKOUT.glob("tests/**/test_*.py"))
    assert {path.parent.name for path in paths} <= {"tests", *(folder.name for folder in FOLDERS)}
    assert [name for name in providers_of_imports(paths) if name.startswith("test_")] == []
