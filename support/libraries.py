"""Importing XGBoost, whose OpenMP runtime can be absent or can clash with torch's."""

import sys
from importlib import import_module
from typing import Any

from .errors import MemeError

_OPENMP_FIXES = {
    "darwin": "Run `brew install libomp`",
    "win32": "Install Microsoft's Visual C++ Redistributable",
    "linux": "Install libgomp with your package manager",
}


def import_xgboost() -> Any:
    """The xgboost module. Call this in each function that uses it: its thread limit holds for the calling thread.

    On macOS, torch and xgboost each load their own libomp, and the two crash in either order of import once the
    second starts threads (pytorch#171323, xgboost#7518). So there torch goes first, and xgboost starts none.
    """
    on_macos = sys.platform == "darwin"
    if on_macos:
        import_module("torch")
    try:
        xgboost = import_module("xgboost")
    except ValueError as error:  # The base of XGBoostError, which cannot be imported either.
        if "OpenMP" not in str(error):
            raise
        fix = _OPENMP_FIXES.get(sys.platform, _OPENMP_FIXES["linux"])
        raise MemeError(f"XGBoost cannot load without an OpenMP runtime. {fix}, and try again.") from error
    if on_macos:
        xgboost.set_config(nthread=1)
    return xgboost
