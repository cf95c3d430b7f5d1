"""A data set's image files: their hashes, and which are absent, unreadable or moved."""
