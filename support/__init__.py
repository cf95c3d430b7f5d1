"""Plumbing that every stage shares: errors, files, images, devices and checkpoints."""

import os

# Threads that spin while they wait halve the speed of a busy laptop. OpenMP reads this once, as torch, xgboost or
# scikit-learn loads, so a package that can load one of them imports `support` first.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
