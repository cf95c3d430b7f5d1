"""Plumbing that every stage shares: errors, files, images, devices and checkpoints."""

import os

# Threads that spin while they wait halve the speed of a busy laptop. OpenMP reads this once, as torch, xgboost or
# scikit-learn loads, so every folder's `__init__.py` imports `support` first.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
    # A short spin bridges the gaps between a head's small operations. With none, it trains half as fast.
    os.environ.setdefault("GOMP_SPINCOUNT", "60000")
# The same for NumPy's OpenBLAS, which has threads of its own.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
