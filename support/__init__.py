"""Plumbing that every stage shares: errors, files, images, devices and checkpoints."""
