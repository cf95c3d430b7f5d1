"""Knowing copies of a picture by their pixels. No network is used, so the answer is the same with any encoder.

An image is kept as a *sketch* with its *landmarks* (`sketches`). Images that share landmarks are `candidates`.
Each such pair is laid one over the other (`overlay`), and `linking` joins the verdicts into groups.
"""
