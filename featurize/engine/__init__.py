"""Running encoders over the inputs that the cache lacks, on this machine or on Ray. Start at `featurizer.py`."""
