"""A test skips by name what this machine lacks. With MEME_NO_SKIPS=1, as in CI, only hardware may be lacking."""

import os
import platform
from functools import cache
from pathlib import Path

import pytest


def _lacks_avx2():
    return platform.machine() != "x86_64" or "avx2" not in Path("/proc/cpuinfo").read_text().split()


def _has_a_card():
    return Path("/dev/nvidiactl").exists()


def _has_a_card_or_one_core():
    from joblib import cpu_count

    return _has_a_card() or cpu_count(only_physical_cores=True) < 2


HARDWARE = {
    "x86 processor with AVX2": _lacks_avx2,
    "a card that is of no use": _has_a_card,
    "beside a real card": _has_a_card,
    "Nothing is forked": _has_a_card_or_one_core,
}
"""By words of a skip's reason, a check that the hardware is so. None asks the product, whose fault could hide there."""


def _refuse_skip(report):
    if not report.skipped or os.environ.get("MEME_NO_SKIPS") != "1":
        return report
    reason = vars(report).pop("wasxfail") if hasattr(report, "wasxfail") else report.longrepr[2]
    if not any(words in reason and is_so() for words, is_so in HARDWARE.items()):
        report.outcome, report.longrepr = "failed", f"MEME_NO_SKIPS forbids this skip. {reason}"
    return report


@cache
def _missing_openmp():
    """What to install, if XGBoost cannot load here."""
    from meme.support.errors import MemeError
    from meme.support.libraries import import_xgboost

    try:
        import_xgboost()
    except MemeError as error:
        return str(error)
    return None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = yield
    # Trees are grown deep within many commands, so no list of the tests that need them would stay true.
    if call.excinfo and "OpenMP runtime" in str(call.excinfo.value) and _missing_openmp():
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, _missing_openmp())
    return _refuse_skip(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))
