"""From the bytes of one file to a `Table`. `read.py` chooses the reader."""
