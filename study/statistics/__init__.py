"""The statistics of a labelling study, on arrays alone: what to label, and what the labels say of the corpus."""
